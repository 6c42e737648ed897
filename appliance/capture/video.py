"""A recording as a source."""

import math
import os
import time
from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer

from appliance.capture.container import DECODER_LIMIT, LONGEST_SIDE, opened_film
from appliance.capture.dicom_stills import dicom_kind
from appliance.capture.dicom_video import DicomFrames, dicom_frames
from appliance.capture.display_geometry import DisplayGeometry
from appliance.capture.frame import SIMULATED_TAG, Frame, Origin, Source
from appliance.capture.pixels import Converter
from appliance.capture.presentation import PresentationClock
from appliance.capture.stills import ImageFolder, is_still
from appliance.errors import UserError
from appliance.files import is_desktop_clutter
from appliance.settings.model import CaptureSettings

_SUFFIXES = ".3gp .asf .avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ts .webm .wmv"
_LONGEST_SHORTFALL_S = 0.5
_MOST_THREADS = 4  # each holds frames of its own
_PQ = 16  # FFmpeg's AVCOL_TRC_SMPTE2084


def has_video_suffix(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES.split()


def is_video(path: Path) -> bool:
    hidden = path.name.startswith(".")
    return not hidden and (has_video_suffix(path) or dicom_kind(path) == "video")


def open_recording(path: Path, settings: CaptureSettings, rate_hz: float | None = None) -> Source:
    """A video, a folder of images or one image. A given rate replaces the video's own times."""
    if not path.exists():
        raise UserError(f"{path} does not exist; check the path")
    if not path.is_dir():
        return (
            ImageFolder([path], rate_hz) if is_still(path) else VideoFile(path, settings, rate_hz)
        )
    files = [file for file in path.iterdir() if not is_desktop_clutter(file.name)]
    images = {file for file in files if file.is_file() and is_still(file)}
    if not images and any(map(is_video, files)):
        raise UserError(f"{path} holds videos; give one of them, or add --list to import them all")
    if not images:
        raise UserError(
            f"{path} holds no images; give a video, or a folder of JPEG, PNG or DICOM files"
        )
    return ImageFolder(list(images), rate_hz, sorted({*files} - images))


class VideoFile:
    fault: str | None = None

    def __init__(
        self,
        path: Path,
        settings: CaptureSettings,
        rate_hz: float | None = None,
        at_most_hz: float | None = None,
        threads: int = _MOST_THREADS,
    ) -> None:
        """With `at_most_hz`, only the first frame of each such period is given."""
        self._at_most_hz, self._threads = at_most_hz, min(threads, _MOST_THREADS)
        self._path, self._convert, self._retimed = path, Converter(settings), rate_hz is not None
        self.origin: Origin = "replay"
        self.frame_count: int | None
        if path.stat().st_size == 0:
            raise UserError(f"{path} is empty; copy the recording again")
        if dicom := dicom_frames(path):
            self._refuse_if_large(*dicom.size)
            self._period_s, self.frame_count = dicom.period_s, dicom.count
        else:
            with opened_film(path) as film:
                self._describe(*film)
        self._dicom, self._played_hz = dicom, rate_hz or 1 / self._period_s
        self.rate_hz: float | None = min(self._played_hz, at_most_hz or math.inf)

    def frames(self) -> Iterator[Frame]:
        number, time_s, given_s = -1, 0.0, -1.0
        clock = PresentationClock(1 / self._played_hz)
        try:
            for stamps_s, decoded in self._unpack(self._dicom) if self._dicom else self._decode():
                received_s = time.perf_counter()
                time_s = clock.step(*((None, None) if self._retimed else stamps_s))
                if self._is_due(time_s, given_s):
                    number, given_s, screen = number + 1, time_s, self._convert(decoded)
                    screen = screen if self._dicom else self._geometry(screen, decoded)
                    yield Frame(number, time_s, screen, received_s)
        except (av.FFmpegError, EOFError) as error:
            raise UserError(
                f"{self._path} is truncated or damaged after {time_s:.1f} s; copy it again"
            ) from error
        if number < 0:
            raise UserError(f"{self._path} holds no frames; copy the recording again")

    def _describe(self, container: InputContainer, stream: av.VideoStream) -> None:
        self._refuse_if_large(stream.codec_context.width, stream.codec_context.height)
        if stream.codec_context.color_trc == _PQ:
            raise UserError(f"{self._path} is HDR video, whose colours no pack knows; make it SDR")
        self._geometry = DisplayGeometry(stream)
        self._period_s = 1 / float(stream.average_rate or stream.guessed_rate or 25)
        if stream.guessed_rate and self._period_s * stream.guessed_rate > 2:
            self._period_s = 1 / float(stream.guessed_rate)  # a pause has dragged the average down
        self._declared_s = (container.duration or 0) / av.time_base
        if container.format.name == "avi":  # FFmpeg shortens its duration to fit a cut file
            self._declared_s = stream.frames * float(stream.time_base or 0)
        if container.metadata.get("comment", container.metadata.get("COMMENT")) == SIMULATED_TAG:
            self.origin = "simulated"
        self.frame_count = stream.frames or round(self._declared_s / self._period_s) or None

    def _is_due(self, time_s: float, before_s: float) -> bool:
        if not self._at_most_hz:
            return True
        # A quarter of a frame keeps a rounded stamp off the edge of its period.
        now, then = ((s + self._period_s / 4) * self._at_most_hz for s in (time_s, before_s))
        return math.floor(now) > math.floor(then)

    def _unpack(self, dicom: DicomFrames) -> Iterator[tuple[list[float | None], av.VideoFrame]]:
        for time_s, screen in dicom.frames():
            yield [time_s, time_s], av.VideoFrame.from_numpy_buffer(screen, format="bgr24")

    def _decode(self) -> Iterator[tuple[list[float | None], av.VideoFrame]]:
        """Each frame, with the seconds at which it is to be shown and was decoded."""
        with opened_film(self._path) as (container, video):
            video.codec_context.options = dict(DECODER_LIMIT)
            video.codec_context.thread_type = "AUTO"  # by frames, which needs no slices
            video.codec_context.thread_count = min(os.cpu_count() or 1, self._threads)
            start_s = (container.start_time or 0) / av.time_base
            reached_s, cut_short = None, False
            # Only where packets are stamped in the order of showing is it known which are due.
            skips = self._at_most_hz and not self._retimed and container.format.name != "avi"
            for packet in container.demux():  # sound may outlast the picture, and counts as length
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None and packet.time_base:
                    end_s = float((stamp + (packet.duration or 0)) * packet.time_base) - start_s
                    reached_s = max(reached_s or 0.0, end_s)
                if packet.stream is video:
                    cut_short = packet.is_corrupt if packet.size else cut_short
                    if skips and packet.pts is not None and packet.time_base:
                        at_s = float((packet.pts - (video.start_time or 0)) * packet.time_base)
                        due = self._is_due(at_s, at_s - self._period_s)
                        video.codec_context.skip_frame = "DEFAULT" if due else "NONREF"
                    try:
                        decoded = video.decode(packet)
                    finally:  # the size may change part way, and the decoder's error is vague
                        self._refuse_if_large(video.codec_context.width, video.codec_context.height)
                    yield from ((_stamps_s(frame), frame) for frame in decoded)
            # Most containers just stop where the file does, with no error.
            shortfall_s = (
                0.0 if reached_s is None else self._declared_s - max(start_s, 0) - reached_s
            )
            if cut_short or shortfall_s > max(_LONGEST_SHORTFALL_S, 2 * self._period_s):
                raise EOFError

    def _refuse_if_large(self, width: int, height: int) -> None:
        limit = f"over the limit of {LONGEST_SIDE} pixels a side for a video"
        if max(width, height) > LONGEST_SIDE:
            raise UserError(f"{self._path} is {width}x{height}, {limit}; scale it down")
        if not width:  # some decoders forget a size that they have refused
            raise UserError(
                f"{self._path} is truncated, or {limit}; copy it again, or scale it down"
            )


def _stamps_s(frame: av.VideoFrame) -> list[float | None]:
    tick = frame.time_base
    return [float(n * tick) if tick and n is not None else None for n in (frame.pts, frame.dts)]
