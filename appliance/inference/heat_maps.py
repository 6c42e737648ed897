"""Heat maps, drawn so that the mucosa still shows through."""

import cv2
import numpy as np

from appliance.geometry import Array, Image, size_of

_OPACITY = 0.6


def activation(levels: Array) -> Array:
    """A class's maps at every resolution as one, from 0 to 1. Evidence against it stays dark."""
    summed = levels.sum(0).clip(min=0)
    return np.asarray(summed / max(summed.max(), 1e-6))


def with_heat(picture: Image, heat: Array) -> Image:
    """`heat` runs from 0 to 1. The picture turns grey, so that red mucosa is not read as hot."""
    level = cv2.resize(heat.astype(np.float32), size_of(picture), interpolation=cv2.INTER_CUBIC)
    colours = cv2.applyColorMap((level.clip(0, 1) * 255).astype(np.uint8), cv2.COLORMAP_INFERNO)
    grey = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return cv2.addWeighted(colours, _OPACITY, grey, 1.1 - _OPACITY, 0)
