"""The card with the exam's times and its count of sites."""

from appliance.clinical.wording import clock
from appliance.exam.completeness import Completeness
from appliance.language.phrase import Phrase
from appliance.overlay import canvas as ink
from appliance.overlay.canvas import Canvas, Rect


def draw_figures(
    canvas: Canvas, area: Rect, times_s: tuple[int, int, int], target_s: float, sites: Completeness
) -> None:
    """The times are inside, in the stomach and on the oesophageal withdrawal."""
    canvas.card(area)
    inside_s, left, top, below = times_s[0], area.left, area.top, area.top + 108
    canvas.text(clock(inside_s), 92, ink.TEXT, widest=226, center=(left + 128, top + 48))
    caption = Phrase("OF {target}", target=clock(target_s))
    canvas.text(caption, 24, ink.MUTED, widest=226, center=(left + 128, below))
    bar = Rect(left + 20, area.bottom - 8, 216, 5)
    canvas.card(bar, ink.LINE, 2)
    bar.width = round(bar.width * min(1, inside_s / target_s))
    canvas.card(bar, ink.SEEN if inside_s >= target_s else ink.TEXT, 2)

    count = Phrase("{seen} of {total}", seen=sites.seen, total=len(sites.sites))
    colour = ink.SEEN if sites.complete else ink.TEXT
    canvas.text(count, 68, colour, widest=214, center=(left + 372, top + 52))
    canvas.text(_set_apart(sites), 24, ink.MUTED, widest=230, center=(left + 372, below))

    for row, words in enumerate((Phrase("STOMACH"), Phrase("WITHDRAWAL"))):
        x, y, seconds = left + 566, top + 62 * row, times_s[1 + row]
        canvas.text(clock(seconds), 38, ink.TEXT if seconds else ink.GREY, center=(x, y + 24))
        canvas.text(words, 20, ink.MUTED, widest=138, center=(x, y + 52))


def _set_apart(sites: Completeness) -> Phrase:
    if count := len(sites.having("not_assessed")):
        return Phrase("{count} NOT ASSESSED", count=count)
    if count := len(sites.having("not_applicable")):
        return Phrase("{count} NOT NEEDED", count=count)
    return Phrase("SITES SEEN")
