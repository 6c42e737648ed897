"""The overlay's left side: the picture and its marks, or why there is no picture."""

import math
from typing import Any

import cv2
import numpy as np

from appliance.capture.screen import Picture
from appliance.clinical.wording import term
from appliance.exam.findings import Mark
from appliance.exam.health import BARS, NO_SIGNAL
from appliance.exam.observation import Presence, Signal
from appliance.exam.replies import Reply
from appliance.exam.view import IDLE, Phase
from appliance.geometry import Image, Size, place, size_of
from appliance.language.phrase import Phrase, joined
from appliance.overlay import canvas as ink
from appliance.overlay import reply_card
from appliance.overlay.between_exams import draw_next_case, draw_summary
from appliance.overlay.canvas import Canvas, Rect
from appliance.overlay.scene import Scene
from appliance.overlay.status_line import NO_SCOPE

AREA = Rect(24, 92, 1068, 892)
_MARK_GAP = 14  # between a lesion and its mark, which must not cover it

_Page = tuple[Any, ...]
"""A function that draws it, then what it says."""

_NO_PICTURE = {
    Signal.NONE: (NO_SIGNAL, Phrase("Check the video cable and the processor")),
    Signal.BARS: (BARS, Phrase("The processor is sending no picture")),
    Signal.LOOPED: (
        Phrase("The video is repeating"),
        Phrase("Check the capture card and the processor"),
    ),
}


def fitted(size: Size) -> Size:
    scale = min(AREA.width / size[0], AREA.height / size[1])
    return round(size[0] * scale), round(size[1] * scale)


class PictureArea:
    def __init__(self, canvas: Canvas, silent: frozenset[str]) -> None:
        self._canvas, self._silent = canvas, silent
        self._showing: object = None
        self._prepared: Picture | None = None
        self._replied: tuple[Reply | None, Image | None] = None, None
        self._card: tuple[object, Image] | None = None

    def prepare(self, picture: Picture) -> None:
        """Put the next picture in place, so that only its marks are left to `draw`."""
        size = fitted(picture.layout.size)
        if isinstance(self._showing, tuple) and self._showing[0] == size:
            picture.layout.cut(picture.frame.screen, size, into=self._pixels(_centred(size)))
            self._prepared = picture

    def draw(
        self, scene: Scene, picture: Picture | Image | None, rest: tuple[str, str] | None
    ) -> None:
        """`rest` says why the box shows nothing, if that is on purpose."""
        view, page = scene.view, _page(scene, picture is not None, rest)
        console = scene.console if view.phase in IDLE else ""
        size = (0, 0) if picture is None or page else _size_shown(picture)
        area = _centred(size)
        lesions = [] if page else [_on_canvas(mark, area) for mark in view.marks]
        card = _place_for_reply(lesions) if view.reply else None
        showing = size, page, console, card
        changed, self._showing = showing != self._showing, showing
        prepared, self._prepared = None if changed else self._prepared, None
        if changed:
            self._canvas.fill(AREA, ink.BLACK)
        if page and changed:
            page[0](self._canvas, AREA, *page[1:])
            self._name_console(console, AREA)
        pixels = None if page else self._pixels(area)
        if pixels is not None and not isinstance(picture, Picture):
            pixels[:] = picture
        elif pixels is not None and isinstance(picture, Picture) and picture is not prepared:
            picture.layout.cut(picture.frame.screen, size, into=pixels)
        if view.reply is not self._replied[0]:  # before any mark is drawn on the picture
            wanted = pixels is not None and view.reply and view.reply.with_picture
            self._replied = (
                view.reply,
                reply_card.thumbnail_of(self._pixels(area)) if wanted else None,
            )
        if not page:
            self._annotate(scene, area, lesions, console)
        if view.reply and card:
            self._reply(view.reply, card, math.ceil(view.reply.until_s - scene.seen.time_s))

    def _annotate(self, scene: Scene, area: Rect, lesions: list[Rect], console: str) -> None:
        self._canvas.surface.set_clip(area)  # the next picture paints over this area alone
        for mark, lesion in zip(scene.view.marks, lesions, strict=True):
            self._mark(mark, lesion, area, lesions)
        inner = area.inflate(-40, -40)
        if scene.seen.signal is Signal.FROZEN:
            self._notice(Phrase("FROZEN"), ink.TEXT, inner, lesions, "top")
        if scene.seen.signal is Signal.UNREAD:
            self._notice(Phrase("NOT ANALYSED"), ink.FAULT, inner, lesions, "top")
        self._name_console(console, area)
        if scene.view.pause:
            self._notice(Phrase("MARKS PAUSED"), ink.MISSING, inner, lesions, "bottom")
        self._canvas.surface.set_clip(None)

    def _reply(self, reply: Reply, card: Rect, seconds_left: int) -> None:
        """It is drawn once, and copied over each picture after."""
        if self._card and self._card[0] == (reply, seconds_left):
            self._pixels(card)[:] = self._card[1]
        else:
            reply_card.draw_reply(self._canvas, card, reply, seconds_left, self._replied[1])
            self._card = (reply, seconds_left), self._pixels(card).copy()

    def _pixels(self, area: Rect) -> Image:
        return self._canvas.pixels[area.top : area.bottom, area.left : area.right]

    def _name_console(self, addresses: str, area: Rect) -> None:
        if addresses:
            strip = Rect(0, 0, area.width, 56).move_to(midbottom=area.midbottom)
            self._canvas.fill(strip, ink.CARD)
            words, widest = Phrase("Console  ·  {addresses}", addresses=addresses), strip.width - 40
            self._canvas.text(words, 32, ink.TEXT, widest=widest, center=strip.center)

    def _mark(self, mark: Mark, lesion: Rect, area: Rect, lesions: list[Rect]) -> None:
        pixels = self._pixels(area)
        box = lesion.inflate(2 * _MARK_GAP, 2 * _MARK_GAP).clip(area.inflate(-8, -8))
        silent = mark.lesion.label in self._silent
        colour = ink.NOTE if silent else ink.LESION
        if silent and mark.lesion.outline:
            strokes = [np.round(np.array(mark.lesion.outline) * area.size).astype(np.int32)]
        else:
            strokes = _brackets(box.move(-area.left, -area.top))
        for shade, width in ((ink.BLACK, 11), (colour, 6)):  # the dark edge holds it against glare
            cv2.polylines(pixels, strokes, len(strokes) == 1, shade[::-1], width, cv2.LINE_AA)
        label = joined(filter(None, [term(mark.lesion.label), str(mark.number or "")]), " ")
        pill, around = self._canvas.pill_area(label, 32), box.inflate(24, 24)
        places = [
            pill.move_to(midbottom=around.midtop),
            pill.move_to(midtop=around.midbottom),
            pill.move_to(midleft=around.midright),
            pill.move_to(midright=around.midleft),
        ]
        # With no free place, a mark goes without its label.
        if free := _first_free([place.clamp(area) for place in places], lesions):
            self._canvas.pill(label, 32, colour, center=free.center)

    def _notice(
        self, words: str, colour: ink.Colour, area: Rect, lesions: list[Rect], edge: str
    ) -> None:
        pill = self._canvas.pill_area(words, 40)
        anchors = f"mid{edge}", f"{edge}left", f"{edge}right"
        places = [pill.move_to(**{anchor: getattr(area, anchor)}) for anchor in anchors]
        self._canvas.pill(
            words, 40, colour, center=(_first_free(places, lesions) or places[1]).center
        )


