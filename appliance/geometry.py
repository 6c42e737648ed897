"""Images and boxes, as every stage passes them."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Image = Array
"""Rows of 8-bit pixels, BGR or grey."""
Size = tuple[int, int]
"""Width and height."""
Box = tuple[float, float, float, float]
"""Left, top, right and bottom."""

_TALLEST_HD = 1200


def size_of(image: Image) -> Size:
    return image.shape[1], image.shape[0]


def overlap(a: Box, b: Box) -> float:
    """Intersection over union."""
    width = min(a[2], b[2]) - max(a[0], b[0])
    height = min(a[3], b[3]) - max(a[1], b[1])
    if width <= 0 or height <= 0:
        return 0.0
    return width * height / (area(a) + area(b) - width * height)


def containment(a: Box, b: Box) -> float:
    """The share of the smaller box that lies within the other."""
    shared = overlap(a, b)
    return shared and shared * (area(a) + area(b)) / (1 + shared) / min(area(a), area(b))


def blend(a: Box, b: Box, share_of_b: float) -> Box:
    left, top, right, bottom = (x + share_of_b * (y - x) for x, y in zip(a, b, strict=True))
    return left, top, right, bottom


def area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def unit(vector: Array) -> Array:
    return np.asarray(vector / (np.linalg.norm(vector) + 1e-12))


def place(box: Box, within: Box) -> Box:
    """Turn a box given in fractions of `within` into the units of `within`."""
    left, top, right, bottom = within
    width, height = right - left, bottom - top
    return (
        left + box[0] * width,
        top + box[1] * height,
        left + box[2] * width,
        top + box[3] * height,
    )


def shrink(image: Image, size: Size, into: Image | None = None) -> Image:
    """Resize without aliasing. Exact halving is OpenCV's fast path, so the last step is one."""
    near = brought_near(image, size)
    halving = size_of(near) == (2 * size[0], 2 * size[1])
    return cv2.resize(
        near, size, into, interpolation=cv2.INTER_AREA if halving else cv2.INTER_LINEAR
    )


def brought_near(image: Image, size: Size) -> Image:
    """All but the last step of `shrink`: to twice the size, unless it is nearer than that."""
    (width, height), doubled = size_of(image), (2 * size[0], 2 * size[1])
    if height <= 1.5 * size[1] or (width, height) == doubled:
        return image
    if height > max(_TALLEST_HD, doubled[1]) and width > doubled[0]:
        even = image[: height // 2 * 2, : width // 2 * 2]
        return brought_near(shrink(even, (width // 2, height // 2)), size)
    return cv2.resize(image, doubled) if height <= 4.5 * size[1] else shrink(image, doubled)
