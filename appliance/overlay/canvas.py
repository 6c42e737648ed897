"""The overlay's colours and type, and the surface that they are drawn on."""

from typing import Literal

import numpy as np
import pygame

from appliance import bundled

Colour = tuple[int, int, int]
Rect = pygame.Rect

SIZE = (1920, 1080)
BLACK: Colour = (0, 0, 0)
BACKGROUND: Colour = (9, 14, 21)
CARD: Colour = (19, 28, 40)
LINE: Colour = (58, 72, 90)
MUTED: Colour = (148, 163, 182)
TEXT: Colour = (238, 243, 249)
SEEN: Colour = (45, 212, 167)
MISSING: Colour = (255, 184, 48)
LESION: Colour = (64, 224, 255)  # the furthest from mucosa
FAULT: Colour = (255, 99, 99)
NOTE: Colour = (190, 165, 255)


class Canvas:
    """One block of memory, seen as an array for pictures and as a surface for text."""

    def __init__(self) -> None:
        pygame.font.init()
        self.pixels = np.zeros((SIZE[1], SIZE[0], 3), np.uint8)
        self.surface = pygame.image.frombuffer(self.pixels.data, SIZE, "BGR")
        self._fonts: dict[tuple[int, str], pygame.Font] = {}

    def fill(self, area: Rect, colour: Colour) -> None:
        self.pixels[area.top, area.left : area.right] = colour[::-1]
        self.pixels[area.top : area.bottom, area.left : area.right] = self.pixels[
            area.top, area.left : area.right
        ].copy()  # whole rows copy many times faster than single colours

    def card(self, area: Rect, colour: Colour = CARD, radius: int = 18) -> None:
        pygame.draw.rect(self.surface, colour, area, border_radius=radius)

    def dot(self, centre: tuple[int, int], radius: int, colour: Colour, width: int = 0) -> None:
        pygame.draw.aacircle(self.surface, colour, centre, radius, width)

    def text(
        self,
        words: str,
        size: int,
        colour: Colour,
        *,
        weight: Literal["Regular", "Medium", "Bold"] = "Medium",
        widest: int = SIZE[0],
        **anchor: tuple[int, int],
    ) -> Rect:
        """Write at an anchor such as `midleft=(x, y)`, in smaller type if it would not fit."""
        while self._font(size, weight).size(words)[0] > widest and size > 12:
            size -= 2
        rendered = self._font(size, weight).render(words, True, colour)
        area: Rect = rendered.get_rect(**anchor)
        self.surface.blit(rendered, area)
        return area

    def pill_area(self, words: str, size: int) -> Rect:
        return Rect(0, 0, self._font(size, "Bold").size(words)[0] + size, round(size * 1.6))

    def pill(self, words: str, size: int, colour: Colour, **anchor: tuple[int, int]) -> Rect:
        """Dark words on a coloured lozenge."""
        area = self.pill_area(words, size).move_to(**anchor).clamp(self.surface.get_rect())
        self.card(area, colour, area.height // 2)
        self.text(words, size, BACKGROUND, weight="Bold", center=area.center)
        return area

    def _font(self, size: int, weight: str) -> pygame.Font:
        if (size, weight) not in self._fonts:
            self._fonts[size, weight] = pygame.Font(bundled.font(weight), size)
        return self._fonts[size, weight]
