"""A V4L2 capture device as a source. It is reopened, by its stable link, whenever it fails."""

import errno
import time
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer

from appliance.capture.cards import stable_link
from appliance.capture.frame import Frame, Origin
from appliance.capture.pixels import Converter
from appliance.capture.v4l2_format import with_driver_format
from appliance.errors import UserError
from appliance.language.phrase import Phrase
from appliance.settings.model import CaptureSettings

LEAST_RATE_SHARE = 0.8

FFMPEG_FORMATS = {"YUYV": "yuyv422", "UYVY": "uyvy422", "NV12": "nv12", "MJPG": "mjpeg"}
_NON_BLOCKING = "4"  # AVFMT_FLAG_NONBLOCK has no name among FFmpeg's options
_POLL_S, _RETRY_S, _SILENCE_S, _RATE_WINDOW_S = 0.002, 0.5, 2.0, 3.0


@dataclass(frozen=True)
class Mode:
    width: int
    height: int
    pixel_format: str
    rate_hz: float

    def __str__(self) -> str:
        return f"{self.width}x{self.height} {self.pixel_format} {self.rate_hz:.4g} Hz"

    def satisfies(self, asked: "Mode") -> bool:
        """59.94 Hz will do for 60."""
        same = Mode(self.width, self.height, self.pixel_format, asked.rate_hz) == asked
        return same and abs(self.rate_hz - asked.rate_hz) < 0.01 * asked.rate_hz


def open_v4l2(settings: CaptureSettings) -> InputContainer:
    options = {
        "video_size": f"{settings.width}x{settings.height}",
        "framerate": str(Fraction(settings.rate).limit_denominator(1001)),
        "input_format": FFMPEG_FORMATS[settings.pixel_format],
        "fflags": _NON_BLOCKING,  # a blocking read never returns once the cable is pulled
    }
    return av.open(settings.device, format="v4l2", container_options=options, timeout=_SILENCE_S)


class CaptureDevice:
    """Frames are numbered as the card sent them, so one that was passed over leaves a gap."""

    origin: Origin = "live"
    frame_count: int | None = None

    def __init__(self, settings: CaptureSettings, may_wait: bool = False) -> None:
        """With `may_wait`, the card may be plugged in later."""
        if not (may_wait or Path(settings.device).exists()):
            raise UserError(
                f"no capture device at {settings.device}; plug it in, or set capture.device"
            )
        self._settings = settings
        self._count = 0
        self.rate_hz: float | None = settings.rate
        self.fault: str | None = None
        self.asked = Mode(settings.width, settings.height, settings.pixel_format, settings.rate)
        self.granted: Mode | None = None
        self.busy = False
        """Another program holds the card."""

    def frames(self) -> Iterator[Frame | None]:
        while True:
            try:
                if link := stable_link(Path(self._settings.device)):
                    self._settings = self._settings.model_copy(update={"device": str(link)})
                with open_v4l2(self._settings) as container:
                    self.busy = False
                    try:
                        yield from self._stream(container)
                    except BaseException as error:
                        # Frames point into the driver's buffers, so none may outlive the container.
                        traceback.clear_frames(error.__traceback__)
                        raise
                self.fault = Phrase("{card} stopped sending frames", card=self._settings.device)
            except (av.FFmpegError, OSError) as error:
                self.busy = error.errno == errno.EBUSY
                self.fault = Phrase(
                    "{card} will not give {mode}: {cause}",
                    card=self._settings.device,
                    mode=self.asked,
                    cause=error.strerror,
                )
            yield None
            time.sleep(_RETRY_S)

    def _stream(self, container: InputContainer) -> Iterator[Frame | None]:
        stream = container.streams.video[0]
        convert = Converter(with_driver_format(self._settings))
        self.granted = granted = self._granted(stream)
        as_asked = granted.satisfies(self.asked)
        report = Phrase("Asked for {asked}, granted {granted}", asked=self.asked, granted=granted)
        opened_s = latest_s = time.monotonic()
        arrivals_s: deque[float] = deque()
        while time.monotonic() - latest_s < _SILENCE_S:
            packet, waiting = self._newest(container)
            if packet is None:
                time.sleep(_POLL_S)
                yield None
                continue
            try:
                decoded = stream.decode(packet)
            except av.InvalidDataError:  # a torn JPEG
                decoded = []
            if not decoded:
                yield None
                continue
            latest_s, received_s = time.monotonic(), time.perf_counter()
            if not arrivals_s:  # a card that opens may still be silent
                self.fault = None if as_asked else report
            arrivals_s.extend([latest_s] * waiting)
            while arrivals_s[0] < latest_s - _RATE_WINDOW_S:
                arrivals_s.popleft()
            if latest_s - opened_s > _RATE_WINDOW_S:
                measured_hz = len(arrivals_s) / _RATE_WINDOW_S
                healthy = as_asked and measured_hz >= LEAST_RATE_SHARE * self.asked.rate_hz
                self.fault = (
                    None
                    if healthy
                    else Phrase("{mode}, measured {rate} Hz", mode=report, rate=round(measured_hz))
                )
            self._count += waiting
            yield Frame(self._count - 1, latest_s, convert(decoded[-1]), received_s)

    def _newest(self, container: InputContainer) -> "tuple[av.Packet[av.VideoStream] | None, int]":
        """Empty the driver's queue, which would give a slow reader ever older frames.

        Returns the last packet, and how many there were.
        """
        newest, count, ends_s = None, 0, time.monotonic() + 0.5 / self.asked.rate_hz
        with suppress(av.error.BlockingIOError, av.InvalidDataError):
            for packet in container.demux(container.streams.video[0]):
                if packet.size:
                    newest, count = packet, count + 1
                if time.monotonic() > ends_s:  # a blocking driver's queue is never empty
                    break
        return newest, count

    def _granted(self, stream: av.VideoStream) -> Mode:
        """Drivers silently change a mode that they lack, so the mode is read back."""
        codec = stream.codec_context
        layout = str(codec.name if codec.name == "mjpeg" else codec.pix_fmt)
        name = {ffmpeg: ours for ours, ffmpeg in FFMPEG_FORMATS.items()}.get(layout, layout)
        return Mode(
            codec.width, codec.height, name, float(stream.average_rate or self.asked.rate_hz)
        )
