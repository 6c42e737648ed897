"""Whether a pack tells the organ by the look of a data set, and not by its anatomy."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from appliance.geometry import Array
from engines.evaluation import statistics
from engines.evaluation.cases import Case, groups_of
from engines.evaluation.results import Results

_FEWEST_FRAMES = 10


def judge_shortcut(cases: Sequence[Case], into: Results) -> None:
    """Two sets of the same organ should get the same organ logit: an AUROC near 0.5."""
    clear = [case for case in cases if case.seen.clear and "outside" not in case.example.tags]
    organs = {
        "upper GI": [case for case in clear if None not in case.true_regions],
        "colon": [case for case in clear if case.true_regions == {None}],
    }
    for organ, members in organs.items():
        if figure := _sets_told_apart(members):
            into.figures[f"Shortcut: {organ} sets told apart by the organ logit, AUROC"] = figure


def _sets_told_apart(cases: list[Case]) -> statistics.Figure | None:
    """The mean over each pair of sets."""
    by_set = defaultdict(list)
    for row, case in enumerate(cases):
        by_set[case.data.name].append(row)
    chances = np.array([case.seen.foreign for case in cases])
    large = (rows for rows in by_set.values() if len(rows) >= _FEWEST_FRAMES)
    pairs = list(combinations(sorted(large, key=lambda rows: np.median(chances[rows])), 2))

    def auroc(weights: Array, lower: list[int], higher: list[int]) -> Array:
        rows = np.array(lower + higher)
        return statistics.auroc(weights[:, rows], np.isin(rows, higher), chances[rows])

    if not pairs:
        return None
    return statistics.estimate(
        lambda w: np.mean([auroc(w, *pair) for pair in pairs], axis=0), groups_of(cases)
    )
