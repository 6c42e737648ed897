"""Lays out the overlay. Each part is redrawn only when what it says changes."""

from collections.abc import Callable
from typing import Any

from appliance.capture.screen import Picture
from appliance.clinical import stomach_drawing
from appliance.clinical.protocol import Protocol, Site
from appliance.clinical.site_map import site_map
from appliance.clinical.wording import NOT_A_DEVICE, NOT_NORMAL, lesion_scope
from appliance.errors import UserError
from appliance.exam.completeness import Completeness
from appliance.exam.findings import Pin
from appliance.exam.health import Health
from appliance.exam.view import Phase
from appliance.geometry import Image
from appliance.inference.characterisation import ShownAnswer
from appliance.language.fallback_fonts import PACKAGES, fallbacks
from appliance.language.phrase import Phrase, joined
from appliance.media.gallery import Thumbnail
from appliance.overlay import canvas as ink
from appliance.overlay.canvas import Canvas, Rect
from appliance.overlay.characterisation_card import draw_answers
from appliance.overlay.checklist import draw_checklist
from appliance.overlay.figures_card import draw_figures
from appliance.overlay.findings_column import draw_findings
from appliance.overlay.picture_area import PictureArea
from appliance.overlay.scene import Scene
from appliance.overlay.setup import Setup
from appliance.overlay.status_line import badges, draw_status_line, status_line
from appliance.overlay.stomach_map import draw_map

_HEADER = Rect(24, 10, 1872, 72)
_FINDINGS = Rect(1104, 92, 140, 892)
_FIGURES = Rect(1256, 92, 640, 132)
_MAP = Rect(1256, 230, 640, 574)
_MISSING = Rect(1256, 810, 640, 174)
_FOOTER = Rect(24, 996, 1872, 76)

_STANDING_BY = (
    Phrase("Standing by"),
    Phrase("No oesophagus or stomach in sight. Nothing is stored"),
)
_RECORD_ONLY = Phrase("Record only"), Phrase("This box gives no guidance today")
_OVER = Phase.WITHDRAWN, Phase.ENDING, Phase.ENDED


