"""The picture's place and shape, agreed over many screens."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from appliance.capture.layout import Layout, Outline, circle, find_layout, octagon, outline_mask
from appliance.errors import UserError
from appliance.geometry import Array, Image, Size, size_of

_VOTES = 0.4  # under half, since a dark scene hides some of the picture, and glare some text
_ALIKE = 0.9
_SMALLEST_SIDE = 64  # as for a profile
_SIMPLE_ENOUGH = 0.985
_SHAPE_SIZE = (300, 300)


def agreed_layout(screens: Sequence[Image]) -> Layout | None:
    size = size_of(screens[0])
    found = list(filter(None, map(find_layout, screens)))
    if not (found := [layout for layout in found if layout.crisp] or found):
        return None
    masks = [covered(layout, size) for layout in found]
    agreed = shared_by(masks)
    if np.mean([likeness(mask, agreed) > _ALIKE for mask in masks]) < 0.7:
        raise UserError(
            "the picture does not keep one place; use one scope and one screen layout,"
            " and aim at something well lit"
        )
    hull = cv2.convexHull(cv2.findNonZero(agreed.astype(np.uint8)))
    x, y, width, height = cv2.boundingRect(hull)
    if min(width, height) < _SMALLEST_SIDE:
        return None
    corners = (cv2.approxPolyDP(hull, width / 500, True)[:, 0] - (x, y)) / (width - 1, height - 1)
    return Layout((x, y, x + width, y + height), tuple(map(tuple, corners.round(3).tolist())))


def shape_of(layout: Layout) -> dict[str, Any]:
    """As a profile's keys. A named shape where one fits, since a person can edit that."""
    shapes: list[tuple[dict[str, Any], Outline]] = [
        ({"shape": "rectangle"}, octagon(0)),
        ({"shape": "circle"}, circle(layout.size[0] / layout.size[1])),
        *(({"shape": "octagon", "corner": n / 200}, octagon(n / 200)) for n in range(4, 80)),
    ]
    true = outline_mask(layout.outline, _SHAPE_SIZE) > 0
    fits = [likeness(outline_mask(outline, _SHAPE_SIZE) > 0, true) for _, outline in shapes]
    if max(fits) < _SIMPLE_ENOUGH:
        return {"shape": "polygon", "outline": layout.outline}
    return shapes[int(np.argmax(fits))][0]


def shared_by(masks: Sequence[Array]) -> Array:
    """What enough of the screens agree on."""
    return np.asarray(np.sum(masks, axis=0, dtype=np.uint8) >= _VOTES * len(masks))


def covered(layout: Layout, size: Size) -> Array:
    """Which pixels of a screen are the picture's."""
    left, top, right, bottom = layout.box
    mask = np.zeros(size[::-1], bool)
    mask[top:bottom, left:right] = outline_mask(layout.outline, layout.size) > 0
    return mask


def likeness(a: Array, b: Array) -> float:
    return float(np.count_nonzero(a & b) / np.count_nonzero(a | b))
