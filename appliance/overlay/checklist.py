"""The card that names what is still to see, in type that can be read at a glance."""

from collections import defaultdict

from appliance.clinical.wording import title
from appliance.exam.completeness import Completeness
from appliance.overlay import canvas as ink
from appliance.overlay.canvas import Canvas, Rect

_WIDEST = 590
_FITS_A_COLUMN = 18


def draw_checklist(canvas: Canvas, area: Rect, completeness: Completeness, over: bool) -> None:
    left, top = area.left + 26, area.top
    canvas.card(area)
    if not (missing := _missing(completeness)):
        headline, _, rest = completeness.summary.partition("; ")
        colour = ink.SEEN if completeness.complete else ink.TEXT
        canvas.text(f"Seen {headline}", 44, colour, widest=_WIDEST, midleft=(left, top + 64))
        canvas.text(title(rest), 30, ink.MUTED, widest=_WIDEST, midleft=(left, top + 124))
        return
    canvas.text("NOT SEEN" if over else "STILL TO SEE", 24, ink.MUTED, midleft=(left, top + 24))
    rows, size, widths = len(missing), 54, [_WIDEST]
    if rows > 2:
        rows, size, widths = (rows + 1) // 2, 40, [250, 322]
        missing.sort(key=lambda name: len(name) > 12)  # a long name gets the wide column
    size = min(size, 114 // rows)
    for place, name in enumerate(missing):
        column, row = divmod(place, rows)
        at = left + 268 * column, top + 42 + round(size * 1.14 * (row + 0.5))
        canvas.text(name, size, ink.MISSING, weight="Bold", widest=widths[column], midleft=at)


def _missing(completeness: Completeness) -> list[str]:
    """Too many sites to name are counted by region. The map shows which they are."""
    sites = completeness.having("not_seen")
    if len(sites) <= 2:
        return [site.title for site in sites]
    by_region = defaultdict(list)
    for site in sites:
        by_region[site.region].append(site.title)
    return [
        titles[0]
        if len(titles) == 1 and len(titles[0]) <= _FITS_A_COLUMN
        else f"{title(region)} ({len(titles)})"
        for region, titles in by_region.items()
    ]
