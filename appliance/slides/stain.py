"""Stain normalisation by Reinhard's method: every tile gets the same colour statistics in CIELAB.

Colours are in OpenCV's 8-bit CIELAB, where lightness runs to 255 and grey has a = b = 128.
"""

import cv2
import numpy as np

from appliance.geometry import Array, Image

MEAN = np.array([130.0, 158.0, 100.0])
SPREAD = np.array([48.0, 10.0, 11.0])
"""Of a well-stained H&E section. Packs are trained to these, so they are part of the format."""
_GLASS_LIGHTNESS = 235
_MOST_GAIN = 3  # pale, even tissue must not be stretched into nuclei
_LEVELS = np.arange(256.0)[:, None]


def normalised(tile: Image) -> Image:
    """From RGB to RGB. Glass does not count, so a tile at the edge is treated like any other."""
    lab = cv2.cvtColor(tile, cv2.COLOR_RGB2LAB)
    stained = (lab[..., 0] < _GLASS_LIGHTNESS).view(np.uint8)
    if not stained.any():
        return tile
    mean, spread = (values.ravel() for values in cv2.meanStdDev(lab, mask=stained))
    gain = SPREAD / np.maximum(spread, SPREAD / _MOST_GAIN)
    return recoloured(lab, mean, gain, MEAN)


def recoloured(lab: Array, old_mean: Array, gain: Array, new_mean: Array) -> Image:
    """Stretches and moves each channel, and gives RGB."""
    table = ((_LEVELS - old_mean) * gain + new_mean).round().clip(0, 255).astype(np.uint8)
    return cv2.cvtColor(cv2.LUT(lab, table[None]), cv2.COLOR_LAB2RGB)
