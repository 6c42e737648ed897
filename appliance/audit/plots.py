"""The audit's plots as lines, dots and labels, which the page and the PDF both draw."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from appliance.audit.figures import UNASSIGNED
from appliance.audit.measures import MEDIANS, interval, number
from appliance.clinical.identity import readable_name
from appliance.clinical.site_map import Align
from appliance.records.tables import Row

Point = tuple[float, float]
Stroke = Literal["grid", "figure", "interval", "target", "limit", "outer_limit"]
_LEFT, _RIGHT, _TOP, _FOOT = 42, 16, 12, 24
_WIDTH = 340
_LIMITS: dict[Stroke, float] = {"limit": 0.025, "outer_limit": 0.001}  # the chance beyond each side


@dataclass
class Plot:
    heading: str
    height: int
    width: int = _WIDTH
    lines: list[tuple[Stroke, list[Point]]] = field(default_factory=list)
    dots: list[tuple[Point, str, Mapping[str, str]]] = field(default_factory=list)
    """Each with its figure in words, and which exams that is of."""
    labels: list[tuple[Point, str, Align]] = field(default_factory=list)
    key: list[str] = field(default_factory=list)

    def frame(self, measure: str, top: float, target: float | None) -> Callable[..., Point]:
        """Draws the scale. Returns what places a share of the width and a value."""

        def at(share: float, value: float) -> Point:
            x = _LEFT + share * (self.width - _LEFT - _RIGHT)
            return round(x, 1), round(_TOP + (1 - value / top) * (self.height - _TOP - _FOOT), 1)

        for value in (0, top / 2, top):
            self.lines.append(("grid", [at(0, value), at(1, value)]))
            self.labels.append(((_LEFT - 6, at(0, value)[1]), number(measure, value), "right"))
        self.lines += [("target", [at(0, target), at(1, target)])] if target else []
        return at


def trends(cohort: Row, measure: str, target: float | None) -> list[Plot]:
    """By month, on one scale: the unit's, then each endoscopist's."""
    series: dict[str, list[Row]] = {"": cohort["month"]}
    for row in cohort["endoscopist_month"]:
        series.setdefault(row["endoscopist"], []).append(row)
    dated = [row for rows in series.values() for row in rows if row[measure]["n"] and _month(row)]
    if not dated:
        return []
    first, last, top = min(dated, key=_month), max(dated, key=_month), 1.0
    if measure in MEDIANS:
        step = 120 if measure == "duration_s" else 2
        highest = max(target or 0, *(row[measure]["value"] for row in dated))
        top = step * (math.floor(1.2 * highest / step) + 1)

    def plot(doctor: str, rows: Sequence[Row]) -> Plot:
        drawn = Plot(readable_name(doctor) or "The unit", 130)
        at, path = drawn.frame(measure, top, target), []
        for row in (row for row in rows if row[measure]["n"] and _month(row)):
            share = (_month(row) - _month(first) + 0.5) / (_month(last) - _month(first) + 1)
            found = row[measure]
            if found["low"] is not None:
                reach = [at(share, found["low"]), at(share, min(top, found["high"]))]
                drawn.lines.append(("interval", reach))
            path.append(at(share, found["value"]))
            exams = {"month": row["name"]} | ({"endoscopist": doctor} if doctor else {})
            drawn.dots.append((path[-1], _said(row, measure), exams))
        drawn.lines.append(("figure", path))
        ends: list[tuple[float, Row, Align]] = [(0, first, "left"), (1, last, "right")]
        for share, row, align in ends[: 1 + (_month(first) < _month(last))]:
            drawn.labels.append(((at(share, 0)[0], drawn.height - 9), row["name"], align))
        return drawn

    return [plot(*each) for each in series.items()]


def funnel(cohort: Row, measure: str, target: float | None) -> Plot | None:
    """Each endoscopist's rate against their count, within the limits that chance would keep to.

    An exam's sites go together, so a rate of sites gets the wider limits of its count of exams.
    """
    rows = [r for r in cohort["endoscopist"] if r[measure]["n"] and r["name"] != UNASSIGNED]
    if len(rows) < 2:
        return None
    counts = [min(row["exams"], row[measure]["n"]) for row in rows]
    unit, most = cohort["all"][0][measure]["value"], math.ceil(1.1 * max(counts))
    drawn = Plot("Each endoscopist against chance", 260)
    at = drawn.frame(measure, 1.0, target)

    drawn.lines.append(("figure", [at(0, unit), at(1, unit)]))
    steps = sorted({*np.geomspace(1, most, 30).round().astype(int).tolist(), *counts})
    limits = {count: _chance_limits(count, unit) for count in steps}
    for place, stroke in enumerate(_LIMITS):
        for side in (0, 1):
            drawn.lines.append((stroke, [at(n / most, limits[n][place][side]) for n in steps]))
    for place, (row, count) in enumerate(zip(rows, counts, strict=True), 1):
        x, y = at(count / most, value := row[measure]["value"])
        drawn.dots.append(((x, y), _said(row, measure), {"endoscopist": row["name"]}))
        drawn.labels.append(((x + 6, y - 5), str(place), "left"))
        beyond = [low for low, high in limits[count] if not low <= value <= high]
        where = ("", ", outside the 95% limits", ", outside the 99.8% limits")[len(beyond)]
        drawn.key.append(f"{readable_name(row['name'])}: {number(measure, value)}{where}")
    foot = drawn.height - 9
    drawn.labels += [
        ((at(0, 0)[0], foot), "0", "left"),
        ((at(1, 0)[0], foot), f"{most} exams", "right"),
    ]
    return drawn


def _chance_limits(count: int, rate: float) -> list[tuple[float, float]]:
    """Exact binomial ones. An approximation would accuse a doctor with few exams."""
    hits, odds = np.arange(count), np.clip(rate, 1e-9, 1 - 1e-9)
    logs = np.append(0, np.cumsum(np.log((count - hits) / (hits + 1) * odds / (1 - odds))))
    at_most = np.cumsum(np.exp(logs - logs.max()))
    ends = (np.searchsorted(at_most / at_most[-1], [tail, 1 - tail]) for tail in _LIMITS.values())
    return [(round(low / count, 4), round(high / count, 4)) for low, high in map(list, ends)]


def _month(row: Row) -> int:
    """Counted on from year 0; or 0 if its date is in doubt."""
    year, _, month = row["name"].partition("-")
    return 12 * int(year) + int(month) if month else 0


def _said(row: Row, measure: str) -> str:
    found = row[measure]
    words = f"{readable_name(row['name'])}: {number(measure, found['value'])}"
    return ", ".join(filter(None, [words, interval(measure, found), found.get("verdict")]))
