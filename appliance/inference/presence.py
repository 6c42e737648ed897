"""Whether a picture is from inside the body. The light mode has no say in it."""

import cv2
import numpy as np

from appliance.exam.observation import Presence
from appliance.geometry import Image
from appliance.inference.heads import Reading

_UNGRADED_SURELY = 0.9
_DARK_LEVEL = 18
_UNLIT_LEVEL = 10  # a scope that is put away with its lamp off must not keep an exam open


def judge_presence(
    pixels: Image, reading: Reading, graded_at: float | None, least_familiarity: float
) -> tuple[Presence, bool]:
    """The verdict and, if that is unsure, whether the picture is probably from inside even so.

    A pack with no grade for presence may never have seen a room, so colour must agree with it.
    """
    blue, green, red, _ = cv2.mean(pixels)
    inside, dark = 1 - reading.view["outside"], max(blue, green, red) < _DARK_LEVEL
    tissue_coloured = red > 1.05 * max(blue, green)
    if inside < 0.5:
        # Ending an exam is costly too: much that is red may be mucosa behind a menu.
        spared = dark or (graded_at is None and _red_share(pixels) > 0.5)
        return Presence.UNSURE if spared else Presence.OUTSIDE, False
    sure = (
        inside >= _UNGRADED_SURELY and tissue_coloured if graded_at is None else inside >= graded_at
    )
    if sure and not dark and reading.familiarity >= least_familiarity:
        return Presence.INSIDE, False
    return Presence.UNSURE, graded_at is not None and tissue_coloured and red >= _UNLIT_LEVEL


def _red_share(pixels: Image) -> float:
    blue, green, red = pixels[::8, ::8].reshape(-1, 3).T
    return float(np.mean(red > 1.3 * np.maximum(blue, green) + 10))
