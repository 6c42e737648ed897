"""Finds, among the system's fonts, those that can write what our own cannot."""

import io
import subprocess
import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from fontTools import subset
from fontTools.ttLib import TTFont
from fpdf import FPDF

from appliance import bundled

OURS = {style: bundled.font(name) for style, name in (("", "Regular"), ("B", "Bold"))}
PACKAGES = "fontconfig, fonts-noto-core and fonts-noto-cjk"

_PLAIN = "".join(map(chr, (*range(0x20, 0x7F), *range(0xA0, 0x100))))

Face = tuple[str, int]
"""A file, and which of its fonts."""


def add_ours(page: FPDF, letters: Iterable[str]) -> None:
    """Reading whole fonts is most of a report's time, so plain text gets small ones."""
    plain = {letter for letter in letters if letter.isprintable()} <= set(_PLAIN)
    for style, file in OURS.items():
        if not plain:
            page.add_font("ours", style, file)
            continue
        with tempfile.NamedTemporaryFile(suffix=".ttf", buffering=0) as small:
            small.write(_cut_down(file))
            page.add_font("ours", style, small.name)


@cache
def _cut_down(file: Path) -> bytes:
    options = subset.Options(hinting=False, notdef_outline=True, glyph_names=True)
    options.drop_tables += ["GPOS", "GSUB", "GDEF"]
    subsetter, saved = subset.Subsetter(options), io.BytesIO()
    subsetter.populate(text=_PLAIN)
    with TTFont(file, lazy=True) as font:
        subsetter.subset(font)
        font.save(saved)
    return saved.getvalue()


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
