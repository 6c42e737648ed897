"""Blur, darkness and foam, by cues that need no model. The view head lets much of each through."""

import cv2
import numpy as np

from appliance.exam.observation import Cue
from appliance.geometry import Image, shrink

# Set at this size, on the real stills outside fold 0 and on the phantom.
_SIDE = 256
_LEAST_FOCUS = 0.33
_LEAST_EDGE = 40  # levels
_EDGE_PIXELS, _SHARPEST_PIXELS = 400, 40
_NOISE = 12  # levels
_LEAST_LEVEL = 35
_MOST_FOAM = 0.35


def clarity(pixels: Image, grey: Image) -> tuple[float, bool, Cue | None]:
    """A picture's sharpness, whether its mucosa could be inspected, and what may spoil it."""
    if len(pixels) > _SIDE:
        pixels, grey = shrink(pixels, (_SIDE, _SIDE)), shrink(grey, (_SIDE, _SIDE))
    margin = len(grey) // 6
    middle = grey[margin:-margin, margin:-margin]
    # Clipped, so that glints and lettering count for little.
    detail = cv2.convertScaleAbs(cv2.Laplacian(middle, cv2.CV_16S))
    sharpness = float(np.minimum(detail, 16).mean())
    if cv2.mean(middle)[0] < _LEAST_LEVEL:
        return sharpness, False, "dark"
    if (cue := _focus(middle)) != "blurred" and _foam(pixels) > _MOST_FOAM:
        cue = "foam"
    return sharpness, cue in (None, "featureless"), cue


def _focus(grey: Image) -> Cue | None:
    """It is blurred if it has edges or glints, and even the steepest of them are spread out.

    Healthy mucosa is smooth, so a lack of detail is no sign of blur. The view head judges that.
    """
    narrow, wide = (
        cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))
        for side in (3, 11)
    )
    if np.count_nonzero(wide >= _LEAST_EDGE) < _EDGE_PIXELS:
        return "featureless"
    steep = narrow >= cv2.convertScaleAbs(wide, alpha=_LEAST_FOCUS, beta=_LEAST_FOCUS * _NOISE)
    return "blurred" if np.count_nonzero(steep) < _SHARPEST_PIXELS else None


def _foam(pixels: Image) -> float:
    """The share of the picture that is strewn with thin white rims and specks."""
    blue, green, red = cv2.split(pixels)
    white = cv2.min(cv2.min(blue, green), red)
    thin = cv2.morphologyEx(white, cv2.MORPH_TOPHAT, np.ones((5, 5), np.uint8)) > 20
    rims = thin & (white > 110) & (white > cv2.convertScaleAbs(cv2.max(red, green), alpha=0.72))
    cells = cv2.resize(rims * np.uint8(255), (16, 16), interpolation=cv2.INTER_AREA)
    return float(np.mean(cells > 8))
