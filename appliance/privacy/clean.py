"""Pictures and files that may be stored, served or exported."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import final

import cv2

from appliance.capture.encoder import Encoder
from appliance.files import sha256
from appliance.geometry import Image, Size
from appliance.privacy.permit import PERMIT, Permit, check

_JPEG_QUALITY = 92
_SMALL_QUALITIES = 85, 70, 50, 30, 10
_X264 = {"preset": "superfast", "tune": "zerolatency", "threads": "1"}  # looking ahead costs 20 MB


@final
class CleanFile(bytes):
    """A JPEG or an MP4 of clean pictures."""

    def __new__(cls, content: bytes, permit: Permit) -> "CleanFile":
        check(permit)
        return super().__new__(cls, content)


@final
class CleanPicture:
    """Masking and text removal are slow, so they are done by whichever thread asks for pixels."""

    def __init__(
        self, develop: Callable[[Size], Image], size: Size, simulated: bool, permit: Permit
    ) -> None:
        check(permit)
        self._mask_and_redact, self.size, self.simulated = develop, size, simulated

    def pixels(self, size: Size | None = None) -> Image:
        return self._mask_and_redact(size or self.size)

    def jpeg(self, annotate: Callable[[Image], Image] = lambda pixels: pixels) -> CleanFile:
        pixels = _stamped(annotate(self.pixels()), self.simulated)
        return _encoded(pixels, _JPEG_QUALITY)

    def small_jpeg(self, most_bytes: int) -> CleanFile:
        pixels = _stamped(self.pixels(), self.simulated)
        for quality in _SMALL_QUALITIES:
            if len(file := _encoded(pixels, quality)) <= most_bytes:
                break
        return file


def clip_of(frames: Sequence[tuple[float, CleanPicture]], rate_hz: float) -> CleanFile:
    """Each frame is a time and a picture."""
    first_s, first = frames[0]
    with tempfile.NamedTemporaryFile() as file:
        path = Path(file.name)
        with closing(Encoder(path, first.size, rate_hz, first.simulated, **_X264)) as encoder:
            for time_s, picture in frames:
                pixels = _stamped(picture.pixels(first.size), first.simulated)
                encoder.write(pixels, time_s - first_s)
        return CleanFile(path.read_bytes(), PERMIT)


def read_back(path: Path, sealed_sha256: str) -> CleanFile | None:
    """A file of the record, which was clean when it was sealed. None if it is lost or changed."""
    content = path.read_bytes() if path.is_file() else b""
    return CleanFile(content, PERMIT) if sha256(content) == sealed_sha256 else None


def _encoded(pixels: Image, quality: int) -> CleanFile:
    _, content = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return CleanFile(content.tobytes(), PERMIT)


def _stamped(pixels: Image, simulated: bool) -> Image:
    if simulated:
        at = pixels.shape[1] // 2 - 75, pixels.shape[0] - 16
        font = cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(pixels, "SIMULATED", at, font, 0.9, (255,) * 3, 2, cv2.LINE_AA)
    return pixels
