"""Where a processor writes: beside the picture by contrast, and over it by stillness and by the
text finder. A scene's glints move, so only what many screens share is kept."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from appliance.capture.layout import Layout
from appliance.commissioning.outline import covered, shared_by
from appliance.geometry import Array, Image, Size, shrink, size_of
from appliance.privacy.redaction import Redactor

_STROKE_CONTRAST = 45
_STANDING_CONTRAST = 14
_DARK = 24
_LEAST_SCREENS = 8
_MOVED_LIKENESS = 0.5


@dataclass(frozen=True)
class Lettering:
    ink: Array
    """Which pixels of the screen hold text."""
    level: int | None
    """Of the brightest text beside the picture."""
    scene_moved: bool
    """If not, faint text over the picture is missed, and a glint may pass for text."""


def find_lettering(screens: Sequence[Image], layout: Layout) -> Lettering:
    size = size_of(screens[0])
    picture, rim = covered(layout, size).astype(np.uint8), _square(size, 0.02)
    greys = [np.maximum.reduce(cv2.split(screen)) for screen in screens]
    # The picture's own edge stands still too, and may lie a little within its outline.
    lit = np.zeros_like(picture)
    if (points := cv2.findNonZero(picture & (np.max(greys, axis=0) > _DARK))) is not None:
        cv2.fillConvexPoly(lit, cv2.convexHull(points), (1,))
    within = cv2.erode(lit, rim, borderValue=(0,)) > 0
    strokes = shared_by([_strokes(grey) for grey in greys])
    beside = greys[len(greys) // 2][strokes & (cv2.dilate(picture, rim) == 0)]
    level = round(np.percentile(beside, 99)) if len(beside) > 50 else None
    ink = np.asarray(strokes & ~within)

    left, top, right, bottom = layout.box
    redactor = Redactor()
    cells = shared_by([redactor.lettering(layout.cut(screen)) for screen in screens])
    read = cv2.resize(cells.astype(np.uint8), layout.size, interpolation=cv2.INTER_NEAREST)
    ink[top:bottom, left:right] |= read > 0
    if moved := _has_moved(greys, layout):
        ink |= (strokes | _steady_detail(screens)) & within
    return Lettering(ink, level, moved)


def text_areas(ink: Array) -> list[tuple[int, int, int, int]]:
    """Each line or block, with a margin, as x, y, width and height."""
    width, height = size_of(ink)
    gap, margin = max(3, round(height / 25)) | 1, max(2, round(height / 120))
    lines = cv2.morphologyEx(ink.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((1, gap), np.uint8))
    lines = cv2.dilate(lines, np.ones((margin | 1, 1), np.uint8))
    areas = []
    for x, y, across, down, area in cv2.connectedComponentsWithStats(lines)[2][1:].tolist():
        if area >= 2 * margin**2 and ink[y : y + down, x : x + across].sum() >= margin**2 / 2:
            left, top = max(0, x - 2 * margin), max(0, y - margin)
            right, bottom = min(width, x + across + 2 * margin), min(height, y + down + margin)
            areas.append((left, top, right - left, bottom - top))
    return areas


def _strokes(grey: Image) -> Array:
    """Thin marks, light on dark or dark on light."""
    kernel = _square(size_of(grey), 0.015)
    return np.asarray(cv2.absdiff(grey, cv2.medianBlur(grey, len(kernel))) > _STROKE_CONTRAST)


def _steady_detail(screens: Sequence[Image]) -> Array:
    """Fine detail that has the same sign on nearly every screen."""
    side = len(_square(size_of(screens[0]), 0.008))
    lighter, darker = np.zeros((2, *screens[0].shape[:2]), np.uint8)
    for screen in screens:
        grey = cv2.cvtColor(screen, cv2.COLOR_BGR2GRAY)
        local = cv2.blur(grey, (side, side))
        lighter += cv2.subtract(grey, local) > _STANDING_CONTRAST
        darker += cv2.subtract(local, grey) > _STANDING_CONTRAST
    return np.asarray(np.maximum(lighter, darker) >= 0.7 * len(screens))


def _has_moved(greys: Sequence[Image], layout: Layout) -> bool:
    """Whether no one view makes up much of the sample."""
    if len(greys) < _LEAST_SCREENS:
        return False
    textures = []
    for grey in greys:
        middle = shrink(layout.unmasked(grey), (128, 128))[24:-24, 24:-24].astype(np.float32)
        # Clipped, so that the scene's faint texture outweighs a few bold letters.
        texture = (cv2.blur(middle, (3, 3)) - cv2.blur(middle, (9, 9))).clip(-2, 2).ravel()
        textures.append(texture / (np.linalg.norm(texture) + 1e-6))
    alike = np.array(textures) @ np.array(textures).T > _MOVED_LIKENESS
    return bool(alike.mean(axis=1).max() < 0.5)


def _square(size: Size, share_of_height: float) -> Array:
    return np.ones((max(5, round(share_of_height * size[1])) | 1,) * 2, np.uint8)
