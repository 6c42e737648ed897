"""Judges each output of a pack on the cases that can speak for it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from appliance.anatomy import STATIONS
from appliance.exam.observation import Abilities, surest
from appliance.geometry import Array
from appliance.inference.heads import KNOWN_REGIONS
from appliance.inference.manifest import ClassEvidence, Evidence
from engines.evaluation import statistics
from engines.evaluation.cases import Case, grading, groups_of
from engines.evaluation.statistics import Figure, estimate, proportion

_MARK_OVERLAP = 0.3  # a mark has to point at its lesion, not measure it
_AP_OVERLAP = 0.5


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


@dataclass
class Verdicts:
    evidence: dict[str, Evidence] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)
    tests: dict[str, Test] = field(default_factory=dict)
    confusion: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Regions: true, then given."""


def judge(cases: Sequence[Case], abilities: Abilities) -> Verdicts:
    verdicts = Verdicts()
    _judge_regions(cases, abilities, verdicts)
    _judge_stations(grading(cases, "stations"), abilities, verdicts)
    for label in abilities.lesions:
        searched = [case for case in grading(cases, label) if label in case.example.searched]
        _judge_lesions(searched, label, abilities.lesions[label], verdicts)
    _judge_view(cases, verdicts)
    verdicts.figures = {name: figure for name, figure in verdicts.figures.items() if figure.n}
    return verdicts


def _judge_regions(cases: Sequence[Case], abilities: Abilities, into: Verdicts) -> None:
    def given(case: Case) -> str | None:
        return abilities.region_of(case.seen)

    unknown = [case for case in cases if case.true_regions == {None}]
    into.figures["Unknown anatomy: given a region"] = _share(unknown, lambda c: bool(given(c)))
    graded = grading(cases, "regions")
    labelled = [(c, name) for c in graded for name in KNOWN_REGIONS if c.true_regions == {name}]
    if not labelled:
        return
    calls = [(c, call, call in c.true_regions) for c in graded if (call := given(c))]
    # A vague label cannot show a call to be right, but can show it to be wrong.
    calls = [(c, name, right) for c, name, right in calls if not right or len(c.true_regions) == 1]
    _grade("regions", labelled, calls, into)
    frames = [case for case, _ in labelled]
    into.figures["Regions: accuracy"] = _share(
        frames, lambda c: _best(c.seen.regions) in c.true_regions
    )
    into.confusion.update((name, given(case) or "none") for case, name in labelled)
    for region in dict.fromkeys(name for _, name in labelled):
        into.tests[region] = Test(
            np.array([name == region for _, name in labelled]),
            np.array([case.seen.regions.get(region, 0.0) for case in frames]),
            np.array([given(case) == region for case in frames]),
            groups_of(frames),
        )


def _judge_stations(cases: list[Case], abilities: Abilities, into: Verdicts) -> None:
    if rated := [case for case in cases if len(case.example.ratings) > 1]:
        people = [case.example.ratings for case in rated]
        with_pack = [(*case.example.ratings, _likeliest_station(case)) for case in rated]
        for name, ratings in (("raters", people), ("raters and pack", with_pack)):
            into.figures[f"Stations: Krippendorff's alpha, {name}"] = estimate(
                partial(statistics.krippendorff_alpha, ratings=ratings), groups_of(rated)
            )
    agreed = [case for case in cases if len(set(case.example.ratings)) <= 1]
    labelled = [(c, name) for c in agreed for name in STATIONS if c.true_sites == {name}]
    if not labelled:
        return
    decidable = [c for c in agreed if len(c.true_sites) == 1 or c.true_sites.isdisjoint(STATIONS)]
    calls = [
        (case, station, station in case.true_sites)
        for case in decidable
        if case.seen.clear and (station := surest(case.seen.stations, abilities.stations))
    ]
    _grade("stations", labelled, calls, into)

    def macro_f1(frames: list[Case], call: Callable[[Case], str | None]) -> Figure:
        truth = np.array([min(c.true_sites & set(STATIONS), default="OTHERCLASS") for c in frames])
        called = np.array([str(call(case)) for case in frames])
        return estimate(lambda w: statistics.macro_f1(w, truth, called), groups_of(frames))

    frames = [case for case, _ in labelled]
    into.figures["Stations: macro-F1"] = macro_f1(frames, lambda c: _best(c.seen.stations))
    into.figures["Stations: macro-F1 with OTHERCLASS"] = macro_f1(decidable, _likeliest_station)


