"""The overlay's left side: the picture and its marks, or why there is no picture."""

import cv2
import numpy as np

from appliance.capture.screen import Picture
from appliance.clinical.wording import title
from appliance.exam.findings import Mark
from appliance.exam.observation import Presence, Signal
from appliance.exam.view import IDLE
from appliance.geometry import Image, Size, place, size_of
from appliance.overlay import canvas as ink
from appliance.overlay.canvas import Canvas, Rect
from appliance.overlay.scene import Scene

AREA = Rect(24, 92, 1208, 892)
_MARK_GAP = 14  # between a lesion and its mark, which must not cover it

_NO_PICTURE = {
    Signal.NONE: ("No signal", "Check the video cable and the processor"),
    Signal.BARS: ("Colour bars", "The processor is sending no picture"),
    Signal.LOOPED: ("The video is repeating", "Check the capture card and the processor"),
}


def fitted(size: Size) -> Size:
    scale = min(AREA.width / size[0], AREA.height / size[1])
    return round(size[0] * scale), round(size[1] * scale)


class PictureArea:
    def __init__(self, canvas: Canvas, silent: frozenset[str]) -> None:
        self._canvas, self._silent = canvas, silent
        self._showing: object = None
        self._prepared: Picture | None = None

    def prepare(self, picture: Picture) -> None:
        """Put the next picture in place, so that only its marks are left to `draw`."""
        if (size := fitted(picture.layout.size)) == self._showing:
            picture.layout.cut(picture.frame.screen, size, into=self._pixels(_centred(size)))
            self._prepared = picture

    def draw(
        self, scene: Scene, picture: Picture | Image | None, rest: tuple[str, str] | None
    ) -> None:
        """`rest` says why the box shows nothing, if that is on purpose."""
        canvas = self._canvas
        console = scene.console if scene.view.phase in IDLE else ""
        size = (0, 0) if picture is None else _size_shown(picture)
        showing = (_explanation(scene, rest), console) if picture is None else size
        changed, self._showing = showing != self._showing, showing
        prepared, self._prepared = None if changed else self._prepared, None
        if changed:
            canvas.fill(AREA, ink.BLACK)
        if picture is None:
            if changed:
                headline, detail, colour = _explanation(scene, rest)
                canvas.text(headline, 96, colour, midbottom=AREA.center)
                below = AREA.centerx, AREA.centery + 16
                canvas.text(detail, 40, ink.MUTED, weight="Regular", midtop=below)
                self._name_console(console, AREA)
            return
        pixels = self._pixels(area := _centred(size))
        if not isinstance(picture, Picture):
            pixels[:] = picture
        elif picture is not prepared:
            picture.layout.cut(picture.frame.screen, size, into=pixels)
        canvas.surface.set_clip(area)  # the next picture paints over this area alone
        lesions = [_on_canvas(mark, area) for mark in scene.view.marks]
        for mark, lesion in zip(scene.view.marks, lesions, strict=True):
            self._mark(mark, lesion, area, lesions)
        if scene.seen.signal is Signal.FROZEN:
            self._notice("FROZEN", ink.TEXT, area.inflate(-40, -40), lesions, "top")
        if scene.seen.signal is Signal.UNREAD:
            self._notice("NOT ANALYSED", ink.FAULT, area.inflate(-40, -40), lesions, "top")
        self._name_console(console, area)
        if scene.view.pause:
            self._notice("MARKS PAUSED", ink.MISSING, area.inflate(-40, -40), lesions, "bottom")
        canvas.surface.set_clip(None)

    def _pixels(self, area: Rect) -> Image:
        return self._canvas.pixels[area.top : area.bottom, area.left : area.right]

    def _name_console(self, addresses: str, area: Rect) -> None:
        if addresses:
            strip = Rect(0, 0, area.width, 56).move_to(midbottom=area.midbottom)
            self._canvas.fill(strip, ink.CARD)
            words, widest = f"Console  ·  {addresses}", strip.width - 40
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
        label = f"{title(mark.lesion.label)} {mark.number or ''}".strip()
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


def _explanation(scene: Scene, rest: tuple[str, str] | None) -> tuple[str, str, ink.Colour]:
    if scene.seen.signal is Signal.UNREAD:
        return "Analysis stopped", "Sites and lesions are not being assessed", ink.FAULT
    if scene.seen.signal in _NO_PICTURE:
        return *_NO_PICTURE[scene.seen.signal], ink.FAULT
    if rest:
        return *rest, ink.MUTED
    why = (
        "It has not passed the privacy checks"
        if scene.seen.presence is Presence.INSIDE
        else "Only views inside the body are stored"
    )
    return "Picture withheld", why, ink.MUTED
