"""The overlay's colours and type, and the surface that they are drawn on."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
import pygame

from appliance.geometry import Image, shrink, size_of
from appliance.language.catalogue import Language
from appliance.overlay.typeset import Weight, typeset

Colour = tuple[int, int, int]
Rect = pygame.Rect

SIZE = (1920, 1080)
BLACK: Colour = (0, 0, 0)
BACKGROUND: Colour = (9, 14, 21)
CARD: Colour = (19, 28, 40)
LINE: Colour = (58, 72, 90)
GREY: Colour = (92, 106, 126)
MUTED: Colour = (148, 163, 182)
TEXT: Colour = (238, 243, 249)
SEEN: Colour = (45, 212, 167)
MISSING: Colour = (255, 184, 48)
LESION: Colour = (64, 224, 255)  # the furthest from mucosa
FAULT: Colour = (255, 99, 99)
NOTE: Colour = (190, 165, 255)


class Canvas:
    """One block of memory, seen as an array for pictures and as a surface for text."""

    def __init__(self, language: Language | None = None) -> None:
        self.language = language or Language()
        self.pixels = np.zeros((SIZE[1], SIZE[0], 3), np.uint8)
        self.surface = pygame.image.frombuffer(self.pixels.data, SIZE, "BGR")

    def fill(self, area: Rect, colour: Colour) -> None:
        self.pixels[area.top, area.left : area.right] = colour[::-1]
        self.pixels[area.top : area.bottom, area.left : area.right] = self.pixels[
            area.top, area.left : area.right
        ].copy()  # whole rows copy many times faster than single colours

    def card(self, area: Rect, colour: Colour = CARD, radius: int = 18) -> None:
        pygame.draw.rect(self.surface, colour, area, border_radius=radius)

    def dot(self, centre: tuple[float, float], radius: int, colour: Colour, width: int = 0) -> None:
        pygame.draw.aacircle(self.surface, colour, centre, radius, width)

    def polygon(
        self, points: Sequence[tuple[float, float]], fill: Colour, edge: Colour, width: int = 3
    ) -> None:
        corners = [np.round(np.array(points) * 8).astype(np.int32)]
        cv2.fillPoly(self.pixels, corners, fill[::-1], shift=3)
        cv2.polylines(self.pixels, corners, True, edge[::-1], width, cv2.LINE_AA, shift=3)

    def picture(self, pixels: Image, within: Rect) -> Rect:
        area = Rect((0, 0), size_of(pixels)).fit(within)
        self.pixels[area.top : area.bottom, area.left : area.right] = shrink(pixels, area.size)
        return area

    def text(
        self,
        words: str,
        size: int,
        colour: Colour,
        *,
        weight: Weight = "Medium",
        widest: int = SIZE[0],
        **anchor: tuple[float, float],
    ) -> Rect:
        """Write at an anchor such as `midleft=(x, y)`, in smaller type if it would not fit."""
        rendered = _fitted(self.language.of(words), size, colour, weight, widest)[0]
        area: Rect = rendered.get_rect(**anchor)
        self.surface.blit(rendered, area)
        return area

    def width(self, words: str, size: int, weight: Weight = "Medium") -> int:
        return _fitted(self.language.of(words), size, TEXT, weight, SIZE[0])[0].get_width()

    def pill_area(self, words: str, size: int) -> Rect:
        return Rect(0, 0, self.width(words, size, "Bold") + size, round(size * 1.6))

    def pill(self, words: str, size: int, colour: Colour, **anchor: tuple[int, int]) -> Rect:
        """Dark words on a coloured lozenge."""
        area = self.pill_area(words, size).move_to(**anchor).clamp(self.surface.get_rect())
        self.card(area, colour, area.height // 2)
        self.text(words, size, BACKGROUND, weight="Bold", center=area.center)
        return area


@lru_cache(maxsize=512)
def _fitted(
    words: str, size: int, colour: Colour, weight: Weight, widest: int
) -> tuple[pygame.Surface, int]:
    """The rendered words, and the size that they came to."""
    while (rendered := typeset(words, size, colour, weight)).get_width() > widest and size > 12:
        size = max(12, min(size - 1, size * widest // rendered.get_width()))
    return rendered, size
