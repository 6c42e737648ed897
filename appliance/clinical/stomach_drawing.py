"""A drawing of the upper GI tract and its regions, for the monitor, the report and the console."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from appliance.clinical.protocol import SiteState
from appliance.clinical.wording import title
from appliance.geometry import Array, Image

SIZE = (600, 520)
_FINE = 2  # drawn larger, then shrunk, for smooth edges

# The organ's outline, as seen from the front, and the cuts that divide it. Later cuts win.
_OUTLINE = [
    (246, 2), (246, 2), (300, 2), (300, 2), (300, 90), (306, 140), (326, 160), (346, 132),
    (385, 88), (455, 70), (530, 100), (574, 180), (580, 290), (545, 400), (465, 482), (350, 516),
    (235, 504), (160, 456), (128, 408), (104, 398), (84, 420), (86, 512), (86, 512), (26, 512),
    (26, 512), (22, 410), (44, 346), (100, 326), (146, 356), (184, 352), (244, 378), (300, 372),
    (326, 320), (316, 250), (274, 200), (248, 140),
]  # fmt: skip
_CUTS = {
    "body": [(0, 0), (600, 0), (600, 520), (0, 520)],
    "body-retroflexed": [(280, 200), (440, 200), (452, 280), (436, 356), (280, 322)],
    "fundus": [(326, 0), (600, 0), (600, 214), (440, 218), (290, 236), (270, 200), (326, 160)],
    "antrum": [(0, 330), (276, 330), (296, 426), (340, 440), (372, 520), (0, 520)],
    "incisura": [
        (270, 300),
        (322, 330),
        (436, 356),
        (416, 416),
        (340, 444),
        (294, 426),
        (272, 376),
    ],
    "duodenum": [(0, 300), (168, 300), (120, 412), (110, 520), (0, 520)],
    "oesophagus": [(200, 0), (326, 0), (326, 162), (280, 212), (200, 212)],
    "pharynx": [(200, 0), (326, 0), (326, 40), (200, 40)],
}
LABELS = {
    "pharynx": (178, 22), "oesophagus": (156, 112), "fundus": (452, 124), "body": (500, 334),
    "body-retroflexed": (380, 250), "incisura": (368, 373), "antrum": (212, 408),
    "duodenum": (92, 300),
}  # fmt: skip
# Where a region's own sites go: the middle of their first four, and the way that those run.
_DISCS = {
    "pharynx": (394, 20, "across"),
    "oesophagus": (274, 122, "down"),
    "fundus": (456, 160, "across"),
    "body": (510, 254, "across"),
    "body-retroflexed": (374, 284, "across"),
    "incisura": (372, 404, "across"),
    "antrum": (240, 444, "across"),
    "duodenum": (54, 440, "down"),
}
_DISC_PITCH = 33
BESIDE = ("pharynx", "oesophagus", "duodenum")  # too narrow to hold their names


def discs(region: str, count: int) -> list[tuple[int, int]]:
    """The centres of a region's sites, in rows of four. A lone site is the region itself."""
    (x, y, way), centres = _DISCS[region], []
    for number in range(count if count > 1 else 0):
        row, place = divmod(number, 4)
        along, aside = round((place - (min(count, 4) - 1) / 2) * _DISC_PITCH), row * _DISC_PITCH
        centres.append((x + along, y + aside) if way == "across" else (x + aside, y + along))
    return centres


def look_of(states: Sequence[SiteState]) -> SiteState:
    """A region is filled only when every site in it is seen."""
    order: tuple[SiteState, ...] = ("not_seen", "not_assessed", "not_applicable", "seen")
    return next((state for state in order if state in states), "not_applicable")


def label(region: str) -> str:
    return "Retro" if region == "body-retroflexed" else title(region)


@cache
def outlines() -> dict[str, list[tuple[int, int]]]:
    found = {}
    for region, (depth, corner) in depths().items():
        edges = cv2.findContours(
            (depth > 2).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )[0]
        corners = cv2.approxPolyDP(max(edges, key=len), 0.9, True)[:, 0] + corner
        found[region] = [(x, y) for x, y in corners.tolist()]
    return found


@cache
def depths() -> dict[str, tuple[Array, tuple[int, int]]]:
    """For each region, how far each pixel lies within it, cropped, with the crop's corner."""
    organ = _filled(_rounded(np.array(_OUTLINE, float)))
    owner = np.zeros_like(organ)
    for number, cut in enumerate(_CUTS.values(), 1):
        owner[(_filled(np.array(cut, float)) & organ) > 0] = number
    found = {}
    for number, region in enumerate(_CUTS, 1):
        shape = (owner == number).astype(np.uint8)
        x, y, width, height = cv2.boundingRect(shape)
        padded = np.pad(shape[y : y + height, x : x + width], _FINE)
        depth = cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) / _FINE
        small = cv2.resize(depth, None, fx=1 / _FINE, fy=1 / _FINE, interpolation=cv2.INTER_AREA)
        found[region] = small, (x // _FINE, y // _FINE)
    return found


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
