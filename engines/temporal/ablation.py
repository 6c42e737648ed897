"""Plays held-out videos through the appliance's own stages, once for each way of using time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from appliance.clinical.wording import title
from appliance.inference.backend import CpuBackend
from appliance.inference.engine import Engine
from appliance.inference.history import History
from appliance.inference.manifest import Manifest
from appliance.settings.model import METHODS
from appliance.settings.reading import load_settings
from engines.data.example import Example, videos_in
from engines.data.recipe import Recipe
from engines.evaluation.card import interval, table
from engines.evaluation.cases import Case, groups_of, play_video
from engines.evaluation.lesions import ap50_statistic
from engines.evaluation.statistics import estimate
from engines.temporal.marks import marks_table

Played = dict[tuple[str, str], list[Case]]
"""By precision and method. Each video's frames stand together, in order."""


@dataclass(frozen=True)
class Graphs:
    live: bytes
    attention: bytes | None


def play(
    examples: Sequence[Example], recipe: Recipe, manifest: Manifest, graphs: Mapping[str, Graphs]
) -> Played:
    played: Played = {}
    for precision, pair in graphs.items():
        engine = Engine(manifest, CpuBackend(pair.live))
        for method in (m for m in METHODS if pair.attention or "attention" not in m):
            plan = manifest.over_time.model_copy(update={"method": method})
            history = History(plan, CpuBackend(pair.attention) if pair.attention else None)
            played[precision, method] = [
                case
                for rows in videos_in(examples).values()
                for case in play_video([examples[row] for row in rows], recipe, engine, history)
            ]
    return played


def ablation_report(played: Played, manifest: Manifest) -> str:
    plan, settings, sections = manifest.over_time, load_settings().exam, []
    single, ours = played["INT8", "single"], played["INT8", plan.method]
    for label in plan.lesions:
        marks = marks_table(single, ours, label, manifest.thresholds[label], settings)
        sections += [f"## {title(label)}", precision_tables(played, label), marks]
    return "\n\n".join(sections)


def precision_tables(played: Played, label: str) -> str:
    """AP50 of each method and its paired gain, over all frames and then video by video."""
    precisions, methods = (list(dict.fromkeys(names)) for names in zip(*played, strict=True))
    statistics = {key: ap50_statistic(cases, label) for key, cases in played.items()}
    frames = played[precisions[-1], "single"]
    groups = groups_of(frames)

    def overall(precision: str, method: str) -> list[str]:
        ours, single = statistics[precision, method], statistics[precision, "single"]
        gain = estimate(lambda w: 100 * (ours(w) - single(w)), groups)
        return [interval(estimate(ours, groups), 3), interval(gain, 1) * (method != "single")]

    def by_video(name: str) -> list[str]:
        own = (np.array(groups) == name)[None].astype(float)
        if not any(case.true_boxes(label) for case in frames if case.group == name):
            return [name, f"{own.sum():.0f}", "no lesion", *[""] * (len(methods) - 1)]
        single, *others = (statistics[precisions[-1], method](own)[0] for method in methods)
        return [
            name,
            f"{own.sum():.0f}",
            f"{single:.3f}",
            *(f"{100 * (x - single):+.1f}" for x in others),
        ]

    header = [f"{p} {column}" for p in precisions for column in ("AP50", "gain, points")]
    rows = ([m, *(cell for p in precisions for cell in overall(p, m))] for m in methods)
    columns = "Video", "Frames", f"{precisions[-1]} single", *methods[1:]
    videos = map(by_video, dict.fromkeys(groups))
    return table(["Method", *header], rows) + "\n\n" + table(columns, videos)
