"""The card that gives a characterisation: its heat map, its answer and how sure that is."""

from collections.abc import Sequence

from appliance.clinical.wording import character, percent, term
from appliance.exam.mean_answer import UNCERTAIN
from appliance.inference.characterisation import HEAT_SIZE, ShownAnswer
from appliance.language.phrase import Phrase, joined
from appliance.overlay import canvas as ink
from appliance.overlay.canvas import Canvas, Rect

_MOST_LINES = 3


def draw_answers(canvas: Canvas, area: Rect, answers_shown: Sequence[ShownAnswer]) -> None:
    """The first in full, and any others as a line each."""
    said, heat_map = answers_shown[0].said, answers_shown[0].heat_map
    left, room = area.left + 26, area.width - 52
    subject = (
        Phrase("FINDING {number}", number=said.finding) if said.finding else Phrase("THIS VIEW")
    )
    canvas.text(
        joined([subject, term(said.task)], "  ·  "),
        24,
        ink.MUTED,
        widest=room,
        midleft=(left, area.top + 26),
    )
    colour = ink.MISSING if said.answer == UNCERTAIN else ink.TEXT
    canvas.text(
        term(said.answer), 60, colour, weight="Bold", widest=room, midleft=(left, area.top + 76)
    )

    frame = Rect((left, area.top + 120), HEAT_SIZE)
    if heat_map is None:
        canvas.card(frame, ink.BLACK, 0)
        canvas.text(Phrase("Heat map withheld"), 28, ink.MUTED, center=frame.center)
    else:
        canvas.pixels[frame.top : frame.bottom, frame.left : frame.right] = heat_map
    left, room = frame.right + 22, area.right - frame.right - 44
    canvas.text(percent(said.confidence), 72, colour, topleft=(left, frame.top))
    notes = [Phrase(said.likeliest), Phrase("Frames: {count}", count=said.frames)]
    for row, note in enumerate(notes):
        canvas.text(note, 28, ink.MUTED, widest=room, topleft=(left, frame.top + 88 + 36 * row))
    if any(verdict.said.grade == "experimental" for verdict in answers_shown):
        canvas.pill(Phrase("EXPERIMENTAL"), 24, ink.MISSING, bottomleft=(left, frame.bottom))

    for row, other in enumerate(answers_shown[1 : 1 + _MOST_LINES]):
        line = character(vars(other.said))
        at = frame.left, frame.bottom + 4 + 24 * row
        canvas.text(line, 22, ink.TEXT, widest=area.width - 52, topleft=at)
