"""Finds, among the system's fonts, those that can write what our own cannot."""

import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from appliance import bundled

PACKAGES = "fontconfig, fonts-noto-core and fonts-noto-cjk"

Face = tuple[str, int]
"""A file, and which of its fonts."""


def fallbacks(letters: Iterable[str]) -> tuple[list[Face], set[str]]:
    """Returns the faces to add, and the letters that none has."""
    wanted = {letter for letter in letters if letter.isprintable()} - our_letters()
    faces, lacking = [], set()
    while wanted:
        letter = min(wanted)
        if (face := _face_with(letter)) and letter in letters_of(face):
            faces.append(face)
            wanted -= letters_of(face)
        else:
            lacking.add(letter)
            wanted.remove(letter)
    return faces, lacking


def code_point(letter: str) -> str:
    """Stands for a letter that no font has."""
    return f"[U+{ord(letter):04X}]"


def our_letters() -> frozenset[str]:
    return letters_of((str(bundled.font("Regular")), 0))


@cache
def letters_of(face: Face) -> frozenset[str]:
    from fontTools.ttLib import TTFont  # slow to load, and plain text never needs it

    with TTFont(face[0], fontNumber=face[1], lazy=True) as font:
        return frozenset(map(chr, font.getBestCmap() or ()))


@cache
def _face_with(letter: str) -> Face | None:
    pattern = f"Noto Sans:charset={ord(letter):x}:outline=true:color=false:variable=false"
    try:
        found = subprocess.run(
            ["fc-match", "-f", "%{index} %{file}", pattern],
            capture_output=True,
            text=True,
            check=True,
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    index, _, file = found.stdout.partition(" ")
    return (file, int(index) & 0xFFFF) if Path(file).suffix in (".ttf", ".otf", ".ttc") else None
