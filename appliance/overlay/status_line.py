"""The overlay's top: one line that says what matters most now, and the badges beside it."""

import math
from dataclasses import dataclass

from appliance.clinical.wording import clock, term
from appliance.exam.health import BARS, NO_SIGNAL
from appliance.exam.view import Phase, View
from appliance.language.phrase import Phrase, joined
from appliance.overlay import canvas as ink
from appliance.overlay.canvas import Canvas, Colour, Rect
from appliance.overlay.scene import Scene
from appliance.overlay.setup import Setup

NO_SCOPE = Phrase("No scope connected")
_DOT = "  ·  "
_PAUSES = {
    "suspended": Phrase("Lesion marks suspended  ·  The pedal or Space resumes them"),
    "light": Phrase("Lesion marks paused  ·  Not measured in this light"),
}
_PHASES = {
    Phase.READY: (Phrase("Ready. The exam starts at insertion"), ink.TEXT),
    Phase.STANDING_BY: (Phrase("Standing by"), ink.MUTED),
    Phase.WAITING: (Phrase("Exam on hold until the anatomy is in view"), ink.MISSING),
    Phase.ENDING: (Phrase("Exam ended. Undo resumes it, until the scope is out"), ink.MISSING),
    Phase.ENDED: (Phrase("Exam ended. Ready for the next"), ink.TEXT),
}
_ORIGINS = {"replay": Phrase("REPLAY"), "simulated": Phrase("SIMULATED")}
_PROMPT_COLOURS = {"fault": ink.FAULT, "lesion": ink.LESION}
_BADGE_SIZES = 28, 22
_LEAST_ROOM = 1150


@dataclass(frozen=True)
class StatusLine:
    words: str
    colour: Colour
    is_prompt: bool = False


def status_line(scene: Scene, record_only: bool) -> StatusLine:
    """The footer always flags a fault, whatever is said here."""
    view, health = scene.view, scene.health
    if view.prompt:
        colour = _PROMPT_COLOURS.get(view.prompt.kind, ink.MISSING)
        return StatusLine(view.prompt.words, colour, True)
    if alarms := health.alarms(view.needs_picture):
        return StatusLine(alarms[0], ink.FAULT)
    if view.phase in (Phase.READY, Phase.ENDED):
        if notice := scene.notice or health.caution:
            return StatusLine(notice, ink.MISSING)
        if health.video in (BARS, NO_SIGNAL):
            return StatusLine(NO_SCOPE if health.video == BARS else NO_SIGNAL, ink.MUTED)
    elif health.caution and (record_only or health.caution == health.video):
        return StatusLine(health.caution, ink.MISSING)
    if record_only and view.phase is not Phase.ENDING:
        return StatusLine(Phrase("Recording for audit"), ink.MUTED)
    if view.phase is Phase.WITHDRAWN:
        left = clock(math.ceil(view.ends_in_s))
        return StatusLine(
            Phrase("Scope withdrawn. The exam ends in {time}", time=left), ink.MISSING
        )
    return _in_exam(view) if view.phase is Phase.RUNNING else StatusLine(*_PHASES[view.phase])


def _in_exam(view: View) -> StatusLine:
    if view.pause in _PAUSES:
        return StatusLine(_PAUSES[view.pause], ink.MISSING)
    if view.remedy:
        return StatusLine(view.remedy, ink.TEXT)
    region = view.region or view.last_region
    place = view.completeness.protocol.region_words(region) if region else None
    place = place or (term("past_pylorus") if view.past_pylorus else None)
    if view.next_step:
        words = joined(filter(None, [place if view.past_pylorus else None, view.next_step]), _DOT)
        return StatusLine(words, ink.TEXT)
    return StatusLine(joined(filter(None, [Phrase("Exam in progress"), place]), _DOT), ink.SEEN)


def badges(scene: Scene, setup: Setup) -> list[tuple[str, Colour]]:
    view = scene.view
    found = [
        (setup.abilities.experimental and Phrase("EXPERIMENTAL"), ink.MISSING),
        (setup.simulated_pack and Phrase("SIMULATED PACK"), ink.FAULT),
        (_ORIGINS.get(setup.origin), ink.NOTE),
        (view.accession and _case_badge(view), ink.TEXT),
        (scene.magnified and Phrase("MAGNIFIED"), ink.TEXT),
        (view.muted and Phrase("MUTED"), ink.TEXT),
        (view.exam_type != "diagnostic" and term(view.exam_type), ink.TEXT),
    ]
    return [(words, colour) for words, colour in found if isinstance(words, str) and words]


def _case_badge(view: View) -> str:
    """A long number shows its end, which is the part that differs."""
    number = view.accession if len(view.accession) <= 18 else f"…{view.accession[-16:]}"
    if view.phase in (Phase.READY, Phase.STANDING_BY):
        return Phrase("NEXT {number}", number=number)
    return Phrase("CASE {number}", number=number)


def draw_status_line(
    canvas: Canvas, area: Rect, line: StatusLine, shown: list[tuple[str, Colour]]
) -> None:
    """Badges that would crowd the words go in two rows."""
    size = _BADGE_SIZES[0]
    crowded = area.width - sum(canvas.pill_area(w, size).width + 12 for w, _ in shown) < _LEAST_ROOM
    rows, size = (
        ([area.top + 16, area.bottom - 17], _BADGE_SIZES[1]) if crowded else ([area.centery], size)
    )
    rights = dict.fromkeys(rows, area.right)
    for words, shade in shown:
        row = max(rights, key=rights.__getitem__)
        rights[row] = canvas.pill(words, size, shade, midright=(rights[row], row)).left - 12
    right, start, colour = min(rights.values()), area.left + 50, line.colour
    if line.is_prompt:
        canvas.card(Rect(area.topleft, (right - area.left, area.height)), colour)
        colour = ink.BACKGROUND
        canvas.text("!", 56, colour, weight="Bold", center=(area.left + 26, area.centery))
    else:
        canvas.dot((area.left + 18, area.centery), 15, colour)
    canvas.text(line.words, 46, colour, widest=right - start - 14, midleft=(start, area.centery))
