"""A protocol's map as shapes and labels, which the monitor, the console and the PDF all draw."""

import textwrap
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import cv2
import numpy as np

from appliance.clinical import stomach_drawing as drawing
from appliance.clinical.protocol import Protocol, Site, SiteState
from appliance.clinical.stomach_drawing import DOT_RADIUS, Outline, Point
from appliance.language.phrase import Phrase

Look = Literal[SiteState, "divided"]
"""A `divided` region has sites of its own, which carry the states."""
Align = Literal["left", "centre", "right"]

STATE_WORDS: dict[Look, Phrase] = {
    "seen": Phrase("Seen"),
    "not_seen": Phrase("Not seen"),
    "not_assessed": Phrase("Not assessed"),
}
KEY_Y = 550
_LETTERS = {
    "anterior": Phrase("A"), "posterior": Phrase("P"), "lesser": Phrase("L"), "greater": Phrase("G")
}  # fmt: skip
_WALLS_KEY = Phrase("A anterior, P posterior"), Phrase("L lesser, G greater curve")
_OUTER_KEY = Phrase("Outer ring: retroflexed")
_LETTER_WIDTH = 0.54  # of its height


@dataclass(frozen=True)
class Label:
    words: str
    at: Point
    align: Align = "centre"
    widest: int = 40
    most_lines: int = 1
    on: str | None = None
    """The region that it is written over."""
    size: int = 28

    def lines(self, words: str) -> list[tuple[str, Point, int]]:
        """Each with its place and size, for these words or their translation."""
        across = len(words) if words.isascii() else len(words.encode()) * 2 / 3
        wraps = self.most_lines > 1 and across * _LETTER_WIDTH * self.size > self.widest
        lines = _halves(words) if wraps else [words]
        longest = across * max(map(len, lines)) / len(words)
        size = min(self.size, int(self.widest / longest / _LETTER_WIDTH))
        top = self.at[1] - (len(lines) - 1) * size / 2
        return [(line, (self.at[0], top + row * size), size) for row, line in enumerate(lines)]


@dataclass(frozen=True)
class Shape:
    region: str
    outline: Outline
    site: Site | None = None
    label: Label | None = None
    letter: Label | None = None
    """Within the shape."""
    badge_at: Point | None = None


@dataclass(frozen=True)
class SiteMap:
    protocol: Protocol
    shapes: tuple[Shape, ...]
    """In the order of drawing."""
    key: tuple[Label, ...]
    free_spots: Mapping[str, list[Point]]
    """For each region, the nearest first."""

    def look(self, shape: Shape, states: Mapping[str, SiteState], owed: Collection[str]) -> Look:
        """`owed` are regions that are known to be unseen, though their sites cannot be judged."""
        if shape.site:
            return states[shape.site.name]
        if shape.region in owed:
            return "not_seen"
        return "divided" if self.protocol.within(shape.region) else "not_applicable"

    def pins(self, findings: Iterable[tuple[int, str | None]]) -> list[tuple[int, Point]]:
        """A spot for each finding's number, in its region. The latest get the best."""
        pins: dict[Point, int] = {}
        for number, region in sorted(findings, key=lambda found: -found[0]):
            free = (at for at in self.free_spots.get(region or "", ()) if at not in pins)
            if spot := next(free, None):
                pins[spot] = number
        return [(number, spot) for spot, number in pins.items()]


# For each place, and for each region as a whole: where its title goes.
_PLACE_LABELS: dict[str, Label] = {
    "hypopharynx": Label("", (240, 20), "right", 238),
    "upper-oesophagus": Label("", (242, 60), "right", 240),
    "middle-oesophagus": Label("", (244, 98), "right", 242),
    "lower-oesophagus": Label("", (246, 136), "right", 244),
    "junction": Label("", (250, 180), "right", 248, 2),
    "cardia": Label("", (340, 227), "centre", 78, on="fundus"),
    "fornix": Label("", (512, 66), "left", 84),
    "pylorus": Label("", (236, 334), "centre", 140, 2),
    "bulb": Label("", (2, 310), "left", 176),
    "second-duodenum": Label("", (2, 522), "left", 250),
}
_REGION_LABELS: dict[str, Label] = {
    "pharynx": _PLACE_LABELS["hypopharynx"],
    "oesophagus": Label("", (244, 98), "right", 242, size=32),
    "fundus": Label("", (460, 132), "centre", 180, 2, "fundus", 32),
    "body": Label("", (484, 384), "centre", 130, 2, "body", 32),
    "body-retroflexed": Label("", (446, 250), "left", 128, 2, "body"),
    "incisura": Label("", (336, 408), "centre", 112, 2, "incisura", 30),
    "antrum": Label("", (214, 422), "centre", 120, 2, "antrum", 32),
    "duodenum": Label("", (2, 306), "left", 240, size=32),
}
_BADGES: dict[str, Point] = {
    "pharynx": (274, 20), "oesophagus": (275, 98), "fundus": (372, 166), "body": (424, 456),
    "body-retroflexed": (400, 340), "incisura": (336, 446), "antrum": (256, 468),
    "duodenum": (56, 420),
}  # fmt: skip
_CENTRES: dict[str, Point] = _BADGES | {
    "oesophagus": (280, 120), "fundus": (480, 130), "body": (530, 330),
    "body-retroflexed": (400, 290), "antrum": (240, 460), "duodenum": (60, 430),
}  # fmt: skip
_PITCH = 2 * DOT_RADIUS + 2
_MOST_SPOTS = 8
_BADGE_RADIUS = 11


