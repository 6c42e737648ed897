"""A V4L2 capture device as a source. It is reopened, by its path, whenever it fails."""

import time
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer

from appliance.capture.frame import Frame, Origin
from appliance.capture.pixels import Converter
from appliance.capture.v4l2_format import with_drivers_word
from appliance.errors import UserError
from appliance.settings import CaptureSettings

_FFMPEG_FORMATS = {"YUYV": "yuyv422", "UYVY": "uyvy422", "NV12": "nv12", "MJPG": "mjpeg"}
_NON_BLOCKING = "4"  # AVFMT_FLAG_NONBLOCK has no name among FFmpeg's options
_POLL_S, _RETRY_S, _SILENCE_S, _RATE_WINDOW_S = 0.002, 0.5, 2.0, 3.0


def open_v4l2(settings: CaptureSettings) -> InputContainer:
    options = {
        "video_size": f"{settings.width}x{settings.height}",
        "framerate": str(Fraction(settings.rate).limit_denominator(1001)),
        "input_format": _FFMPEG_FORMATS[settings.pixel_format],
        "fflags": _NON_BLOCKING,  # a blocking read never returns once the cable is pulled
    }
    return av.open(settings.device, format="v4l2", container_options=options, timeout=_SILENCE_S)


class CaptureDevice:
    origin: Origin = "live"
    frame_count: int | None = None

    def __init__(self, settings: CaptureSettings) -> None:
        if not Path(settings.device).exists():
            raise UserError(
                f"no capture device at {settings.device}; plug it in, or set capture.device"
            )
        self._settings = settings
        self._count = 0
        self.rate_hz: float | None = settings.rate
        self.fault: str | None = None

    def frames(self) -> Iterator[Frame | None]:
        while True:
            try:
                with open_v4l2(self._settings) as container:
                    yield from self._stream(container)
                self.fault = f"{self._settings.device} stopped sending frames"
            except (av.FFmpegError, OSError) as error:
                self.fault = (
                    f"{self._settings.device} will not give {self._asked}: {error.strerror}"
                )
            yield None
            time.sleep(_RETRY_S)

    @property
    def _asked(self) -> str:
        wanted = self._settings
        return _mode(wanted.width, wanted.height, wanted.pixel_format, wanted.rate)

    def _stream(self, container: InputContainer) -> Iterator[Frame | None]:
        stream = container.streams.video[0]
        convert = Converter(with_drivers_word(self._settings))
        granted, as_asked = self._granted(stream)
        opened_s = latest_s = time.monotonic()
        arrivals_s: deque[float] = deque()
        self.fault = None if as_asked else f"Asked for {self._asked}, granted {granted}"
        while time.monotonic() - latest_s < _SILENCE_S:
            try:
                for decoded in container.decode(stream):
                    latest_s, received_s = time.monotonic(), time.perf_counter()
                    arrivals_s.append(latest_s)
                    while arrivals_s[0] < latest_s - _RATE_WINDOW_S:
                        arrivals_s.popleft()
                    if latest_s - opened_s > _RATE_WINDOW_S:
                        self._judge(granted, as_asked, len(arrivals_s) / _RATE_WINDOW_S)
                    self._count += 1
                    yield Frame(self._count - 1, latest_s, convert(decoded), received_s)
                return
            except (av.error.BlockingIOError, av.InvalidDataError):  # none yet, or a torn JPEG
                time.sleep(_POLL_S)
                yield None

    def _granted(self, stream: av.VideoStream) -> tuple[str, bool]:
        """Drivers change what they cannot do without a word, so the mode is read back."""
        codec, wanted = stream.codec_context, self._settings
        layout = str(codec.name if codec.name == "mjpeg" else codec.pix_fmt)
        name = {ffmpeg: ours for ours, ffmpeg in _FFMPEG_FORMATS.items()}.get(layout, layout)
        rate_hz = float(stream.average_rate or wanted.rate)
        as_asked = (codec.width, codec.height, name) == (
            wanted.width,
            wanted.height,
            wanted.pixel_format,
        )
        as_asked &= abs(rate_hz - wanted.rate) < 0.01 * wanted.rate
        return _mode(codec.width, codec.height, name, rate_hz), as_asked

    def _judge(self, granted: str, as_asked: bool, measured_hz: float) -> None:
        healthy = as_asked and measured_hz >= 0.8 * self._settings.rate
        report = f"Asked for {self._asked}, granted {granted}, measured {measured_hz:.0f} Hz"
        self.fault = None if healthy else report


def _mode(width: int, height: int, pixel_format: str, rate_hz: float) -> str:
    return f"{width}x{height} {pixel_format} {rate_hz:.4g} Hz"
