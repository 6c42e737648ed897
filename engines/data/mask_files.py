"""The areas that a mask's file marks, whatever values or colours it marks them in."""

from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import cv2
import numpy as np

from appliance.capture.stills import read_still
from appliance.errors import UserError
from appliance.geometry import Array, Image, Size

LESION = "lesion"
LEAST_SHARE = 0.0005
_JPEG_LEVELS = 40


@dataclass(frozen=True)
class Mask:
    path: Path
    area: str = LESION

    def read(self, screen: Size) -> Image:
        """From 0 to 255 at its picture's size, which the file need not have."""
        marked = areas_in(self.path).get(self.area, np.zeros((1, 1), bool))
        return cv2.resize(marked.astype(np.uint8) * 255, screen)


def areas_in(path: Path) -> dict[str, Array]:
    """One value besides black is the lesion. Several are named as `value 2` or `#800000`."""
    pixels, lossy = _colours_of(path), path.suffix.lower() in (".jpg", ".jpeg", ".webp")
    level = _brightest(pixels)
    if level.max() <= _JPEG_LEVELS * lossy:
        if lossy and level.any():
            raise UserError(f"{path} is too faint a mask to survive as a JPEG; save it as a PNG")
        return {}
    colours = _solid_colours(pixels, level, _JPEG_LEVELS * lossy)
    if len(colours) > 1:
        palette = np.array([np.zeros_like(colours[0]), *colours])
        nearest = np.abs(pixels[..., None, :] - palette).sum(-1).argmin(-1)
        return {_name(colour): nearest == n for n, colour in enumerate(colours, 1)}
    marked = level > int((colours[0] if colours else level).max()) // 2
    if marked[:: len(marked) - 1 or 1, :: marked.shape[1] - 1 or 1].all():
        raise UserError(f"{path} marks every corner, so it may be inverted; make its ground black")
    return {LESION: marked}


def _colours_of(path: Path) -> Array:
    """With one channel or three."""
    pixels = np.atleast_3d(read_still(path, cv2.IMREAD_UNCHANGED))
    if pixels.shape[2] == 4 and not pixels[..., 3].all():  # painted on a clear ground
        colour, opacity = pixels[..., :3], pixels[..., 3:]
        pixels = colour * (opacity > 0) if colour[opacity[..., 0] > 0].any() else opacity
    return np.ascontiguousarray(pixels[..., :3], pixels.dtype if pixels.itemsize < 4 else np.uint16)


def _brightest(pixels: Array) -> Array:
    return reduce(np.maximum, cv2.split(pixels))


def _solid_colours(pixels: Array, level: Array, tolerance: int) -> list[Array]:
    """Those that fill an area, which the shades along a soft edge do not."""
    spread = _brightest(cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
    solid = ((spread <= tolerance // 4) & (level > tolerance))[::2, ::2]
    left, least = pixels[::2, ::2][solid].astype(np.int32), LEAST_SHARE * solid.size
    colours: list[Array] = []
    while len(left) > least and len(colours) < 256:
        alike = np.abs(left - left[len(left) // 2]).max(axis=1) <= tolerance
        if alike.sum() > least:
            colours.append(np.median(left[alike][::16], axis=0))
        left = left[~alike]
    return colours


def _name(colour: Array) -> str:
    blue, green, red = map(int, np.broadcast_to(colour, 3))
    return f"value {red}" if blue == green == red else f"#{red:02x}{green:02x}{blue:02x}"
