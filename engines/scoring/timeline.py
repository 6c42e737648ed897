"""A picture of each video's labels against each pack's answers, over time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import groupby

from PIL import Image, ImageDraw, ImageFont

from appliance import bundled
from appliance.clinical.wording import clock, title
from engines.scoring.labels import ELSEWHERE
from engines.scoring.scores import NO_REGION, Replayed

# Okabe and Ito's colours, which stay apart for the colour-blind.
_COLOURS = {
    "pharynx": "#000000", "oesophagus": "#cc79a7", "fundus": "#56b4e9", "body": "#009e73",
    "body-retroflexed": "#0072b2", "incisura": "#f0e442", "antrum": "#e69f00",
    "duodenum": "#d55e00", NO_REGION: "#d0d0d0",
}  # fmt: skip
_WIDTH, _LEFT, _RIGHT = 1400, 250, 1370
_LEGEND, _HEADING, _ROW, _BAR, _AXIS = 76, 34, 44, 26, 34
_TICKS_S = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600)


def timeline(by_pack: Mapping[str, Sequence[Replayed]]) -> Image.Image:
    """Every pack has replayed the same videos, in the same order."""
    videos = list(zip(*by_pack.values(), strict=True))
    height = _HEADING + _ROW * (1 + len(by_pack)) + _AXIS
    picture = Image.new("RGB", (_WIDTH, _LEGEND + height * len(videos)), "white")
    pen = ImageDraw.Draw(picture)
    _legend(pen)
    for number, replays in enumerate(videos):
        _video(pen, _LEGEND + number * height, dict(zip(by_pack, replays, strict=True)))
    return picture


def _legend(pen: ImageDraw.ImageDraw) -> None:
    x = 20.0
    for name, colour in _COLOURS.items():
        pen.rectangle((x, 14, x + 18, 32), colour)
        pen.text((x + 24, 23), title(name), "black", _font(), "lm")
        x += 50 + pen.textlength(title(name), _font())
    words = "Under a pack's answers, a dot marks a region's credit, and a cross a finding."
    pen.text((20, 52), words, "#444444", _font(), "lm")


def _video(pen: ImageDraw.ImageDraw, top: int, by_pack: Mapping[str, Replayed]) -> None:
    first = next(iter(by_pack.values()))
    end_s = max(first.duration_s, first.spans[-1].to_s)

    def across(time_s: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * time_s / end_s

    kind = "  (SIMULATED or filmed stills)" * (first.origin == "simulated")
    pen.text((20, top + _HEADING / 2), first.video.name + kind, "black", _font("Bold"), "lm")
    top += _HEADING
    _bar(pen, top, "Labels", ((s.from_s, s.to_s, s.sites) for s in first.spans), across)
    for name, replayed in by_pack.items():
        top += _ROW
        runs = [next(run) for _, run in groupby(replayed.answers, lambda frame: frame[1])]
        ends_s = [*(time_s for time_s, _ in runs[1:]), replayed.duration_s]
        parts = ((t, end, [answer]) for (t, answer), end in zip(runs, ends_s, strict=True))
        _bar(pen, top, name, parts, across)
        for region, time_s in replayed.credited_s.items():
            pen.circle((across(time_s), top + _BAR + 8), 6, _COLOURS[region], "black")
        for time_s, _ in replayed.findings:
            pen.text((across(time_s), top + _BAR + 8), "X", "#c00000", _font("Bold"), "mm")
    step_s = next((step for step in _TICKS_S if end_s / step <= 16), round(end_s / 16))
    for time_s in range(0, int(end_s) + 1, step_s):
        pen.text((across(time_s), top + _ROW + 8), clock(time_s), "#444444", _font(), "mm")


def _bar(
    pen: ImageDraw.ImageDraw,
    top: int,
    name: str,
    parts: Iterable[tuple[float, float, Sequence[str]]],
    across: Callable[[float], float],
) -> None:
    name = name if len(name) <= 26 else f"{name[:12]}…{name[-12:]}"
    pen.text((_LEFT - 12, top + _BAR / 2), name, "black", _font(), "rm")
    for from_s, to_s, sites in parts:
        for number, site in enumerate(sites):
            upper, lower = (top + _BAR * n / len(sites) for n in (number, number + 1))
            colour = _COLOURS[NO_REGION if site in ELSEWHERE else site]
            pen.rectangle((across(from_s), upper, across(to_s), lower), colour)
    pen.rectangle((_LEFT, top, _RIGHT, top + _BAR), outline="#888888")


@cache
def _font(weight: str = "Regular") -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(bundled.font(weight), 16)
