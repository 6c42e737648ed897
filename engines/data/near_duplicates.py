"""Finds pictures that are the same but for size, compression, brightness or a flip."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from appliance.geometry import Array, shrink, unit
from appliance.terminal import track
from engines.data.example import Example, open_picture

_SIDE = 32
_ALIKE = 0.93
_ROWS_AT_ONCE = 1000


def near_duplicates(examples: Sequence[Example]) -> Iterator[tuple[int, int]]:
    """Pairs of places, the earlier first."""
    if not examples:
        return
    with ThreadPoolExecutor(2) as pool:
        prints = np.stack([*track(pool.map(_detail, examples), "Comparing", len(examples))])
    flat = prints.reshape(len(prints), -1)
    for start in range(0, len(prints), _ROWS_AT_ONCE):
        rows = prints[start : start + _ROWS_AT_ONCE]
        likeness = np.zeros((len(rows), len(flat) - start), np.float32)
        for view in (rows, rows[:, ::-1], rows[:, :, ::-1]):
            np.maximum(likeness, view.reshape(len(rows), -1) @ flat[start:].T, out=likeness)
        for first, second in np.argwhere(np.triu(likeness >= _ALIKE, 1)).tolist():
            yield start + first, start + second


def _detail(example: Example) -> Array:
    """The middle, less its broad shading. Any two lumens share that, and the mask's edge."""
    screen, layout = open_picture(example.source)
    side = _SIDE * 3 // 2
    green = shrink(layout.unmasked(screen), (side, side))[..., 1].astype(np.float32)
    edge = (side - _SIDE) // 2
    return unit(
        (green - cv2.GaussianBlur(green, (0, 0), 2))[edge:-edge, edge:-edge].ravel()
    ).reshape(_SIDE, _SIDE)
