"""The card that names what is still to see, in type that can be read at a glance."""

from appliance.exam.completeness import Completeness
from appliance.language.phrase import Phrase
from appliance.overlay import canvas as ink
from appliance.overlay.canvas import Canvas, Rect

_WIDEST = 590
_FITS_A_COLUMN = 18


def draw_checklist(canvas: Canvas, area: Rect, completeness: Completeness, over: bool) -> None:
    left, top = area.left + 26, area.top
    canvas.card(area)
    if not (missing := _missing(completeness)):
        headline, detail = _nothing_missing(completeness)
        colour = ink.SEEN if completeness.complete else ink.TEXT
        canvas.text(headline, 44, colour, widest=_WIDEST, midleft=(left, top + 64))
        canvas.text(detail, 32, ink.MUTED, widest=_WIDEST, midleft=(left, top + 124))
        return
    heading = Phrase("NOT SEEN") if over else Phrase("STILL TO SEE")
    canvas.text(heading, 24, ink.MUTED, midleft=(left, top + 24))
    rows, size, widths = len(missing), 54, [_WIDEST]
    if rows > 2:
        rows, size, widths = (rows + 1) // 2, 40, [250, 322]
        missing.sort(key=lambda name: canvas.width(name, 20) > 115)  # these get the wide column
    size = min(size, 114 // rows)
    for place, name in enumerate(missing):
        column, row = divmod(place, rows)
        at = left + 268 * column, top + 42 + round(size * 1.14 * (row + 0.5))
        canvas.text(name, size, ink.MISSING, weight="Bold", widest=widths[column], midleft=at)


def _missing(completeness: Completeness) -> list[Phrase]:
    """Too many sites to name are counted by region. The map shows which they are."""
    to_see, protocol = completeness.to_see, completeness.protocol
    if len(names := [name for own in to_see.values() for name in own]) <= 2:
        return names
    return [
        own[0]
        if len(own) == 1 and len(own[0]) <= _FITS_A_COLUMN
        else protocol.region_words(region)
        if protocol.whole(region) and len(own) == 1
        else Phrase("{region} ({count})", region=protocol.region_words(region), count=len(own))
        for region, own in to_see.items()
    ]


def _nothing_missing(completeness: Completeness) -> tuple[str, str]:
    if completeness.complete:
        return Phrase("Every site seen"), ""
    if not (unknown := completeness.having("not_assessed")):
        return Phrase("Nothing more is asked for"), Phrase("This type of exam excuses the rest")
    named = unknown[0].words if len(unknown) == 1 else Phrase("{count} sites", count=len(unknown))
    return Phrase("No blind spot is known"), Phrase("Not assessed: {sites}", sites=named)
