"""Tunes every tracker on one set of patients, and scores it on another."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from appliance.clinical.anatomy import STATIONS
from appliance.geometry import Array
from appliance.settings.model import ExamSettings
from appliance.terminal import track
from engines.data.recipe import Thresholds
from engines.evaluation.card import table
from engines.tracking.baselines import by_region, decayed_window, order_filter, single_frame
from engines.tracking.exams import ERROR_DURATIONS_S, PARTS, Exams, read_looks, simulate
from engines.tracking.learnt import Policy, Recurrent, trained

Tracker = Callable[[Exams], Array]

WANTED_RECALL, WANTED_FALSE = 0.88, 0.02
SHIPPED = "Order filter (shipped)"
_TRAINING_STEPS = (10, 30, 100, 300)
_RECALLS = (0.5, 0.7, 0.8, 0.88, 0.95)
_REGION_DWELLS_S = (1, 2, 3)


@dataclass(frozen=True)
class Scored:
    scores: Array
    visited: Array
    error_s: Array

    def cut_for(self, recall: float) -> float:
        return float(np.quantile(self.scores[self.visited], 1 - recall, method="lower"))

    def rates(self, cut: float, error_s: float | None = None) -> tuple[float, float]:
        """The shares of visited and of skipped sites that are credited."""
        exams = slice(None) if error_s is None else self.error_s == error_s
        credited, visited = self.scores[exams] >= cut, self.visited[exams]
        return float(credited[visited].mean()), float(credited[~visited].mean())

    def false_at(self, recall: float) -> float:
        return self.rates(self.cut_for(recall))[1]


@dataclass(frozen=True)
class Result:
    tuned: Scored
    tested: Scored


@dataclass(frozen=True)
class Comparison:
    results: dict[str, Result]
    regions: Scored
    """The shipped tracker on the test exams, with stations summed into regions."""


def compare(data_folder: Path, count: int) -> Comparison:
    train, tune, test = (simulate(read_looks(data_folder, part), part, count) for part in PARTS)
    candidates: dict[str, Iterable[Tracker]] = {
        "Single frame": [single_frame],
        "Decayed window (Ding)": [
            partial(decayed_window, every_s=every_s, decay=decay)
            for every_s, decay in product((0.1, 0.5, 1.0), (0.5, 0.8))
        ],
        "LSTM (IDEA)": (trained(Recurrent, train, steps) for steps in _TRAINING_STEPS),
        "Learnt policy (WISENSE)": (trained(Policy, train, steps) for steps in _TRAINING_STEPS),
        SHIPPED: [partial(order_filter, threshold=Thresholds().stations)],
    }
    results = {}
    for name in track(list(candidates), "Comparing"):
        tried = [(_scored(tracker, tune), tracker) for tracker in candidates[name]]
        tuned, best = min(tried, key=lambda found: found[0].false_at(WANTED_RECALL))
        results[name] = Result(tuned, _scored(best, test))
    return Comparison(results, scored_by_region(test, Thresholds().regions))


def scored_by_region(exams: Exams, threshold: float) -> Scored:
    visited, scores = by_region(exams.visited), order_filter(exams, threshold, "region")
    gastric = visited.any(axis=0)
    return Scored(scores[:, gastric], visited[:, gastric], exams.error_s)


def report(comparison: Comparison, settings: ExamSettings) -> str:
    results, regions = comparison.results, comparison.regions
    shipped = results[SHIPPED].tested

    def cells(scored: Scored, cut: float) -> list[str]:
        parts = (None, *ERROR_DURATIONS_S)
        return ["{:.1%} / {:.1%}".format(*scored.rates(cut, error_s)) for error_s in parts]

    durations = ["All", *(f"Errors of {s:g} s" for s in ERROR_DURATIONS_S)]
    recalls = [*(f"{recall:.0%}" for recall in _RECALLS), "88%, tuning patients"]
    by_duration, curve = [], []
    for name, result in results.items():
        by_duration.append([name, *cells(result.tested, result.tuned.cut_for(WANTED_RECALL))])
        rates = [*map(result.tested.false_at, _RECALLS), result.tuned.false_at(WANTED_RECALL)]
        curve.append([name, *(f"{rate:.1%}" if rate < 1 else "out of reach" for rate in rates)])
    dwell_s = settings.station_dwell_s
    dwells = [[f"Stations, {dwell_s:g} s", *cells(shipped, dwell_s)]]
    dwells += [[f"Regions, {dwell_s} s", *cells(regions, dwell_s)] for dwell_s in _REGION_DWELLS_S]
    return "\n\n".join(
        [
            f"SIMULATED: {len(shipped.scores)} exams of the test patients, with "
            f"{shipped.visited.sum()} stations visited and {(~shipped.visited).sum()} skipped.",
            "Visited / skipped stations credited, with each tracker set to credit "
            f"{WANTED_RECALL:.0%} of the tuning patients' visits:",
            table(["Tracker", *durations], by_duration),
            "Skipped stations credited, by the share of visited ones credited:",
            table(["Tracker", *recalls], curve),
            f"The shipped tracker by dwell, with {(~regions.visited).sum()} regions skipped:",
            table(["Dwell", *durations], dwells),
        ]
    )


def plot(comparison: Comparison, path: Path) -> None:
    figure = Figure((7, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, result in comparison.results.items():
        cuts = map(result.tested.cut_for, np.linspace(0.4, 0.99, 60))
        points = [rates for rates in map(result.tested.rates, cuts) if rates[1] < 1]
        recalls, false = 100 * np.array(points).T
        axes.plot(false, recalls, label=name, linewidth=3 if name == SHIPPED else 1.4)
    axes.plot(100 * WANTED_FALSE, 100 * WANTED_RECALL, "k*", markersize=12, label="Target")
    axes.set(xlim=(0, 20), ylim=(50, 100), title="SIMULATED exams, all error durations")
    axes.set(xlabel="Skipped stations credited (%)", ylabel="Visited stations credited (%)")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)


def _scored(tracker: Tracker, exams: Exams) -> Scored:
    return Scored(tracker(exams)[:, : len(STATIONS)], exams.visited, exams.error_s)
