"""Where the endoscope's picture lies on the processor's screen, and its shape."""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

import cv2
import numpy as np

from appliance.geometry import Array, Box, Image, Size, place, shrink, size_of

Outline = tuple[tuple[float, float], ...]
"""A convex polygon in fractions of the picture's box."""

_SURVEY_WIDTH = 384
_BLACK_LEVEL = 8
_BACKDROP_TOLERANCE = 5
_SMALLEST_PICTURE = 0.08  # of the screen; anything less is a logo or an inset
_CRISP_STEP = 20
_SMALLEST_TILE = 256
_RIM = 0.02  # of each side


@dataclass(frozen=True)
class Layout:
    box: tuple[int, int, int, int]
    outline: Outline
    crisp: bool = True
    """The outline follows a hard edge. A dark scene fades out instead, and looks too small."""
    blanks: tuple[Box, ...] = ()
    """Known places of text, in fractions of the box."""

    @property
    def size(self) -> Size:
        return self.box[2] - self.box[0], self.box[3] - self.box[1]

    @property
    def without_rim(self) -> "Layout":
        """What may be stored. At the rim, text cannot be told from the picture's own edge."""
        corners = _RIM + np.array(self.outline) * (1 - 2 * _RIM)
        return replace(self, outline=tuple((x, y) for x, y in corners.tolist()))

    def cut(self, screen: Image, size: Size | None = None, into: Image | None = None) -> Image:
        """The picture alone at `size`, black outside its outline."""
        if size is None:
            return self.mask(self.unmasked(screen).copy())
        return self.mask(shrink(self.unmasked(screen), size, into))

    def unmasked(self, screen: Image) -> Image:
        left, top, right, bottom = self.box
        return screen[top:bottom, left:right]

    def mask(self, picture: Image) -> Image:
        """In place."""
        for tile, mask in _masked_tiles(self, size_of(picture)):
            cv2.bitwise_and(picture[tile], mask, picture[tile])
        return picture


@lru_cache(maxsize=8)
def outline_mask(outline: Outline, size: Size) -> Image:
    mask = np.zeros((size[1], size[0]), np.uint8)
    cv2.fillConvexPoly(mask, np.round(np.array(outline) * size).astype(np.int32), (255,))
    return mask


@lru_cache(maxsize=4)
def _masked_tiles(layout: Layout, size: Size) -> list[tuple[tuple[slice, slice], Image]]:
    """Most of a picture has nothing to hide, and need not be touched."""
    mask = cv2.cvtColor(outline_mask(layout.outline, size), cv2.COLOR_GRAY2BGR)
    for blank in layout.blanks:
        left, top, right, bottom = map(round, place(blank, (0, 0, *size)))
        cv2.rectangle(mask, (left - 1, top - 1), (right, bottom), (0, 0, 0), -1)
    across, down = (max(_SMALLEST_TILE, -(-side // 4)) for side in size)
    tiles = product(range(0, size[1], down), range(0, size[0], across))
    parts = (np.s_[y : y + down, x : x + across] for y, x in tiles)
    return [(part, mask[part].copy()) for part in parts if not mask[part].all()]


def whole_screen(size: Size) -> Layout:
    return Layout((0, 0, *size), octagon(0))


def octagon(corner: float) -> Outline:
    """A rectangle whose corners are cut off by this fraction of each side."""
    near, far = corner, 1 - corner
    return (near, 0), (far, 0), (1, near), (1, far), (far, 1), (near, 1), (0, far), (0, near)


def circle(aspect: float) -> Outline:
    """A circle as wide as the longer side of a box, which clips it."""
    angles = np.linspace(0, 2 * np.pi, 96, endpoint=False)
    radii = np.array([max(1, 1 / aspect), max(1, aspect)]) / 2
    points = 0.5 + np.stack([np.cos(angles), np.sin(angles)], axis=1) * radii
    return tuple((x, y) for x, y in points.clip(0, 1).tolist())


def find_layout(screen: Image) -> Layout | None:
    """Find the picture on one screen: the largest solid patch that is not the processor's paint."""
    width, height = size_of(screen)
    rows = min(max(16, round(_SURVEY_WIDTH * height / width)), 4 * _SURVEY_WIDTH)
    survey = cv2.resize(screen, (_SURVEY_WIDTH, rows))
    lit = _lit(survey)
    # Lettering is thin, so an opening wipes it out and parts the picture from nearby panels.
    solid = cv2.morphologyEx(lit, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    patches, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not patches:
        return None
    hull = cv2.convexHull(max(patches, key=cv2.contourArea))
    if cv2.contourArea(hull) < _SMALLEST_PICTURE * lit.size:
        return None
    x, y, across, down = cv2.boundingRect(hull)
    # One survey pixel is given up on each inner side, since it may straddle the picture's edge.
    edges = np.array([x, y, x + across, y + down])
    limits = np.array(size_of(lit) * 2)
    edges += np.array([1, 1, -1, -1]) * ((edges > 0) & (edges < limits))
    left, top, right, bottom = np.round(edges / limits * (size_of(screen) * 2)).astype(int).tolist()
    outline = _symmetrical((hull[:, 0] - (x, y)) / (across - 1, down - 1))
    return Layout((left, top, right, bottom), outline, _is_crisp(survey, hull))


def _lit(survey: Image) -> Image:
    backdrop = _near(survey, np.zeros(3), _BLACK_LEVEL)
    for colour in _paint_colours(survey):
        backdrop = cv2.bitwise_or(backdrop, _near(survey, colour, _BACKDROP_TOLERANCE))
    return cv2.bitwise_not(backdrop)


def _paint_colours(survey: Image) -> list[Array]:
    """Colours of backdrops and panels: spikes in the histogram, where a scene has slopes."""
    sparse = np.ascontiguousarray(survey[::3, ::3])
    codes = sparse.reshape(-1, 3).astype(np.int32) @ np.array([1, 1 << 8, 1 << 16], np.int32)
    values, counts = np.unique(codes, return_counts=True)
    colours = []
    for index in np.argsort(-counts)[:6]:
        colour = (values[index] >> np.array([0, 8, 16])) & 255
        blue, _, red = colour
        glare_or_red_out = red > 230 or red > 2 * blue + 40
        if counts[index] < 0.005 * codes.size or glare_or_red_out:
            continue
        near, close = (cv2.countNonZero(_near(sparse, colour, by)) for by in (3, 9))
        # Digital paint is one exact colour. A noisy input smears it by a few levels.
        if counts[index] >= 0.5 * near or near >= 0.7 * close:
            colours.append(colour)
    return colours


def _near(image: Image, colour: Array, tolerance: int) -> Image:
    return cv2.inRange(image, colour - float(tolerance), colour + float(tolerance))


def _symmetrical(points: Array) -> Outline:
    """Every scope's mask is symmetrical, so a bright corner gives the shape of a dark one."""
    flips = [np.abs(flip - points) for flip in ((0, 0), (1, 0), (0, 1), (1, 1))]
    hull = cv2.convexHull(np.concatenate(flips).astype(np.float32))
    return tuple((x, y) for x, y in hull[:, 0].tolist())


def _is_crisp(survey: Image, hull: Array) -> bool:
    rim = np.zeros(survey.shape[:2], np.uint8)
    cv2.polylines(rim, [hull], True, (255,))
    steps = cv2.morphologyEx(survey, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    inner = steps[2:-2, 2:-2][
        rim[2:-2, 2:-2] > 0
    ]  # the screen's own border is no evidence of an edge
    return not len(inner) or float(np.mean(inner.max(axis=1) > _CRISP_STEP)) > 0.7
