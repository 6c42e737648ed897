"""Our own typeface, in a PDF."""

import io
import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from fontTools import subset
from fontTools.ttLib import TTFont
from fpdf import FPDF

from appliance import bundled

OURS = {style: bundled.font(name) for style, name in (("", "Regular"), ("B", "Bold"))}

_PLAIN = "".join(map(chr, (*range(0x20, 0x7F), *range(0xA0, 0x100))))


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