class Painter:
    def __init__(self, setup: Setup) -> None:
        self._setup, self.canvas = setup, Canvas(setup.language)
        self.canvas.fill(Rect((0, 0), ink.SIZE), ink.BACKGROUND)
        self.picture_area = PictureArea(self.canvas, setup.abilities.silent)
        self._said: dict[tuple[int, int], tuple[Any, ...]] = {}

    def prepare_for(self, protocol: Protocol) -> None:
        """Does the slow work before the first frame, and refuses words that no font can write."""
        site_map(protocol)
        letters = self._setup.language.letters.union(*(site.title for site in protocol.sites))
        if not "".join(letters).isascii() and (lacking := fallbacks(letters)[1]):
            raise UserError(f"no font can write {min(lacking)} on the monitor; install {PACKAGES}")

    def draw(self, scene: Scene, picture: Picture | Image | None) -> Canvas:
        """An image has been fitted and cleaned for storing. A picture is shown as it came."""
        view, setup, canvas = scene.view, self._setup, self.canvas
        standing_by = _STANDING_BY if view.phase is Phase.STANDING_BY else None
        rest = _RECORD_ONLY if setup.record_only else standing_by
        self.picture_area.draw(scene, None if rest else picture, rest)
        line = status_line(scene, setup.record_only)
        self._refresh(_HEADER, draw_status_line, canvas, _HEADER, line, badges(scene, setup))
        self._refresh(_FOOTER, self._footer, scene.health, view.needs_picture)
        if rest:
            for area in (_FINDINGS, _FIGURES, _MAP, _MISSING):
                self._refresh(area, None)
            return canvas
        sites, pins, photos = view.completeness, view.pins, scene.thumbnails
        times_s = int(view.inside_s), int(view.stomach_s), int(view.withdrawal_s)
        self._refresh(_FIGURES, draw_figures, canvas, _FIGURES, times_s, setup.target_s, sites)
        own = tuple(photo for photo in photos if photo.shot.occasion != "automatic")
        offer, in_view = (
            view.site_to_confirm if setup.has_pedal else None,
            (view.region, view.station),
        )
        self._refresh(_MAP, self._middle, sites, in_view, pins, own, offer, scene.answers_shown)
        self._refresh(_MISSING, draw_checklist, canvas, _MISSING, sites, view.phase in _OVER)
        found = tuple(photo for photo in photos if photo.shot.finding)
        biopsies = view.jars, view.sydney if setup.sydney else None
        self._refresh(_FINDINGS, draw_findings, canvas, _FINDINGS, pins, found, *biopsies)
        return canvas

    def _refresh(self, area: Rect, draw: Callable[..., None] | None, *content: object) -> None:
        if self._said.get(area.topleft) != content:
            self._said[area.topleft] = content
            self.canvas.fill(area, ink.BACKGROUND)
            self.canvas.surface.set_clip(area)
            if draw:
                draw(*content)
            self.canvas.surface.set_clip(None)

    def _middle(
        self,
        sites: Completeness,
        in_view: tuple[str | None, str | None],
        pins: tuple[Pin, ...],
        own: tuple[Thumbnail, ...],
        offer: Site | None,
        answers_shown: tuple[ShownAnswer, ...],
    ) -> None:
        """The map, which gives way while a lesion is being looked at."""
        canvas = self.canvas
        canvas.card(_MAP)
        if answers_shown:
            draw_answers(canvas, _MAP, answers_shown)
            return
        photographed = [
            site.name
            for site in sites.protocol.sites
            if any(site.is_in_photo(t.shot.site, t.shot.station, t.shot.region) for t in own)
        ]
        corner = Rect((0, 0), stomach_drawing.SIZE).move_to(center=_MAP.center).topleft
        draw_map(canvas, corner, sites, in_view, pins, photographed)
        if offer:
            right, top = _MAP.right - 16, _MAP.top
            caption = Phrase("PEDAL CONFIRMS")
            canvas.text(caption, 20, ink.MUTED, widest=290, midright=(right, top + 16))
            canvas.text(offer.words, 28, ink.TEXT, widest=290, midright=(right, top + 42))

    def _footer(self, health: Health, needs_picture: bool) -> None:
        canvas, right, setup = self.canvas, _FOOTER.right, self._setup
        parts = [
            (Phrase("Video"), health.video, True),
            (Phrase("Analysis"), health.analysis, True),
            (Phrase("Record"), health.record, True),
            (Phrase("Lamp"), health.lamp, setup.has_lamp),
            (Phrase("Pedal"), health.pedal, setup.has_pedal),
            (Phrase("Barcode"), health.barcode, setup.has_barcode),
            (Phrase("Service"), health.service, bool(health.service)),
        ]
        for name, fault in reversed([(name, fault) for name, fault, has in parts if has]):
            at = right, _FOOTER.top + 18
            if fault:
                colour = ink.FAULT if fault in health.alarms(needs_picture) else ink.MISSING
                right = canvas.pill(joined(["!", name], " "), 23, colour, midright=at).left - 14
            else:
                right = canvas.text(name, 26, ink.TEXT, midright=at).left - 16
                canvas.dot((right, at[1]), 7, ink.SEEN)
                right -= 22
        scope, room = lesion_scope(setup.grades), right - _FOOTER.left
        canvas.text(scope, 26, ink.TEXT, weight="Regular", widest=room, topleft=_FOOTER.topleft)
        small_print = joined(["gastrowatch  · ", NOT_NORMAL, NOT_A_DEVICE], " ")
        at = _FOOTER.left, _FOOTER.top + 42
        canvas.text(small_print, 24, ink.MUTED, weight="Regular", topleft=at)