@lru_cache(maxsize=16)
def site_map(protocol: Protocol) -> SiteMap:
    shapes, key = list[Shape](), list[Phrase]()
    views = dict(drawing.outlines())
    if protocol.whole("body-retroflexed"):
        views["body-retroflexed"] = drawing.RETROFLEXED_SCOPE
    ringed = {s.region for s in protocol.sites if any(wall for _, wall in s.positions)}
    for region, outline in views.items():
        site = protocol.whole(region)
        label = _titled(_REGION_LABELS[region], site) if site and region not in ringed else None
        shapes.append(Shape(region, outline, site, label, badge_at=_BADGES[region]))
    for site in protocol.sites:
        shapes += _placed(site)
    if ringed:
        key = [*_WALLS_KEY, *[_OUTER_KEY] * ("body-retroflexed" in ringed)]
    labels = tuple(
        Label(words, (2, 224 + 26 * row), "left", 280, size=23) for row, words in enumerate(key)
    )
    drawn = {shape.site for shape in shapes}
    for region in _CENTRES:  # a unit's own sites, with no place given, go in their listed order
        if loose := [site for site in protocol.within(region) if site not in drawn]:
            spots = sorted(_free_spots(region, shapes, labels)[: len(loose)], key=lambda p: p[::-1])
            shapes += [
                Shape(region, drawing.dot(at), site, None, Label(site.name[:2], at, widest=26), at)
                for site, at in zip(loose, spots, strict=True)
            ]
    free = {region: _free_spots(region, shapes, labels) for region in _CENTRES}
    return SiteMap(protocol, tuple(shapes), labels, free)


def _titled(label: Label, site: Site) -> Label:
    return replace(label, words=site.words)


def _placed(site: Site) -> Iterable[Shape]:
    retroflexed = site.region == "body-retroflexed"
    for place, wall in site.positions:
        if wall:
            outline, middle = drawing.wall_segment(place, wall, retroflexed)
            letter = Label(_LETTERS[wall], middle, size=23 if retroflexed else 26)
            yield Shape(site.region, outline, site, None, letter, middle)
        else:
            centre, label = drawing.LANDMARK_CENTRES[place], _titled(_PLACE_LABELS[place], site)
            yield Shape(site.region, drawing.dot(centre), site, label, None, centre)


def _free_spots(region: str, shapes: Iterable[Shape], key: Iterable[Label]) -> list[Point]:
    """Clear of every site and label. Those within the region come first, and none is in another."""
    taken, labels = np.zeros(drawing.SIZE[::-1], np.uint8), list(key)
    outlines = drawing.outlines()
    for shape in shapes:
        labels += filter(None, [shape.label])
        if shape.site and shape.badge_at:
            cv2.circle(taken, [round(each) for each in shape.badge_at], _BADGE_RADIUS, (1,), -1)
        if shape.outline is not outlines.get(shape.region):
            cv2.fillPoly(taken, [np.array(shape.outline, np.int32)], (1,))
    for label in labels:
        for line, at, size in label.lines(label.words):
            width = min(label.widest, len(line.encode()) * size * _LETTER_WIDTH)
            left = at[0] - width * {"left": 0, "centre": 0.5, "right": 1}[label.align]
            corners = np.array([(left, at[1] - size / 2), (left + width, at[1] + size / 2)], int)
            cv2.rectangle(taken, corners[0].tolist(), corners[1].tolist(), (1,), -1)
    taken[KEY_Y - 12 :] = 1
    room = cv2.distanceTransform(np.pad(1 - taken, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    away = np.ones_like(taken)  # 0 within the region, 1 outside the organ, and 2 in another region
    for name, outline in outlines.items():
        own = name == region.removesuffix("-retroflexed")
        cv2.fillPoly(away, [np.array(outline, np.int32)], (0 if own else 2,))
    y, x = np.mgrid[: len(room) : 4, : room.shape[1] : 4].reshape(2, -1)
    cost = np.hypot(x - _CENTRES[region][0], y - _CENTRES[region][1]) + 80.0 * away[y, x] ** 2
    cost[room[y, x] < DOT_RADIUS] = np.inf
    spots: list[Point] = []
    for _ in range(_MOST_SPOTS):
        best = cost.argmin()
        spots.append((int(x[best]), int(y[best])))
        cost[np.hypot(x - x[best], y - y[best]) < _PITCH] = np.inf
    return spots


def _halves(words: str) -> list[str]:
    """Broken at a space where there is one."""
    splits = (textwrap.wrap(words, n, break_long_words=" " not in words and not words.isascii())
        for n in range((len(words) + 1) // 2, len(words) + 1))  # fmt: skip
    return next(lines for lines in splits if len(lines) <= 2)
