"""Finds a second picture that lies over the first, such as a room camera's.

What it shows may move, so stillness cannot find it. Its sides give it away: mucosa has no long
edges that run exactly along a row or a column.
"""

from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np

from appliance.geometry import Array, Image

SIDE = 256
_LEAST_STEP = 9  # levels
_SHORTEST, _LONGEST_BREAK, _CORNER = 17, 9, 10  # pixels
_LARGEST_SHARE = 0.5  # more than this is the picture itself, in too wide an outline
_RING_SIDE, _RING_SHARE = 24, 0.6

Line = tuple[int, int, int]
"""Its column or row, and where along that it starts and ends."""


def crisp_edges(pixels: Image, within: Image) -> Array:
    """Two maps: of the upright edges, and of the level ones with rows and columns exchanged."""
    pairs = (pixels, within), (cv2.transpose(pixels), cv2.transpose(within))
    return np.stack([_upright_edges(*pair) for pair in pairs])


def insets(edges: Array, within: Image, lasting: bool) -> Array:
    """The pixels to cover. Edges that are `lasting` were seen in several views of the scene."""
    covered = np.zeros((SIDE, SIDE), bool)
    upright, level = (
        list(_lines(edges[0], within)),
        list(_lines(edges[1], cv2.transpose(within))),
    )
    for (x, top, bottom), (y, left, right) in product(upright, level):
        meet = _is_near(y, top, bottom) and _is_near(x, left, right)
        if meet and (right - left) * (bottom - top) < _LARGEST_SHARE * SIDE**2:
            covered[min(top, y) : max(bottom, y) + 1, min(left, x) : max(right, x) + 1] = True
    for lines, view in ((upright, covered), (level, covered.T)) if lasting else ():
        for place, start, end in lines:
            if (start, end) == (0, SIDE):  # only one of its sides is over the picture
                view[:, np.s_[: place + 1] if place < SIDE / 2 else np.s_[place:]] = True
    return covered


def within_frames(standing: Image) -> Array:
    """What lies inside drawn frames of any shape, given the pixels that have stood still."""
    covered = np.zeros((SIDE, SIDE), np.uint8)
    joined = cv2.dilate(standing, np.ones((7, 7), np.uint8))
    for shape in cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        hull = cv2.convexHull(shape)
        large = min(cv2.boundingRect(hull)[2:]) >= _RING_SIDE
        if large and cv2.contourArea(hull) < _LARGEST_SHARE * SIDE**2:
            rim = cv2.polylines(np.zeros_like(covered), [hull], True, (1,), 3) > 0
            if joined[rim].mean() >= _RING_SHARE / 2:  # half of that rim is outside the shape
                cv2.fillConvexPoly(covered, hull, (1,))
    return np.asarray(covered > 0)


def _upright_edges(pixels: Image, within: Image) -> Array:
    blue, green, red = cv2.split(cv2.absdiff(pixels[:, 2:], pixels[:, :-2]))
    step = cv2.copyMakeBorder(cv2.max(cv2.max(blue, green), red), 0, 0, 4, 4, cv2.BORDER_REPLICATE)
    here = step[:, 3:-3]
    # On one side at least, three pixels off, the scene is far smoother.
    calm = cv2.convertScaleAbs(cv2.min(step[:, :-6], step[:, 6:]), alpha=2, beta=_LEAST_STEP)
    beside = cv2.convertScaleAbs(cv2.max(step[:, 2:-4], step[:, 4:-2]), alpha=0.85)
    return np.asarray((here >= cv2.max(calm, beside)) & (within > 0))


def _lines(edges: Array, within: Image) -> Iterator[Line]:
    """One that runs out of the picture's outline goes on to the end of its box."""
    solid = cv2.morphologyEx(edges.astype(np.uint8), cv2.MORPH_OPEN, np.ones((5, 1), np.uint8))
    long = cv2.morphologyEx(solid, cv2.MORPH_OPEN, np.ones((_SHORTEST, 1), np.uint8))
    if not long.any():
        return
    joined = cv2.morphologyEx(solid, cv2.MORPH_CLOSE, np.ones((_LONGEST_BREAK, 1), np.uint8))
    for column in np.flatnonzero(long.any(axis=0)).tolist():
        first, last = np.flatnonzero(within[:, column])[[0, -1]]
        turns = np.flatnonzero(np.diff(joined[:, column], prepend=0, append=0)).tolist()
        for start, end in zip(turns[::2], turns[1::2], strict=True):
            if long[start:end, column].any():
                yield column, start * bool(start - first > 4), end if last - end > 4 else SIDE


def _is_near(place: int, start: int, end: int) -> bool:
    return min(abs(place - start), abs(place - end)) <= _CORNER
