"""Times the whole pipeline on the phantom, sent as the configured card would send it."""

import math
import time
from collections.abc import Iterator
from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import av
import cv2

from appliance import bundled
from appliance.capture.device import FFMPEG_FORMATS, LEAST_RATE_SHARE
from appliance.capture.frame import Frame, Origin
from appliance.capture.pixels import Converter
from appliance.commissioning.checks import Result, judged
from appliance.pipeline.assembly import Sinks, assemble
from appliance.settings.model import CaptureSettings, Settings

_ENOUGH_HZ = 25.0
_LONGEST_LATENCY_MS = 100
_GOLDEN_ANGLE, _BLOT = 2.4, (20, 30, 90)
_FROM_S, _SCREENS = 9, 16
REMEDY = (
    "close other programs, and choose the fastest power mode; or lower capture.width and"
    " capture.height, or use a GPU backend"
)


def needed_hz(rate_hz: float) -> float:
    return min(_ENOUGH_HZ, LEAST_RATE_SHARE * rate_hz)


def check_speed(settings: Settings, seconds: float) -> Result:
    capture = settings.capture
    with TemporaryDirectory() as scratch:
        apart = settings.model_copy(update={"data_dir": Path(scratch)})
        if settings.plan_dir.is_dir():  # which take minutes to build again
            apart.plan_dir.symlink_to(settings.plan_dir.resolve())
        with assemble(apart, _SimulatedCard(capture, seconds), True, Sinks()) as pipeline:
            pipeline.loop.run()
    figures, least_hz = pipeline.figures(), needed_hz(capture.rate)
    latency = figures["latency_ms"]
    return judged(
        figures["fps"] >= least_hz and latency["p50"] <= _LONGEST_LATENCY_MS,
        f"{figures['fps']:.0f} frames a second on the phantom at {capture.width}x{capture.height},"
        f" and {least_hz:.0f} needed; latency {latency['p50']:.0f} ms (p99 {latency['p99']:.0f})",
        REMEDY,
    )


class _SimulatedCard:
    """A few frames of the stomach, to and fro. The clip's own decoding is no part of a card's."""

    origin: Origin = "simulated"
    frame_count: int | None = None
    fault: str | None = None

    def __init__(self, capture: CaptureSettings, seconds: float) -> None:
        self._capture, self._seconds = capture, seconds
        self.rate_hz: float | None = capture.rate
        layout = FFMPEG_FORMATS[capture.pixel_format]
        self._codec, self._layout = (
            ("mjpeg", "yuvj422p") if layout == "mjpeg" else ("rawvideo", layout)
        )
        encoder, self._packets = self._coder("w"), []
        with av.open(str(bundled.PHANTOM_CLIP)) as clip:
            clip.seek(_FROM_S * av.time_base)
            inside = (frame for frame in clip.decode(video=0) if (frame.time or 0) >= _FROM_S)
            for frame in islice(inside, _SCREENS):
                sent = frame.reformat(capture.width, capture.height, self._layout)
                self._packets += encoder.encode(sent)

    def frames(self) -> Iterator[Frame]:
        decoder, convert, rate_hz = self._coder("r"), Converter(self._capture), self._capture.rate
        ends_s = time.monotonic() + self._seconds
        for number, packet in enumerate(cycle(self._packets + self._packets[-2:0:-1])):
            if number and time.monotonic() > ends_s:
                return
            (decoded,) = decoder.decode(packet)
            received_s = time.perf_counter()
            screen, turn = convert(decoded), number * _GOLDEN_ANGLE
            # A blot that is never twice in one place keeps this from being taken for a loop.
            height, width = screen.shape[:2]
            x, y = 0.63 + 0.15 * math.cos(turn), 0.5 + 0.25 * math.sin(1.37 * turn)
            cv2.circle(screen, (round(x * width), round(y * height)), height // 14, _BLOT, -1)
            yield Frame(number, number / rate_hz, screen, received_s)

    def _coder(self, mode: Literal["r", "w"]) -> av.VideoCodecContext:
        coder = av.CodecContext.create(self._codec, mode)
        assert isinstance(coder, av.VideoCodecContext)
        coder.width, coder.height = self._capture.width, self._capture.height
        coder.pix_fmt, coder.thread_count = self._layout, 1
        if mode == "w":
            coder.time_base, coder.qmin, coder.qmax = Fraction(1, 30), 3, 3
        return coder
