"""Chooses an adapted pack's thresholds, and sets it beside the old on held-out patients."""

from collections.abc import Iterator, Sequence

import numpy as np

from appliance.clinical.wording import counted, title
from appliance.exam.observation import MARK_OVERLAP
from appliance.export.labelled_pictures import FOLDS
from appliance.inference.manifest import GRADE_NEEDS, Comparison, Evidence
from engines.adapting.labelled import teaches_sites
from engines.evaluation.cases import Case
from engines.evaluation.lesions import ap50_statistic

_THRESHOLDS = np.arange(0.3, 0.951, 0.05).round(2)
_WRONG_COSTS = 4  # times what a right answer gains: a wrong credit is worse than a missed one


def likeliest_region(case: Case) -> str | None:
    return max(case.seen.regions, key=case.seen.regions.__getitem__, default=None)


def choose_threshold(cases: Sequence[Case], output: str, usual: float) -> float:
    """Of those that do equally well, the nearest to the usual one."""
    scores, right = np.array([*_calls(cases, output)], float).reshape(-1, 2).T
    if not right.any():
        return usual
    gains = np.where(right, 1, -_WRONG_COSTS)
    return float(max(_THRESHOLDS, key=lambda t: (gains[scores >= t].sum(), -abs(t - usual))))


def _calls(cases: Sequence[Case], output: str) -> Iterator[tuple[float, bool]]:
    for case in cases:
        if output in case.example.searched and case.seen.clear:
            yield from case.detections(output, MARK_OVERLAP)
        elif output in ("regions", "stations") and teaches_sites(case.example):
            regional = output == "regions"
            chances = case.seen.regions if regional else case.seen.stations
            truth = case.true_regions if regional else case.true_sites
            if chances and case.seen.inspectable and (regional or len(truth) == 1):
                name = max(chances, key=chances.__getitem__)
                yield chances[name], name in truth


def compare(old: Sequence[Case], new: Sequence[Case], output: str) -> Comparison | None:
    """By figures that need no threshold, on the same pictures."""

    def speaks(case: Case) -> bool:
        if output == "regions":
            return teaches_sites(case.example) and case.true_regions != {None}
        return output in case.example.searched

    def figure(cases: list[Case]) -> float:
        if output == "regions":
            return float(np.mean([likeliest_region(c) in c.true_regions for c in cases]))
        return float(ap50_statistic(cases, output)(np.ones((1, len(cases))))[0])

    before, after = ([*filter(speaks, cases)] for cases in (old, new))
    if not any(output == "regions" or case.true_boxes(output) for case in after):
        return None
    return Comparison(
        measure="likeliest region right" if output == "regions" else "AP50",
        old=round(figure(before), 4),
        new=round(figure(after), 4),
        frames=len(after),
        patients=len({case.group for case in after}),
    )


def what_grades_need(output: str, evidence: Evidence | None) -> Iterator[str]:
    for grade, needs in reversed(GRADE_NEEDS.items()):
        have = getattr(evidence, needs.of, 0)
        lacks = []
        if (more := needs.least - have) > 0:
            kind = "with a patient id " * (needs.of == "patients")
            lacks.append(
                f"{counted(more, 'more held-out patient')} {kind}(label about {FOLDS * more})"
            )
        if evidence and evidence.precision_interval[0] < needs.precision:
            low = evidence.precision_interval[0]
            lacks.append(f"precision's lower bound at {needs.precision:.2f}, from {low:.2f}")
        if evidence and evidence.recall < needs.recall:
            lacks.append(f"recall at {needs.recall:.2f}, from {evidence.recall:.2f}")
        if lacks:
            yield f"{title(output)}: {grade} needs {', and '.join(lacks)}."
