"""Whether a card keeps the processor's colours. The scene varies, so what the processor paints
and its colour bars are the references."""

from collections.abc import Sequence

import cv2
import numpy as np

from appliance.capture.layout import Layout
from appliance.capture.profile import Paint, Profile
from appliance.commissioning.checks import Result, failed, judged, not_checked
from appliance.commissioning.outline import covered
from appliance.geometry import Array, Image, Size, shrink, size_of

_TOLERANCE, _INK_TOLERANCE = 8, 14  # thin letters also vary with a card's scaler
_MOST_PAINTS = 6
_VIVID = 60
_STUDIO_BLACK, _STUDIO_WHITE = 16, 235
_RANGE = 'set capture.colour_range to "limited" if black is grey, or to "full" if it is crushed'
_MATRIX = 'set capture.colour_matrix to "bt709" or "bt601", whichever it is not now'
_AGAIN = "calibrate with a card that is known to be right"


def find_paint(screens: Sequence[Image], layout: Layout, size: Size) -> list[Paint]:
    """The middle of each of the largest flat, unchanging colours beside the picture."""
    small = 320, max(1, round(320 * size[1] / size[0]))
    stack = np.array([shrink(screen, small) for screen in screens])
    usual, square = np.median(stack, axis=0).astype(np.uint8), np.ones((3, 3), np.uint8)
    picture = shrink(covered(layout, size_of(screens[0])) * np.uint8(255), small)
    flat = cv2.morphologyEx(usual, cv2.MORPH_GRADIENT, square).max(axis=2) <= 3
    flat &= (np.abs(stack.astype(np.int16) - usual).max(axis=3) <= 4).mean(axis=0) > 0.8
    flat &= cv2.dilate(picture, square) == 0
    paints: list[Paint] = []
    while len(paints) < _MOST_PAINTS:
        depth = cv2.distanceTransform(np.pad(flat.astype(np.uint8), 1), cv2.DIST_C, 3)[1:-1, 1:-1]
        y, x = np.unravel_index(depth.argmax(), depth.shape)
        if depth[y, x] < 2:
            break
        at = int((x + 0.5) * size[0] / small[0]), int((y + 0.5) * size[1] / small[1])
        paints.append(Paint(at=at, rgb=usual[y, x, ::-1].tolist()))
        flat &= np.abs(usual.astype(int) - usual[y, x]).max(axis=2) > 2 * _TOLERANCE
    return paints


def check_levels(screens: Sequence[Image], found: Profile, profile: Profile | None) -> Result:
    """Black and white, which go wrong when limited range is taken for full or the reverse."""
    errors = _paint_errors(screens, profile, vivid=False)
    if profile is None or not errors:
        black = min((max(paint.rgb) for paint in found.paint), default=0)
        if abs(black - _STUDIO_BLACK) <= 3 and abs((found.ink or 0) - _STUDIO_WHITE) <= 4:
            return failed(f"black is {black} and white {found.ink}, not 0 and 255", _RANGE)
        return not_checked("no profile in use has the processor's levels", _AGAIN)
    figure, good = f"the backdrop is within {max(errors)} levels", max(errors) <= _TOLERANCE
    if profile.ink and found.ink:
        figure += f"; lettering is {found.ink}, and was {profile.ink}"
        good &= abs(found.ink - profile.ink) <= _INK_TOLERANCE
    return judged(good, figure, _RANGE)


def check_hues(
    screens: Sequence[Image], layout: Layout, bars: Image | None, profile: Profile | None
) -> Result:
    blue, _, red = np.median([cv2.mean(layout.cut(s, (64, 64)))[:3] for s in screens], axis=0)
    if blue > red + 20:
        return failed(
            "the picture is blue, where a hand would be red",
            "aim into a bare fist; if it is still blue, try another capture.pixel_format",
        )
    errors = {"colour bars": [] if bars is None else _bar_errors(bars)}
    errors["the processor's panels"] = _paint_errors(screens, profile, vivid=True)
    if not (worst := {name: max(found) for name, found in errors.items() if found}):
        return not_checked(
            "the screen has no known colour to tell BT.601 from BT.709 by",
            "run it again, and show the processor's colour bars for a part of the time",
        )
    figure = "; ".join(f"{name} are within {error} levels" for name, error in worst.items())
    return judged(max(worst.values()) <= _TOLERANCE, figure, f"once the levels pass, {_MATRIX}")


def _paint_errors(screens: Sequence[Image], profile: Profile | None, vivid: bool) -> list[int]:
    if profile is None or profile.layout_on(size := size_of(screens[0])) is None:
        return []
    errors = []
    for paint in profile.paint:
        if (np.ptp(paint.rgb) >= _VIVID) == vivid:
            x, y = (np.array(paint.at) * size // profile.screen).tolist()
            around = np.s_[max(0, y - 1) : y + 2, max(0, x - 1) : x + 2, ::-1]
            now = np.median([screen[around] for screen in screens], axis=(0, 1, 2))
            errors.append(_distance(now, np.array(paint.rgb)))
    return errors


def _bar_errors(bars: Image) -> list[int]:
    """From 75% or 100% bars, whichever they are nearer."""
    row = np.median(cv2.resize(bars, (128, 36), interpolation=cv2.INTER_NEAREST)[2:19], axis=0)
    row = row[np.ptp(row, axis=1) > 100]
    lit = row > 110
    kinds = [kind for kind in np.unique(lit, axis=0) if (lit == kind).all(axis=1).sum() > 4]
    colours = [np.median(row[(lit == kind).all(axis=1)], axis=0) for kind in kinds]
    readings = ([_distance(c, (c > 110) * level) for c in colours] for level in (191, 255))
    return min(readings, key=sum)


def _distance(a: Array, b: Array) -> int:
    return round(float(np.abs(a - b).max()))