def _likeliest_station(case: Case) -> str:
    """In GastroHUN's terms, where all that is no station is one class."""
    chances = {**case.seen.stations, "OTHERCLASS": 1 - sum(case.seen.stations.values())}
    return str(_best(chances))


def _judge_lesions(cases: list[Case], label: str, threshold: float, into: Verdicts) -> None:
    lesions = [(case, label) for case in cases for _ in case.true_boxes(label)]
    if not lesions:
        return
    name = label.capitalize()

    def marked(case: Case, least_overlap: float = _MARK_OVERLAP) -> list[bool]:
        found = case.detections(label, least_overlap) if case.seen.clear else []
        return [right for score, right in found if score >= threshold]

    _grade(label, lesions, [(case, label, right) for case in cases for right in marked(case)], into)
    by_set = defaultdict(list)
    for case in cases:
        by_set[case.data.name].append(case)
    for data_set, members in by_set.items():
        if any(case.true_boxes(label) for case in members):
            into.figures[f"{name}: AP50 on {data_set}"] = _ap50(members, label)
    tight = [(right, case.group) for case in cases for right in marked(case, _AP_OVERLAP)]
    into.figures[f"{name}: precision at an overlap of {_AP_OVERLAP}"] = proportion(
        [right for right, _ in tight], [group for _, group in tight]
    )
    healthy = [c for c in cases if not c.example.annotations and c.true_sites <= set(STATIONS)]
    into.figures[f"{name}: lesion-free gastric stills marked"] = _share(
        healthy, lambda c: bool(marked(c))
    )
    into.tests[label] = Test(
        np.array([bool(case.true_boxes(label)) for case in cases]),
        np.array([max(case.detections(label, _AP_OVERLAP), default=(0.0,))[0] for case in cases]),
        np.array([bool(marked(case)) for case in cases]),
        groups_of(cases),
    )


def _ap50(cases: list[Case], label: str) -> Figure:
    found = [
        (row, *hit) for row, case in enumerate(cases) for hit in case.detections(label, _AP_OVERLAP)
    ]
    rows, scores, right = np.array(found, float).reshape(-1, 3).T
    counts = np.array([len(case.true_boxes(label)) for case in cases])
    return estimate(
        lambda w: statistics.average_precision(w[:, rows.astype(int)], right, scores, w @ counts),
        groups_of(cases),
    )


def _judge_view(cases: Sequence[Case], into: Verdicts) -> None:
    def known_as(head: str, name: str) -> list[Case]:
        return [case for case in grading(cases, head) if case.example.allowed(head) == {name}]

    into.figures |= {
        "View: clear frames called clear": _share(
            known_as("view", "clear"), lambda c: c.seen.clear
        ),
        "View: poor frames called unclear": _share(
            known_as("view", "poor"), lambda c: not c.seen.clear
        ),
        "Light: white called white": _share(
            known_as("light", "white"), lambda c: c.seen.light == "white"
        ),
        "Light: enhanced called enhanced": _share(
            known_as("light", "enhanced"), lambda c: c.seen.light == "enhanced"
        ),
    }


def _grade(
    output: str, truths: list[tuple[Case, str]], calls: list[tuple[Case, str, bool]], into: Verdicts
) -> None:
    """`truths` is all there was to find; `calls` is all that the pack said, right or wrong."""
    precision = proportion([right for *_, right in calls], [case.group for case, *_ in calls])
    hits = Counter(id(case) for case, _, right in calls if right)
    found = []
    for case, _ in truths:
        found.append(hits[id(case)] > 0)
        hits[id(case)] -= 1
    recall = proportion(found, [case.group for case, _ in truths])
    into.figures |= {
        f"{output.capitalize()}: precision": precision,
        f"{output.capitalize()}: recall": recall,
    }
    frames = Counter(name for _, name in {(id(case), name) for case, name in truths})
    tally = Counter((name, right) for _, name, right in calls)
    value, low, high = (
        np.nan_to_num([precision.value, precision.low, precision.high]).round(4).tolist()
    )
    into.evidence[output] = Evidence(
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


def _share(cases: list[Case], holds: Callable[[Case], bool]) -> Figure:
    return proportion([holds(case) for case in cases], groups_of(cases))


def _best(chances: Mapping[str, float]) -> str | None:
    return max(chances, key=chances.__getitem__, default=None)
