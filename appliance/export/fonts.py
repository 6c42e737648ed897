"""Finds, among the system's fonts, those that can write what our own cannot."""

import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from font_roboto import Roboto
from fontTools.ttLib import TTFont

OURS = {
    style: Path(Roboto).with_stem(f"Roboto-{name}")
    for style, name in (("", "Regular"), ("B", "Bold"))
}
PACKAGES = "fontconfig, fonts-noto-core and fonts-noto-cjk"

Face = tuple[str, int]
"""A file, and which of its fonts."""


def fallbacks(letters: Iterable[str]) -> tuple[list[Face], set[str]]:
    """Returns the faces to add, and the letters that none has."""
    wanted = {letter for letter in letters if letter.isprintable()} - _letters_of(
        (str(OURS[""]), 0)
    )
    faces, lacking = [], set()
    while wanted:
        letter = min(wanted)
        if (face := _face_with(letter)) and letter in _letters_of(face):
            faces.append(face)
            wanted -= _letters_of(face)
        else:
            lacking.add(letter)
            wanted.remove(letter)
    return faces, lacking


@cache
def _letters_of(face: Face) -> frozenset[str]:
    with TTFont(face[0], fontNumber=face[1], lazy=True) as font:
        return frozenset(map(chr, font.getBestCmap() or ()))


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
