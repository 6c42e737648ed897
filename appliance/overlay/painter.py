"""Lays out the overlay. Each part is redrawn only when what it says changes."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from appliance.capture.screen import Picture
from appliance.clinical import stomach_drawing
from appliance.clinical.wording import NOT_A_DEVICE, SHORTEST_EXAM_S, clock, lesion_scope, title
from appliance.exam.completeness import Completeness
from appliance.exam.health import Health
from appliance.exam.observation import Abilities, Presence
from appliance.exam.view import IDLE, Phase, View
from appliance.geometry import Image
from appliance.inference.characterisation import ShownAnswer
from appliance.overlay import canvas as ink
from appliance.overlay import stomach_map
from appliance.overlay.canvas import Canvas, Colour, Rect
from appliance.overlay.characterisation_card import draw_answers
from appliance.overlay.checklist import draw_checklist
from appliance.overlay.picture_area import PictureArea
from appliance.overlay.scene import Scene

_HEADER = Rect(24, 12, 1872, 68)
_TIMER = Rect(1256, 92, 640, 150)
_MAP = Rect(1256, 254, 640, 540)
_MISSING = Rect(1256, 806, 640, 178)
_FOOTER = Rect(24, 996, 1872, 76)

_PAUSES = {
    "suspended": "Lesion marks suspended  ·  The pedal or Space resumes them",
    "light": "Lesion marks paused  ·  Not measured in this light",
}
_PHASES = {
    Phase.READY: ("Ready. The exam starts at insertion", ink.TEXT),
    Phase.STANDING_BY: ("Standing by", ink.MUTED),
    Phase.WITHDRAWN: ("Scope withdrawn. The exam ends in {}", ink.MISSING),
    Phase.WAITING: ("Exam on hold until the anatomy is in view", ink.MISSING),
    Phase.ENDED: ("Exam ended. Ready for the next", ink.TEXT),
}
_STANDING_BY = "Standing by", "No oesophagus or stomach in sight. Nothing is stored"
_RECORD_ONLY = "Record only", "This box gives no guidance today"


@dataclass(frozen=True)
class Setup:
    """What stays the same for a whole run."""

    origin: str
    grades: Mapping[str, str]
    abilities: Abilities
    has_lamp: bool = False
    has_pedal: bool = False
    has_barcode: bool = False
    record_only: bool = False


class Painter:
    def __init__(self, setup: Setup) -> None:
        self._setup, self.canvas = setup, Canvas()
        self.canvas.fill(Rect((0, 0), ink.SIZE), ink.BACKGROUND)
        self.picture_area = PictureArea(self.canvas, setup.abilities.silent)
        self._map = stomach_map.StomachMap()
        self._said: dict[tuple[int, int], tuple[Any, ...]] = {}

    def draw(self, scene: Scene, picture: Picture | Image | None) -> Canvas:
        """An image has been fitted and cleaned for storing. A picture is shown as it came."""
        view, record_only = scene.view, self._setup.record_only
        rest = (
            _RECORD_ONLY
            if record_only
            else _STANDING_BY
            if view.phase is Phase.STANDING_BY
            else None
        )
        self.picture_area.draw(scene, None if rest else picture, rest)
        self._refresh(
            _HEADER, self._header, *_status(scene, record_only), _badges(scene, self._setup)
        )
        self._refresh(_FOOTER, self._footer, scene.health)
        if rest:
            for area in (_TIMER, _MAP, _MISSING):
                self._refresh(area, None)
            return self.canvas
        sites, over = view.completeness, view.phase in (Phase.WITHDRAWN, Phase.ENDED)
        site_to_confirm = (
            view.site_to_confirm.title if view.site_to_confirm and self._setup.has_pedal else None
        )
        in_view = view.region, view.station
        self._refresh(_TIMER, self._timer, int(view.inside_s), sites, view.finding_count)
        self._refresh(_MAP, self._middle, sites, in_view, site_to_confirm, scene.answers_shown)
        self._refresh(_MISSING, draw_checklist, self.canvas, _MISSING, sites, over)
        return self.canvas

    def _refresh(self, area: Rect, draw: Callable[..., None] | None, *content: object) -> None:
        if self._said.get(area.topleft) != content:
            self._said[area.topleft] = content
            self.canvas.fill(area, ink.BACKGROUND)
            self.canvas.surface.set_clip(area)
            if draw:
                draw(*content)
            self.canvas.surface.set_clip(None)

    def _header(
        self, status: str, colour: Colour, prompt: bool, badges: list[tuple[str, Colour]]
    ) -> None:
        canvas, right, middle = self.canvas, _HEADER.right, _HEADER.centery
        for words, shade in badges:
            right = canvas.pill(words, 30, shade, midright=(right, middle)).left - 14
        start = _HEADER.left + 50
        if prompt:
            canvas.card(Rect(_HEADER.topleft, (right - _HEADER.left, _HEADER.height)), colour)
            colour = ink.BACKGROUND
            canvas.text("!", 56, colour, weight="Bold", center=(_HEADER.left + 26, middle))
        else:
            canvas.dot((_HEADER.left + 18, middle), 15, colour)
        canvas.text(status, 46, colour, widest=right - start - 14, midleft=(start, middle))

    def _timer(self, inside_s: int, sites: Completeness, findings: int) -> None:
        canvas = self.canvas
        canvas.card(_TIMER)
        count = f"{sites.seen}/{sites.assessable}"
        figures = [
            (clock(inside_s), f"OF {clock(SHORTEST_EXAM_S)}", ink.TEXT, 150, 260),
            (count, "ASSESSABLE", ink.SEEN if sites.seen else ink.TEXT, 392, 170),
            (str(findings), "FINDINGS", ink.LESION if findings else ink.MUTED, 560, 130),
        ]
        for figure, caption, colour, x, widest in figures:
            centre = _TIMER.left + x
            canvas.text(figure, 96, colour, widest=widest, center=(centre, _TIMER.top + 58))
            canvas.text(caption, 24, ink.MUTED, center=(centre, _TIMER.top + 124))
        bar = Rect(_TIMER.left + 34, _TIMER.bottom - 10, 232, 5)
        canvas.card(bar, ink.LINE, 2)
        bar.width = round(bar.width * min(1, inside_s / SHORTEST_EXAM_S))
        canvas.card(bar, ink.SEEN if inside_s >= SHORTEST_EXAM_S else ink.TEXT, 2)

    def _middle(
        self,
        sites: Completeness,
        in_view: tuple[str | None, str | None],
        site_to_confirm: str | None,
        answers_shown: tuple[ShownAnswer, ...],
    ) -> None:
        """The map, which gives way while a lesion is being looked at."""
        canvas = self.canvas
        canvas.card(_MAP)
        if answers_shown:
            draw_answers(canvas, _MAP, answers_shown)
        else:
            corner = Rect((0, 0), stomach_drawing.SIZE).move_to(center=_MAP.center).topleft
            self._map.draw(canvas, corner, sites, in_view)
        if site_to_confirm:
            right, top = _MAP.right - 20, _MAP.top
            canvas.text("PEDAL CONFIRMS", 20, ink.MUTED, midright=(right, top + 22))
            canvas.text(site_to_confirm, 30, ink.TEXT, widest=280, midright=(right, top + 52))

    def _footer(self, health: Health) -> None:
        canvas, right = self.canvas, _FOOTER.right
        parts = {"Video": health.video, "Analysis": health.analysis, "Record": health.record}
        if self._setup.has_lamp:
            parts["Lamp"] = health.lamp
        if self._setup.has_pedal:
            parts["Pedal"] = health.pedal
        if self._setup.has_barcode:
            parts["Barcode"] = health.barcode
        if health.service:
            parts["Service"] = health.service
        for name, fault in reversed(parts.items()):
            at = right, _FOOTER.centery
            if fault:
                right = canvas.pill(f"! {name}", 26, ink.FAULT, midright=at).left - 18
            else:
                right = canvas.text(name, 28, ink.TEXT, midright=at).left - 18
                canvas.dot((right, _FOOTER.centery), 8, ink.SEEN)
                right -= 28
        room = right - _FOOTER.left
        scope = lesion_scope(self._setup.grades)
        canvas.text(scope, 26, ink.TEXT, weight="Regular", widest=room, topleft=_FOOTER.topleft)
        small_print = f"gastrowatch  ·  No findings does not mean normal. {NOT_A_DEVICE}"
        at = _FOOTER.left, _FOOTER.top + 38
        canvas.text(small_print, 24, ink.MUTED, weight="Regular", widest=room, topleft=at)


def _badges(scene: Scene, setup: Setup) -> list[tuple[str, Colour]]:
    view = scene.view
    badges = [
        (setup.abilities.experimental, "EXPERIMENTAL", ink.MISSING),
        (setup.origin != "live", setup.origin.upper(), ink.NOTE),
        (view.accession, _case_badge(view), ink.TEXT),
        (scene.magnified, "MAGNIFIED", ink.TEXT),
        (view.muted, "MUTED", ink.TEXT),
        (view.exam_type != "diagnostic", title(view.exam_type).upper(), ink.TEXT),
    ]
    return [(words, colour) for holds, words, colour in badges if holds]


def _case_badge(view: View) -> str:
    """A long number shows its end, which is the part that differs."""
    number = view.accession if len(view.accession) <= 18 else f"…{view.accession[-16:]}"
    return f"{'NEXT' if view.phase in IDLE else 'CASE'} {number}"


def _status(scene: Scene, record_only: bool) -> tuple[str, Colour, bool]:
    """The words, their colour, and whether they are a prompt. The footer always flags a fault."""
    view, faults = scene.view, scene.health.faults
    if view.prompt:
        colours = {"fault": ink.FAULT, "lesion": ink.LESION}
        return view.prompt.words, colours.get(view.prompt.kind, ink.MISSING), True
    if faults:
        return faults[0], ink.FAULT, False
    if scene.notice and view.phase in IDLE:
        return scene.notice, ink.MISSING, False
    if record_only:
        return "Recording for audit", ink.MUTED, False
    if view.phase is not Phase.RUNNING:
        words, colour = _PHASES[view.phase]
        return words.format(clock(math.ceil(view.ends_in_s))), colour, False
    if view.pause:
        return _PAUSES[view.pause], ink.MISSING, False
    unclear = not scene.seen.inspectable and scene.seen.presence is not Presence.OUTSIDE
    beyond = "past_pylorus" if view.past_pylorus else ""
    place = "View unclear" if unclear else title(view.region or beyond)
    return "  ·  ".join(filter(None, ["Exam in progress", place])), ink.SEEN, False
