"""The monitor's map, whose regions light up. State shows in fill, not colour alone."""

import cv2
import numpy as np
import pygame

from appliance.clinical.anatomy import REGIONS
from appliance.clinical.stomach_drawing import BESIDE, LABELS, depths, discs, label, look_of
from appliance.clinical.wording import title
from appliance.exam.completeness import Completeness
from appliance.geometry import Array, Image
from appliance.overlay import canvas as ink
from appliance.overlay.canvas import Canvas, Colour

_INKS = {
    "seen": ink.SEEN,
    "not_seen": ink.MISSING,
    "not_assessed": ink.MUTED,
    "not_applicable": ink.LINE,
}


class StomachMap:
    def __init__(self) -> None:
        self._sprites: dict[tuple[str, str, bool], pygame.Surface] = {}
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
        looks = {r: look_of([completeness.sites[s.name] for s in within[r]]) for r in REGIONS}
        for region, look in looks.items():
            (depth, (x, y)), key = depths()[region], (region, look, region == in_view[0])
            if key not in self._sprites:
                self._sprites[key] = _sprite(depth, *key[1:])
            canvas.surface.blit(self._sprites[key], (left + x, top + y))
        for region, sites in within.items():
            colour = _INKS[looks[region]]
            if looks[region] == "seen" and region not in BESIDE:
                colour = ink.BACKGROUND
            name = label(region)
            name += "*" * any(site.name in completeness.confirmed for site in sites)
            x, y = LABELS[region]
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


def _disc(canvas: Canvas, centre: tuple[int, int], name: str, look: str, current: bool) -> None:
    canvas.dot(centre, 17, ink.TEXT if current else ink.BACKGROUND)
    canvas.dot(centre, 14, ink.SEEN if look == "seen" else ink.CARD)
    if look == "not_seen":
        canvas.dot(centre, 15, ink.MISSING, width=2)
    colour = ink.BACKGROUND if look == "seen" else _INKS[look]
    canvas.text(name, 17, colour, weight="Bold", widest=26, center=centre)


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
