"""The monitor's map, whose sites light up. State shows in fill, not colour alone."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from appliance.clinical.site_map import KEY_Y, STATE_WORDS, Label, Look, Shape, site_map
from appliance.clinical.stomach_drawing import DOT_RADIUS, Point
from appliance.exam.completeness import Completeness
from appliance.exam.findings import Pin
from appliance.language.phrase import Phrase, joined
from appliance.overlay import canvas as ink
from appliance.overlay.canvas import Canvas, Colour, Rect

_LOOKS: dict[Look, tuple[Colour, Colour, Colour]] = {  # fill, edge and words
    "seen": (ink.SEEN, ink.BACKGROUND, ink.SEEN),
    "not_seen": ((44, 39, 33), ink.MISSING, ink.MISSING),
    "not_assessed": (ink.GREY, ink.CARD, ink.MUTED),
    "not_applicable": (ink.CARD, ink.LINE, ink.GREY),
    "divided": (ink.CARD, ink.GREY, ink.MUTED),
}
_ANCHORS = {"left": "midleft", "centre": "center", "right": "midright"}


def draw_map(
    canvas: Canvas,
    corner: Point,
    sites: Completeness,
    in_view: tuple[str | None, str | None],
    pins: Sequence[Pin],
    photographed: Collection[str],
) -> None:
    """`in_view` is the region and the station. `photographed` are sites with the doctor's photo."""
    drawn = site_map(sites.protocol)
    looks = [(shape, drawn.look(shape, sites.sites, sites.owed)) for shape in drawn.shapes]
    beneath = {shape.region: look for shape, look in looks[::-1]}

    def at(point: Point) -> Point:
        return corner[0] + point[0], corner[1] + point[1]

    def write(label: Label, colour: Colour) -> None:
        for line, point, size in label.lines(canvas.language.of(label.words)):
            anchor = {_ANCHORS[label.align]: at(point)}
            canvas.text(str(line), size, colour, weight="Bold", widest=label.widest, **anchor)

    for shape, look in looks:
        fill, edge, _ = _LOOKS[look]
        edge, width = (ink.TEXT, 5) if _is_in_view(shape, *in_view) else (edge, 2)
        canvas.polygon((np.array(shape.outline) + corner).tolist(), fill, edge, width)
    for shape, look in looks:
        if label := shape.label:
            if shape.site and shape.site.name in sites.confirmed:
                label = replace(label, words=joined([label.words, "*"], ""))
            write(label, _over(beneath[label.on] if label.on else "divided", look))
        if shape.site and shape.badge_at and look == "seen" and shape.site.name not in photographed:
            _camera(canvas, at(shape.badge_at), ink.BACKGROUND, ink.SEEN)
        elif shape.letter:
            write(shape.letter, _over(look, look))
    for label in drawn.key:
        write(label, ink.MUTED)
    for number, spot in drawn.pins((pin.number, pin.region) for pin in pins):
        draw_pin(canvas, at(spot), number)
    _key(canvas, at((0, KEY_Y)))


def draw_pin(canvas: Canvas, centre: Point, number: int, radius: int = DOT_RADIUS) -> None:
    canvas.dot(centre, radius + 3, ink.BACKGROUND)
    canvas.dot(centre, radius, ink.LESION)
    size, widest = round(1.7 * radius), round(1.8 * radius)
    canvas.text(str(number), size, ink.BACKGROUND, weight="Bold", widest=widest, center=centre)


def _is_in_view(shape: Shape, region: str | None, station: str | None) -> bool:
    if shape.site and shape.site.positions:
        return station in shape.site.shown_by
    return shape.region == region and not shape.letter


def _over(beneath: Look, own: Look) -> Colour:
    return {"seen": ink.BACKGROUND, "not_assessed": ink.TEXT}.get(beneath, _LOOKS[own][2])


def _camera(canvas: Canvas, centre: Point, colour: Colour, behind: Colour) -> None:
    body = Rect(0, 0, 22, 15).move_to(center=(round(centre[0]), round(centre[1]) + 1))
    canvas.card(body, colour, 3)
    canvas.card(Rect(0, 0, 10, 4).move_to(midbottom=body.midtop), colour, 0)
    canvas.dot(body.center, 4, behind)


def _key(canvas: Canvas, start: Point) -> None:
    x, y = map(round, start)
    for look, words in (*STATE_WORDS.items(), (None, Phrase("No photo yet"))):
        fill, edge, _ = _LOOKS[look or "seen"]
        swatch = Rect(x, y - 11, 26, 22)
        corners = swatch.topleft, swatch.topright, swatch.bottomright, swatch.bottomleft
        canvas.polygon(corners, fill, edge, 2)
        if not look:
            _camera(canvas, swatch.center, ink.BACKGROUND, ink.SEEN)
        x = canvas.text(words, 22, ink.MUTED, widest=136, midleft=(x + 34, y)).right + 16
