"""Judges where a pack says the scope is: regions and stations."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from appliance.clinical.anatomy import REGIONS, STATIONS
from appliance.exam.observation import Abilities
from engines.evaluation import statistics
from engines.evaluation.cases import Case, grading, groups_of
from engines.evaluation.results import Results, Test, share
from engines.evaluation.statistics import Figure, estimate


def judge_regions(cases: Sequence[Case], abilities: Abilities, into: Results) -> None:
    def given(case: Case) -> str | None:
        return abilities.region_of(case.seen)

    unknown = [c for c in cases if c.true_regions == {None} and "outside" not in c.example.tags]
    into.figures["Unknown anatomy: given a region"] = share(unknown, lambda c: bool(given(c)))
    graded = grading(cases, "regions")
    labelled = [(c, name) for c in graded for name in REGIONS if c.true_regions == {name}]
    if not labelled:
        return
    calls = [(c, call, call in c.true_regions) for c in graded if (call := given(c))]
    # A vague label cannot show a call to be right, but can show it to be wrong.
    calls = [(c, name, right) for c, name, right in calls if not right or len(c.true_regions) == 1]
    into.grade("regions", labelled, calls)
    frames = [case for case, _ in labelled]
    gastric = [case for case, name in labelled if name != "oesophagus"]
    for title, members in (("accuracy", frames), ("accuracy in the stomach", gastric)):
        into.figures[f"Regions: {title}"] = share(
            members, lambda c: _best(c.seen.regions) in c.true_regions
        )
    into.confusion.update((name, given(case) or "none") for case, name in labelled)
    for region in dict.fromkeys(name for _, name in labelled):
        into.tests[region] = Test(
            np.array([name == region for _, name in labelled]),
            np.array([case.seen.regions.get(region, 0.0) for case in frames]),
            np.array([given(case) == region for case in frames]),
            groups_of(frames),
        )


def judge_stations(cases: list[Case], abilities: Abilities, into: Results) -> None:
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
        if (station := abilities.station_of(case.seen))
    ]
    into.grade("stations", labelled, calls)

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


def _best(chances: Mapping[str, float]) -> str | None:
    return max(chances, key=chances.__getitem__, default=None)
