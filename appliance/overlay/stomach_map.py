"""A drawing of the upper GI tract whose regions light up. State shows in fill, not colour alone."""

from functools import cache

import cv2
import numpy as np
import pygame

from appliance.anatomy import REGIONS
from appliance.exam.completeness import Completeness
from appliance.exam.events import SiteState
from appliance.geometry import Array, Image
from appliance.overlay import canvas as ink
from appliance.overlay.canvas import Canvas, Colour
from appliance.wording import title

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
_LABELS = {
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
DISC_PITCH = 33
_INKS = {
    "seen": ink.SEEN,
    "not_seen": ink.MISSING,
    "not_assessed": ink.MUTED,
    "not_applicable": ink.LINE,
}
_BESIDE = ("pharynx", "oesophagus", "duodenum")  # too narrow to hold their names


class StomachMap:
    def __init__(self) -> None:
        # Made now, so that lighting a region costs no frame.
        self._sprites = {
            (region, state, current): (_sprite(depth, state, current), corner)
            for region, (depth, corner) in _depths().items()
            for state in _INKS
            for current in (False, True)
        }
        square = cv2.distanceTransform(np.pad(np.ones((26, 26), np.uint8), 1), cv2.DIST_L2, 3)
        self._key = {state: _sprite(square, state, False) for state in list(_INKS)[:3]}

    def draw(
        self,
        canvas: Canvas,
        corner: tuple[int, int],
        completeness: Completeness,
        in_view: tuple[str | None, str | None],
    ) -> None:
        """`in_view` is the region and the station."""
        left, top = corner
        within = {r: [s for s in completeness.protocol.sites if s.region == r] for r in REGIONS}
        looks = {r: _look([completeness.sites[s.name] for s in within[r]]) for r in REGIONS}
        for region, look in looks.items():
            sprite, (x, y) = self._sprites[region, look, region == in_view[0]]
            canvas.surface.blit(sprite, (left + x, top + y))
        for region, sites in within.items():
            colour = _INKS[looks[region]]
            if looks[region] == "seen" and region not in _BESIDE:
                colour = ink.BACKGROUND
            name = "Retro" if region == "body-retroflexed" else title(region)
            name += "*" * any(site.name in completeness.confirmed for site in sites)
            x, y = _LABELS[region]
            canvas.text(name, 29, colour, weight="Bold", center=(left + x, top + y))
            for site, (x, y) in zip(sites, discs(region, len(sites)), strict=False):
                look, current = completeness.sites[site.name], in_view[1] in site.shown_by
                _disc(canvas, (left + x, top + y), site.name[:2], look, current)
        if completeness.confirmed:
            at = left + 14, top + 262
            canvas.text("*   Confirmed by pedal", 22, ink.MUTED, weight="Regular", midleft=at)
        for row, (meaning, swatch) in enumerate(self._key.items()):
            x, y = left + 8, top + 166 + 32 * row
            canvas.surface.blit(swatch, (x, y - 14))
            words = title(meaning.replace("_", " "))
            canvas.text(words, 22, ink.MUTED, weight="Regular", midleft=(x + 36, y))


def discs(region: str, count: int) -> list[tuple[int, int]]:
    """The centres of a region's sites, in rows of four. A lone site is the region itself."""
    (x, y, way), centres = _DISCS[region], []
    for number in range(count if count > 1 else 0):
        row, place = divmod(number, 4)
        along, aside = round((place - (min(count, 4) - 1) / 2) * DISC_PITCH), row * DISC_PITCH
        centres.append((x + along, y + aside) if way == "across" else (x + aside, y + along))
    return centres


def _look(states: list[SiteState]) -> SiteState:
    """A region is filled only when every site in it is seen."""
    order: tuple[SiteState, ...] = ("not_seen", "not_assessed", "not_applicable", "seen")
    return next((state for state in order if state in states), "not_applicable")


def _disc(canvas: Canvas, centre: tuple[int, int], name: str, look: str, current: bool) -> None:
    canvas.dot(centre, 17, ink.TEXT if current else ink.BACKGROUND)
    canvas.dot(centre, 14, ink.SEEN if look == "seen" else ink.CARD)
    if look == "not_seen":
        canvas.dot(centre, 15, ink.MISSING, width=2)
    colour = ink.BACKGROUND if look == "seen" else _INKS[look]
    canvas.text(name, 17, colour, weight="Bold", widest=26, center=centre)


@cache
def _depths() -> dict[str, tuple[Array, tuple[int, int]]]:
    """For each region, how far each pixel lies within it, cropped, with the crop's corner."""
    organ = _filled(_rounded(np.array(_OUTLINE, float)))
    owner = np.zeros_like(organ)
    for number, cut in enumerate(_CUTS.values(), 1):
        owner[(_filled(np.array(cut, float)) & organ) > 0] = number
    depths = {}
    for number, region in enumerate(_CUTS, 1):
        shape = (owner == number).astype(np.uint8)
        x, y, width, height = cv2.boundingRect(shape)
        padded = np.pad(shape[y : y + height, x : x + width], _FINE)
        depth = cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) / _FINE
        small = cv2.resize(depth, None, fx=1 / _FINE, fy=1 / _FINE, interpolation=cv2.INTER_AREA)
        depths[region] = small, (x // _FINE, y // _FINE)
    return depths


def _sprite(depth: Array, state: str, current: bool) -> pygame.Surface:
    height, width = depth.shape

    def plain(colour: Colour) -> Image:
        return cv2.merge([np.full(depth.shape, level, np.uint8) for level in colour])

    fill, edge = plain(ink.CARD), ink.LINE
    if state == "seen":
        fill, edge = plain(ink.SEEN), ink.SEEN
    elif state == "not_seen":
        fill, edge = plain((44, 39, 33)), ink.MISSING
    elif state == "not_assessed":
        fill[np.add.outer(np.arange(height), np.arange(width)) % 12 < 3] = ink.LINE
    within = (depth - (10 if current else 5.5)).clip(0, 1)
    colours = cv2.blendLinear(fill, plain(ink.TEXT if current else edge), within, 1 - within)
    opacity = ((depth - 2).clip(0, 1) * 255).astype(np.uint8)
    pixels = np.dstack([colours, opacity]).tobytes()
    return pygame.image.frombytes(pixels, (width, height), "RGBA")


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
