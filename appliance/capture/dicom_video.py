"""Video from a PACS: an MPEG stream inside a DICOM file, or a run of frames."""

import io
import struct
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, chain, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from appliance.capture.dicom_stills import as_screen, is_dicom_file, reading_dicom
from appliance.errors import UserError
from appliance.geometry import Image

if TYPE_CHECKING:
    from pydicom import Dataset

_ELEMENT_HEADER, _ITEM_HEADER = 12, 8  # bytes
_USUAL_FRAME_MS = 40


@contextmanager
def embedded_video(path: Path) -> Iterator[io.RawIOBase | None]:
    """None for a file that is not DICOM. It is read where it lies, since it may be gigabytes."""
    if not is_dicom_file(path):
        yield None
        return
    from pydicom import dcmread, encaps

    with path.open("rb") as file:
        with reading_dicom(path):
            dcmread(file, stop_before_pixels=True)
            file.seek(_ELEMENT_HEADER, io.SEEK_CUR)
            encaps.parse_basic_offsets(file)
            fragments = _Fragments(file, encaps.parse_fragments(file)[1])
        yield fragments


class _Fragments(io.RawIOBase):
    def __init__(self, file: BinaryIO, offsets: list[int]) -> None:
        self._file, self._offsets, self._at = file, offsets, 0
        lengths: list[int] = []
        for offset in offsets:
            file.seek(offset + 4)
            lengths += struct.unpack("<I", file.read(4))
        self._starts = [0, *accumulate(lengths)]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = max(0, (0, self._at, self._starts[-1])[whence] + offset)
        return self._at

    def readinto(self, buffer: Any) -> int:
        if (number := bisect_right(self._starts, self._at) - 1) >= len(self._offsets):
            return 0
        self._file.seek(self._offsets[number] + _ITEM_HEADER + self._at - self._starts[number])
        content = self._file.read(min(len(buffer), self._starts[number + 1] - self._at))
        buffer[: len(content)] = content
        self._at += len(content)
        return len(content)


class DicomFrames:
    """A video that is stored frame by frame, as JPEG or uncompressed."""

    def __init__(self, path: Path, header: "Dataset") -> None:
        self._path, self._header = path, header
        self.count, self.size = int(header.NumberOfFrames), (header.Columns, header.Rows)
        rate_hz = header.get("CineRate") or header.get("RecommendedDisplayFrameRate")
        usual_ms = header.get("FrameTime") or (1000 / rate_hz if rate_hz else _USUAL_FRAME_MS)
        self._steps_ms = [float(step) for step in header.get("FrameTimeVector") or ()][1:]
        self.period_s = (sum(self._steps_ms) / max(1, self.count - 1) or float(usual_ms)) / 1000

    def frames(self) -> Iterator[tuple[float, Image]]:
        from pydicom.pixels.utils import iter_pixels

        steps_s = chain([0.0], (step / 1000 for step in self._steps_ms), repeat(self.period_s))
        pictures, times_s = iter_pixels(self._path), accumulate(steps_s)
        for _ in range(self.count):
            with reading_dicom(self._path):
                screen = as_screen(next(pictures), self._header)
            yield next(times_s), screen


def dicom_frames(path: Path) -> DicomFrames | None:
    """None for an MPEG stream, and for a file that is not DICOM."""
    if not is_dicom_file(path):
        return None
    from pydicom import dcmread, uid

    with reading_dicom(path):
        header = dcmread(path, stop_before_pixels=True)
        if "Rows" not in header:
            raise UserError(f"{path} is DICOM with no pictures, such as a report; give a video")
        is_mpeg = header.file_meta.TransferSyntaxUID in uid.MPEGTransferSyntaxes
        return None if is_mpeg else DicomFrames(path, header)
