"""What judging finds: figures, yes-or-no tests, and the evidence that sets a grade."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from appliance.clinical.wording import title
from appliance.geometry import Array
from appliance.inference.manifest import ClassEvidence, Evidence
from engines.data.recipe import DataSource
from engines.evaluation.cases import Case, groups_of
from engines.evaluation.statistics import Figure, proportion


@dataclass(frozen=True)
class Test:
    """A yes-or-no question asked of each frame."""

    truth: Array
    scores: Array
    called: Array
    groups: list[str]

    def by_group(self) -> "Test":
        """A group is positive, and is called so, if any of its frames is."""
        names = np.array(self.groups)
        members = [names == name for name in np.unique(names)]
        truth, scores, called = (
            np.array([values[rows].max() for rows in members])
            for values in (self.truth, self.scores, self.called)
        )
        return Test(truth, scores, called, np.unique(names).tolist())


class Judged(Protocol):
    """A held-out picture."""

    @property
    def group(self) -> str: ...

    @property
    def data(self) -> DataSource: ...


@dataclass
class Results:
    evidence: dict[str, Evidence] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)
    tests: dict[str, Test] = field(default_factory=dict)
    confusion: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Regions: true, then given."""

    def grade(
        self,
        output: str,
        truths: Sequence[tuple[Judged, str]],
        calls: Sequence[tuple[Judged, str, bool]],
    ) -> None:
        """`truths` is all there was to find; `calls` is all that the pack said, right or wrong."""
        precision = proportion([right for *_, right in calls], [case.group for case, *_ in calls])
        recall = recall_of(truths, calls)
        self.figures |= {
            f"{title(output)}: precision": precision,
            f"{title(output)}: recall": recall,
        }
        frames = Counter(name for _, name in {(id(case), name) for case, name in truths})
        tally = Counter((name, right) for _, name, right in calls)
        value, low, high = (
            np.nan_to_num([precision.value, precision.low, precision.high]).round(4).tolist()
        )
        self.evidence[output] = Evidence(
            frames=frames.total(),
            groups=recall.groups,
            patients=len({case.group for case, _ in truths if case.data.groups_are_patients}),
            precision=value,
            precision_interval=(low, high),
            recall=round(recall.value, 4),
            recall_interval=(round(recall.low, 4), round(recall.high, 4)),
            classes={
                name: ClassEvidence(
                    frames=frames[name], right=tally[name, True], wrong=tally[name, False]
                )
                for name in sorted({*frames, *(name for name, _ in tally)})
            },
        )


def recall_of(
    truths: Sequence[tuple[Judged, str]], calls: Sequence[tuple[Judged, str, bool]]
) -> Figure:
    """Each right call accounts for one of its frame's truths."""
    hits = Counter(id(case) for case, _, right in calls if right)
    found = []
    for case, _ in truths:
        found.append(hits[id(case)] > 0)
        hits[id(case)] -= 1
    return proportion(found, [case.group for case, _ in truths])


def share(cases: list[Case], holds: Callable[[Case], bool]) -> Figure:
    return proportion([holds(case) for case in cases], groups_of(cases))
