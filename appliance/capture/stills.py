"""Still images, one at a time or a folder as a source."""

import re
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from appliance.capture.frame import Frame, Origin
from appliance.errors import UserError
from appliance.geometry import Image

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}


def is_image(path: Path) -> bool:
    """Leaves out the hidden twins that macOS writes beside each file on a USB stick."""
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def read_still(path: Path, flags: int = cv2.IMREAD_COLOR) -> Image:
    try:
        content = np.fromfile(path, np.uint8)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; check the path") from error
    image = cv2.imdecode(content, flags) if content.size else None
    if image is None:
        raise UserError(f"{path} is empty, cut short or not an image; copy it again")
    return image


class ImageFolder:
    """Unrelated stills, or the frames of a video when given a rate."""

    origin: Origin = "replay"
    fault: str | None = None

    def __init__(self, paths: list[Path], rate_hz: float | None) -> None:
        self._paths = sorted(paths, key=counting_order)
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
