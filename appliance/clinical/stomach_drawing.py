"""The upper GI tract as seen from the front: its regions' outlines, and where its places lie."""

from functools import cache

import cv2
import numpy as np

from appliance.clinical.places import WALLS, Landmark, Level, Place, Wall
from appliance.geometry import Array, Image

Point = tuple[float, float]
Outline = tuple[Point, ...]

SIZE = (600, 564)
DOT_RADIUS = 16
_FINE = 3  # drawn larger, for smooth edges
_GAP = 2  # between two regions

# The organ's outline, and the cuts that divide it. Later cuts win.
_OUTLINE = [
    (248, 2), (248, 2), (300, 2), (300, 2), (300, 96), (306, 146), (326, 166), (346, 132),
    (380, 76), (455, 54), (534, 86), (578, 176), (584, 290), (550, 404), (468, 484), (350, 514),
    (235, 504), (160, 456), (128, 408), (104, 398), (84, 420), (86, 506), (86, 506), (26, 506),
    (26, 506), (22, 410), (44, 346), (100, 326), (146, 356), (184, 352), (244, 378), (300, 372),
    (326, 320), (314, 254), (274, 206), (250, 146),
]  # fmt: skip
_CUTS = {
    "body": [(0, 0), (600, 0), (600, 520), (0, 520)],
    "fundus": [(332, 0), (600, 0), (600, 186), (392, 188), (380, 246), (290, 246), (270, 206)],
    "antrum": [(0, 330), (272, 330), (284, 440), (330, 470), (350, 520), (0, 520)],
    "incisura": [
        (270, 300), (322, 330), (380, 364), (398, 420), (374, 466), (330, 472), (280, 444),
        (268, 376),
    ],
    "duodenum": [(0, 300), (152, 300), (112, 412), (110, 520), (0, 520)],
    "oesophagus": [(200, 0), (332, 0), (332, 160), (280, 218), (200, 218)],
    "pharynx": [(200, 0), (326, 0), (326, 38), (200, 38)],
}  # fmt: skip
LANDMARK_CENTRES: dict[Landmark | Place, Point] = {
    "hypopharynx": (274, 20), "upper-oesophagus": (274, 60), "middle-oesophagus": (275, 98),
    "lower-oesophagus": (278, 136), "junction": (296, 180), "cardia": (336, 196),
    "fornix": (458, 78), "pylorus": (150, 390), "bulb": (92, 366), "second-duodenum": (55, 468),
}  # fmt: skip
# Each level's centre, and the way from it to the lesser curve in degrees, clockwise from the right.
_RINGS: dict[Level | Place, tuple[Point, float]] = {
    "upper-third": ((458, 140), 180),
    "middle-third": ((458, 262), 180),
    "lower-third": ((458, 382), 195),
    "incisura": ((335, 416), 240),
    "antrum": ((222, 434), 270),
}
_FORWARD_RADII, _RETROFLEXED_RADII = (10, 45), (48, 73)

# A scope that has turned back on itself, which stands for the body seen in retroflexion.
RETROFLEXED_SCOPE: Outline = (
    (414, 206), (442, 206),
    *((400 + 42 * np.cos(a), 312 + 42 * np.sin(a)) for a in np.linspace(0, np.pi, 16)),
    (358, 292), (344, 292), (372, 256), (400, 292), (386, 292),
    *((400 + 14 * np.cos(a), 312 + 14 * np.sin(a)) for a in np.linspace(np.pi, 0, 8)),
)  # fmt: skip


def dot(centre: Point) -> Outline:
    return _arc(centre, DOT_RADIUS, 0, 345)


def wall_segment(level: Place, wall: Wall, retroflexed: bool) -> tuple[Outline, Point]:
    """A quarter of a level's ring, and its middle. The retroflexed view lies around the forward."""
    centre, lesser = _RINGS[level]
    (inner, outer), way = (
        _RETROFLEXED_RADII if retroflexed else _FORWARD_RADII,
        lesser + 90 * WALLS.index(wall),
    )
    rims = list[Point]()
    for radius, turn in ((outer, 1), (inner, -1)):
        half = turn * (45 - np.degrees(_GAP / radius))
        rims += _arc(centre, radius, way - half, way + half)
    return tuple(rims), _arc(centre, max(30, (inner + outer) / 2), way, way)[0]


@cache
def outlines() -> dict[str, Outline]:
    organ = _filled(_rounded(np.array(_OUTLINE, float)))
    owner = np.zeros_like(organ)
    for number, cut in enumerate(_CUTS.values(), 1):
        owner[(_filled(np.array(cut, float)) & organ) > 0] = number
    found, gap = {}, np.ones((2 * _GAP * _FINE + 1,) * 2, np.uint8)
    for number, region in enumerate(_CUTS, 1):
        shape = cv2.erode((owner == number).view(np.uint8), gap)
        edges = cv2.findContours(shape, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        corners = cv2.approxPolyDP(max(edges, key=len), 1.5, True)[:, 0] / _FINE
        found[region] = tuple((x, y) for x, y in corners.round(1).tolist())
    return found


def _arc(centre: Point, radius: float, start: float, end: float) -> Outline:
    angles = np.radians(np.linspace(start, end, 1 + round(abs(end - start) / 15)))
    points = centre + radius * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return tuple((x, y) for x, y in points.round(1).tolist())


def _rounded(points: Array) -> Array:
    """Chaikin's corner cutting."""
    for _ in range(3):
        following = np.roll(points, -1, axis=0)
        points = (
            np.stack([3 * points + following, points + 3 * following], axis=1).reshape(-1, 2) / 4
        )
    return points


def _filled(points: Array) -> Image:
    mask = np.zeros((SIZE[1] * _FINE, SIZE[0] * _FINE), np.uint8)
    return cv2.fillPoly(mask, [np.round(points * _FINE).astype(np.int32)], (1,))