def _centred(size: Size) -> Rect:
    return Rect((0, 0), size).move_to(center=AREA.center)


def _size_shown(picture: Picture | Image) -> Size:
    return fitted(picture.layout.size) if isinstance(picture, Picture) else size_of(picture)


def _on_canvas(mark: Mark, area: Rect) -> Rect:
    left, top, right, bottom = map(round, place(mark.box, (*area.topleft, *area.bottomright)))
    return Rect(left, top, right - left, bottom - top)


def _first_free(places: list[Rect], lesions: list[Rect]) -> Rect | None:
    return next((place for place in places if place.collidelist(lesions) < 0), None)


def _brackets(box: Rect) -> list[Image]:
    arm = min(56, box.width // 3, box.height // 3)
    return [
        np.array([(x + across * arm, y), (x, y), (x, y + down * arm)], np.int32)
        for x, across in ((box.left, 1), (box.right, -1))
        for y, down in ((box.top, 1), (box.bottom, -1))
    ]


def _place_for_reply(lesions: list[Rect]) -> Rect:
    card = Rect(0, 0, AREA.width - 40, reply_card.HEIGHT)
    places = [
        card.move_to(midbottom=AREA.move(0, -8).midbottom),
        card.move_to(midtop=AREA.move(0, 8).midtop),
    ]
    return _first_free(places, lesions) or places[0]


def _page(scene: Scene, has_picture: bool, rest: tuple[str, str] | None) -> _Page | None:
    """What stands in the picture's place, if anything does."""
    view, signal = scene.view, scene.seen.signal
    if signal is Signal.UNREAD and not has_picture:
        detail = Phrase("Sites and lesions are not being assessed")
        return _explain, Phrase("Analysis stopped"), detail, ink.FAULT
    if signal is not Signal.UNREAD and view.phase is Phase.READY and view.accession:
        return draw_next_case, view.accession, scene.patient
    if signal is not Signal.UNREAD and view.phase is Phase.ENDED and not rest:
        shown = view.completeness, view.pins, scene.thumbnails
        return draw_summary, None if scene.is_stored else view.accession, scene.saved, *shown
    if has_picture:
        return None
    if signal in _NO_PICTURE:
        if view.needs_picture or signal is Signal.LOOPED:
            return _explain, *_NO_PICTURE[signal], ink.FAULT
        headline, detail = _NO_PICTURE[signal]
        return _explain, NO_SCOPE if signal is Signal.BARS else headline, detail, ink.MUTED
    if rest:
        return _explain, *rest, ink.MUTED
    why = (
        Phrase("It has not passed the privacy checks")
        if scene.seen.presence is Presence.INSIDE
        else Phrase("Only views inside the body are stored")
    )
    return _explain, Phrase("Picture withheld"), why, ink.MUTED


def _explain(canvas: Canvas, area: Rect, headline: str, detail: str, colour: ink.Colour) -> None:
    below, widest = (area.centerx, area.centery + 16), area.width - 60
    canvas.text(headline, 96, colour, widest=widest, midbottom=area.center)
    canvas.text(detail, 40, ink.MUTED, weight="Regular", widest=widest, midtop=below)
