"""What a lesion looks like: its colours, those around it, and the scene that it stands in.

The detector's own features would not do. It was taught to see all polyps alike.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from appliance.exam.observation import Lesion
from appliance.geometry import Array, Box, Image, unit
from appliance.inference.heads import Reading

_SIDE = 12
_DARK_LEVEL = 36
_REDNESS, _YELLOWNESS = np.linspace(0, 1.8, 12), np.linspace(-0.2, 1, 6)
_HEART, _SURROUNDINGS = 0.35, 1.0  # from the centre, in widths of the box


def described(
    lesions: Sequence[Lesion], pixels: Image, reading: Reading, thresholds: Mapping[str, float]
) -> tuple[Lesion, ...]:
    """Gives an appearance to each lesion that is strong enough to mark."""
    return tuple(
        replace(lesion, appearance=appearance(pixels, lesion.box, reading))
        if lesion.score >= thresholds[lesion.label]
        else lesion
        for lesion in lesions
    )


def appearance(pixels: Image, box: Box, reading: Reading) -> Array:
    scene = reading.maps["embedding"][0]
    colours = (_colours(pixels, box, reach) for reach in (_HEART, _SURROUNDINGS))
    return unit(np.concatenate([unit(scene - scene.mean()), *colours]))


def _colours(pixels: Image, box: Box, reach: float) -> Array:
    """A soft histogram of ratios between channels, which the lamp's brightness leaves alone."""
    edges = np.reshape(box, (2, 2)) * (len(pixels) - 1)
    corners = edges.mean(0) + np.outer((-reach, reach), edges[1] - edges[0])
    (left, top), (right, bottom) = corners.clip(0, len(pixels) - 1).astype(int)
    patch = cv2.resize(pixels[top : bottom + 1, left : right + 1], (_SIDE, _SIDE)).reshape(-1, 3)
    blue, green, red = np.log(patch[patch[:, 2] >= min(_DARK_LEVEL, patch[:, 2].max())] + 4.0).T
    redness = np.exp(-(((red - green)[:, None] - _REDNESS) ** 2) / 0.12**2)
    yellowness = np.exp(-(((green - blue)[:, None] - _YELLOWNESS) ** 2) / 0.15**2)
    return unit(np.sqrt(redness.T @ yellowness).ravel())
