"""A capture card that behaves as V4L2 does: frames come on the clock and queue until read."""

import errno
import fcntl
import struct
import time
from fractions import Fraction
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import av

from appliance.capture import device

_YUYV = "yuyv422"


def as_sent(screen, layout=_YUYV, matrix=None, levels="MPEG"):
    """A screen as a card would deliver it."""
    frame = av.VideoFrame.from_ndarray(screen, format="bgr24")
    matrix = matrix or ("ITU601" if len(screen) <= 576 else "ITU709")
    sent = frame.reformat(format=layout, dst_colorspace=matrix, dst_color_range=levels)
    sent.colorspace, sent.color_range = 2, 0  # raw frames carry no tags
    return sent


class Card:
    """Plays its frames in a loop. After `lasts` of them it falls silent, or fails with `then`."""

    def __init__(self, frames, rate_hz=30, real_hz=None, lasts=None, then=None):
        self._frames, self._hz = frames, real_hz or rate_hz
        self._lasts, self._then = lasts, then
        first = frames[0]
        codec = SimpleNamespace(
            name="rawvideo", pix_fmt=first.format.name, width=first.width, height=first.height
        )
        stream = SimpleNamespace(
            codec_context=codec, average_rate=Fraction(rate_hz), decode=lambda sent: [sent.frame]
        )
        self.streams = SimpleNamespace(video=[stream])

    def __enter__(self):
        self._opened_s, self._taken = time.monotonic(), 0
        return self

    def __exit__(self, *_):
        pass

    @property
    def sent(self):
        due = int((time.monotonic() - self._opened_s) * self._hz) + 1
        return due if self._lasts is None else min(due, self._lasts)

    def demux(self, _):
        for _ in count():
            if self._taken == self._lasts and self._then:
                raise self._then
            if self._taken == self.sent:
                raise av.error.BlockingIOError(errno.EAGAIN, "Try again")
            self._taken += 1
            frame = self._frames[(self._taken - 1) % len(self._frames)]
            yield SimpleNamespace(size=1, frame=frame)


def plug_in(monkeypatch, opener, field=1, colorspace=0, encoding=0, quantization=0):
    """Devices open as told, and their driver reports the given words."""
    pix = [320, 240, 0, field, 0, 0, colorspace, 0, 0, encoding, quantization]
    monkeypatch.setattr(fcntl, "ioctl", lambda *_: struct.pack("13I156x", 1, 0, *pix))
    monkeypatch.setattr(device, "open_v4l2", opener)


def add_node(root, node, name=None, folder="by-id"):
    """A node in a device tree, with the link that udev would give it. Returns the link."""
    (links := root / "dev/v4l" / folder).mkdir(parents=True, exist_ok=True)
    (root / "dev" / node).touch()
    link = links / (name or f"usb-{node}-video-index0")
    link.unlink(missing_ok=True)
    link.symlink_to(Path("../..", node))
    return link


def with_card(settings, device_path, size=(640, 360), rate=30):
    mode = {"device": str(device_path), "width": size[0], "height": size[1], "rate": rate}
    return settings.model_copy(update={"capture": settings.capture.model_copy(update=mode)})
