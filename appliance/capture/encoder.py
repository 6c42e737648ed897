"""Writes pictures to an H.264 MP4."""

from fractions import Fraction
from pathlib import Path

import av
from av.video.reformatter import Colorspace, VideoReformatter

from appliance.capture.frame import SIMULATED_TAG
from appliance.errors import UserError
from appliance.geometry import Image, Size

_TICK = Fraction(1, 90_000)
_BT709 = 1
_LONGEST_HOLD = 60 * 90_000  # ticks; an MP4 cannot hold one frame for hours


class Encoder:
    def __init__(
        self, path: Path, size: Size, rate_hz: float, simulated: bool, **x264: str
    ) -> None:
        self._path = path
        self._container = av.open(f"file:{path}", "w", format="mp4")
        if simulated:
            self._container.metadata["comment"] = SIMULATED_TAG
        rate = Fraction(rate_hz).limit_denominator(1001)
        self._stream = self._container.add_stream("libx264", rate, options=x264)
        codec = self._stream.codec_context
        codec.width, codec.height = size
        codec.time_base = _TICK
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        self._last_tick, self._skipped = -1, 0
        self._converter = VideoReformatter()
        try:
            self._container.start_encoding()
        except OSError as error:
            raise self._refusal(error) from error

    def write(self, picture: Image, time_s: float) -> None:
        frame = av.VideoFrame.from_numpy_buffer(picture, format="bgr24")
        frame = self._converter.reformat(frame, format="yuv420p", dst_colorspace=Colorspace.ITU709)
        tick = round(time_s / _TICK)
        self._skipped = max(self._skipped, tick - self._last_tick - _LONGEST_HOLD)
        self._last_tick = max(tick - self._skipped, self._last_tick + 1)
        frame.pts, frame.time_base = self._last_tick, _TICK
        self._encode(frame)

    def close(self) -> None:
        with self._container:
            self._encode(None)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        try:
            self._container.mux(self._stream.encode(frame))
        except OSError as error:
            raise self._refusal(error) from error

    def _refusal(self, error: OSError) -> UserError:
        return UserError(f"cannot write {self._path}: {error.strerror}; choose another place")
