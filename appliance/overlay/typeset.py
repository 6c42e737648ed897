"""Renders a line in any script: in our own typeface where it can, and else in the system's."""

import threading
from functools import cache
from itertools import groupby
from typing import Literal

import pygame

from appliance import bundled
from appliance.language.fallback_fonts import code_point, fallbacks, letters_of

Weight = Literal["Regular", "Medium", "Bold"]
_ALWAYS_OURS = frozenset("·…")
_TURN = threading.Lock()  # the monitor and the annotated video share the fonts


def typeset(words: str, size: int, colour: tuple[int, int, int], weight: Weight) -> pygame.Surface:
    ours, runs = str(bundled.font(weight)), _runs(words)
    with _TURN:
        own = _font(ours, size, None, False)
        if len(runs) == 1 and not runs[0][0]:
            return own.render(runs[0][1], True, colour)
        fonts = [
            _font(file, size, _script(run), weight == "Bold") if file else own for file, run in runs
        ]
        parts = [font.render(run, True, colour) for font, (_, run) in zip(fonts, runs, strict=True)]
        line = pygame.Surface(
            (sum(p.get_width() for p in parts), own.get_height()), pygame.SRCALPHA
        )
        left = 0
        for font, part in zip(fonts, parts, strict=True):
            at = left, own.get_ascent() - font.get_ascent()
            line.blit(part, at, special_flags=pygame.BLEND_RGBA_MAX)
            left += part.get_width()
        return line


def _runs(words: str) -> list[tuple[str | None, str]]:
    """From the left, each with its font's file, or None for ours."""
    if words.isascii() or all(letter.isascii() or letter in _ALWAYS_OURS for letter in words):
        return [(None, words)]
    faces, lacking = fallbacks(words)
    foreign = {letter for letter in words if fallbacks(letter)[0]}

    def file_for(letter: str) -> str | None:
        return next((f[0] for f in faces if letter in foreign and letter in letters_of(f)), None)

    runs = [
        (file, "".join(code_point(letter) if letter in lacking else letter for letter in run))
        for file, run in groupby(words, file_for)
    ]
    from_the_right = runs[0][0] and _runs_leftwards(_script(runs[0][1]))
    return runs[::-1] if from_the_right else runs


def _script(run: str) -> str:
    from fontTools import unicodedata  # slow to load, and plain text never needs it

    return str(unicodedata.script(run[0]))


def _runs_leftwards(script: str) -> bool:
    from fontTools import unicodedata

    return bool(unicodedata.script_horizontal_direction(script, "LTR") == "RTL")


@cache
def _font(file: str, size: int, script: str | None, thickened: bool) -> pygame.Font:
    pygame.font.init()
    font = pygame.Font(file, size)
    font.bold = thickened
    if script:
        font.set_script(script)
        font.set_direction(
            pygame.DIRECTION_RTL if _runs_leftwards(script) else pygame.DIRECTION_LTR
        )
    return font
