"""Lays out the overlay. Each part is redrawn only when what it says changes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from appliance.exam.events import SiteState
from appliance.exam.exam import Phase
from appliance.exam.observation import Abilities, Presence
from appliance.geometry import Image
from appliance.overlay import canvas as ink
from appliance.overlay import stomach_map
from appliance.overlay.canvas import Canvas, Colour, Rect
from appliance.overlay.scene import Health, Scene, Verdict
from appliance.overlay.stage import Stage
from appliance.overlay.verdicts import draw_verdicts
from appliance.wording import NOT_A_DEVICE, clock, lesion_scope, title

_HEADER = Rect(24, 12, 1872, 68)
_TIMER = Rect(1256, 92, 640, 150)
_MAP = Rect(1256, 254, 640, 540)
_MISSING = Rect(1256, 806, 640, 178)
_FOOTER = Rect(24, 996, 1872, 76)

_PAUSES = {
    "suspended": "Lesion marks suspended  ·  Space resumes them",
    "light": "Lesion marks paused  ·  Not measured in this light",
}


@dataclass(frozen=True)
class Setup:
    """What stays the same for a whole run."""

    origin: str
    grades: Mapping[str, str]
    abilities: Abilities
    has_lamp: bool


class Painter:
    def __init__(self, setup: Setup) -> None:
        self._setup, self.canvas = setup, Canvas()
        self.canvas.fill(Rect((0, 0), ink.SIZE), ink.BACKGROUND)
        self._stage = Stage(self.canvas, setup.abilities.silent)
        self._map = stomach_map.StomachMap()
        self._said: dict[str, tuple[Any, ...]] = {}

    def draw(self, scene: Scene, picture: Image | None) -> Canvas:
        view = scene.view
        self._stage.draw(scene, picture)
        self._refresh(_HEADER, self._header, *_status(scene), scene.magnified)
        self._refresh(_TIMER, self._timer, clock(view.elapsed_s), view.regions, view.finding_count)
        self._refresh(_MAP, self._middle, view.regions, view.region, scene.verdicts)
        self._refresh(_MISSING, self._missing, view.regions, view.phase is Phase.ENDED)
        self._refresh(_FOOTER, self._footer, scene.health)
        return self.canvas

    def _refresh(self, area: Rect, draw: Callable[..., None], *content: object) -> None:
        if self._said.get(draw.__name__) != content:
            self._said[draw.__name__] = content
            self.canvas.fill(area, ink.BACKGROUND)
            self.canvas.surface.set_clip(area)
            draw(*content)
            self.canvas.surface.set_clip(None)

    def _header(self, status: str, colour: Colour, magnified: bool) -> None:
        canvas, right, middle = self.canvas, _HEADER.right, _HEADER.centery
        badges = [("EXPERIMENTAL", ink.MISSING)] if self._setup.abilities.experimental else []
        if self._setup.origin != "live":
            badges.append((self._setup.origin.upper(), ink.NOTE))
        if magnified:
            badges.append(("MAGNIFIED", ink.TEXT))
        for words, shade in badges:
            right = canvas.pill(words, 30, shade, midright=(right, middle)).left - 14
        canvas.dot((_HEADER.left + 18, middle), 15, colour)
        start = _HEADER.left + 50
        canvas.text(status, 46, colour, widest=right - start, midleft=(start, middle))

    def _timer(self, time: str, regions: Mapping[str, SiteState], findings: int) -> None:
        canvas = self.canvas
        canvas.card(_TIMER)
        states = list(regions.values())
        seen, assessable = states.count("seen"), states.count("seen") + states.count("not_seen")
        figures = [
            (time, "TIME INSIDE", ink.TEXT, 150, 260),
            (f"{seen}/{assessable}", "REGIONS", ink.SEEN if seen else ink.TEXT, 392, 170),
            (str(findings), "FINDINGS", ink.LESION if findings else ink.MUTED, 560, 130),
        ]
        for figure, caption, colour, x, widest in figures:
            centre = _TIMER.left + x
            canvas.text(figure, 96, colour, widest=widest, center=(centre, _TIMER.top + 58))
            canvas.text(caption, 24, ink.MUTED, center=(centre, _TIMER.top + 124))

    def _middle(
        self, regions: Mapping[str, SiteState], current: str | None, verdicts: tuple[Verdict, ...]
    ) -> None:
        """The map, which gives way while a lesion is being looked at."""
        canvas = self.canvas
        canvas.card(_MAP)
        if verdicts:
            draw_verdicts(canvas, _MAP, verdicts)
            return
        corner = Rect((0, 0), stomach_map.SIZE).move_to(center=_MAP.center).topleft
        self._map.draw(canvas, corner, regions, current)

    def _missing(self, regions: Mapping[str, SiteState], ended: bool) -> None:
        canvas, left, top = self.canvas, _MISSING.left + 26, _MISSING.top
        canvas.card(_MISSING)
        missing = [title(name) for name, state in regions.items() if state == "not_seen"]
        if missing:
            heading = "NOT SEEN" if ended else "STILL TO SEE"
            canvas.text(heading, 24, ink.MUTED, midleft=(left, top + 24))
            rows, size, widths = len(missing), 54, [590]
            if rows > 2:
                rows, size, widths = (rows + 1) // 2, 40, [250, 322]
                missing.sort(key=lambda name: len(name) > 12)  # a long name gets the wide column
            size = min(size, 114 // rows)
            for place, name in enumerate(missing):
                column, row = divmod(place, rows)
                at = left + 268 * column, top + 42 + round(size * 1.14 * (row + 0.5))
                canvas.text(
                    name, size, ink.MISSING, weight="Bold", widest=widths[column], midleft=at
                )
            return
        any_seen = "seen" in regions.values()
        verdict = "All assessable regions seen" if any_seen else "No region can be assessed"
        canvas.text(verdict, 44, ink.SEEN if any_seen else ink.MUTED, midleft=(left, top + 64))
        unknown = ", ".join(title(n) for n, state in regions.items() if state == "not_assessed")
        canvas.text(
            f"Not assessed: {unknown}", 30, ink.MUTED, widest=590, midleft=(left, top + 124)
        )

    def _footer(self, health: Health) -> None:
        canvas, right = self.canvas, _FOOTER.right
        parts = {"Video": health.video, "Analysis": health.analysis, "Record": health.record}
        if self._setup.has_lamp:
            parts["Lamp"] = health.lamp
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


def _status(scene: Scene) -> tuple[str, Colour]:
    view = scene.view
    if faults := scene.health.faults:
        return faults[0], ink.FAULT
    if view.phase is Phase.READY:
        return "Ready. The exam starts at insertion", ink.TEXT
    if view.phase is Phase.ENDED:
        return "Exam ended. Ready for the next", ink.TEXT
    if view.phase is Phase.WITHDRAWN:
        return "Scope withdrawn. The exam is about to end", ink.MISSING
    if view.pause:
        return _PAUSES[view.pause], ink.MISSING
    if view.region:
        return f"Exam in progress  ·  {title(view.region)}", ink.SEEN
    unclear = not scene.seen.clear and scene.seen.presence is not Presence.OUTSIDE
    return f"Exam in progress{'  ·  View unclear' if unclear else ''}", ink.SEEN
