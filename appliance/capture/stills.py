"""Still images, one at a time or a folder as a source."""

import io
import re
import time
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from PIL import ExifTags

from appliance.capture.dicom_stills import dicom_kind, is_dicom, read_dicom
from appliance.capture.frame import Frame, Origin
from appliance.errors import UserError
from appliance.geometry import Image, Size, size_of

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}
LONGEST_SIDE = 8192
LARGEST_BYTES = 256_000_000


def is_image(path: Path) -> bool:
    """Leaves out the hidden twins that macOS writes beside each file on a USB stick."""
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def is_still(path: Path) -> bool:
    return is_image(path) or (not path.name.startswith(".") and dicom_kind(path) == "still")


def read_still(path: Path, flags: int = cv2.IMREAD_COLOR) -> Image:
    try:
        with path.open("rb") as file:
            if (length := path.stat().st_size) > LARGEST_BYTES:
                raise UserError(
                    f"{path} is over the limit of {LARGEST_BYTES // 10**6} MB for an image;"
                    " save it as a JPEG or a PNG"
                )
            content = file.read(length)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; check the path") from error
    if is_dicom(content) and flags == cv2.IMREAD_COLOR:
        return read_dicom(content, path, LONGEST_SIDE)
    side = _longest_side(content)
    if side > LONGEST_SIDE:
        raise UserError(
            f"{path} is over the limit of {LONGEST_SIDE} pixels a side for an image; scale it down"
        )
    image = cv2.imdecode(np.frombuffer(content, np.uint8), flags) if side else None
    if image is None:
        raise UserError(f"{path} is empty, cut short or not an image; copy it again")
    return image


def still_size(path: Path) -> Size:
    """As `read_still` gives it, from the header alone."""
    try:
        with PIL.Image.open(path) as image:
            turned = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
            return (image.height, image.width) if turned else image.size
    except (OSError, ValueError, PIL.Image.DecompressionBombError):
        return size_of(read_still(path))  # which names the cause


def _longest_side(content: bytes) -> float:
    """By the header alone, since a small file can decode to gigabytes. 0 if it has none."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of great sizes and of odd metadata
            return max(PIL.Image.open(io.BytesIO(content)).size)
    except PIL.Image.DecompressionBombError:
        return np.inf
    except (OSError, ValueError):
        return 0


class ImageFolder:
    """Unrelated stills, or the frames of a video when given a rate."""

    origin: Origin = "replay"
    fault: str | None = None

    def __init__(
        self, paths: list[Path], rate_hz: float | None, skipped: Sequence[Path] = ()
    ) -> None:
        self._paths, self.skipped = sorted(paths, key=counting_order), skipped
        self.rate_hz = rate_hz
        self.frame_count: int | None = len(paths)

    def frames(self) -> Iterator[Frame]:
        for number, path in enumerate(self._paths):
            screen = read_still(path)
            time_s = number / self.rate_hz if self.rate_hz else 0.0
            yield Frame(number, time_s, screen, time.perf_counter())


def counting_order(path: Path) -> str:
    """frame2 comes before frame10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(24), path.name.lower())
