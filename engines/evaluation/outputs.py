"""Judges each output of a pack on the cases that can speak for it."""

from collections.abc import Sequence

from appliance.exam.observation import Abilities
from engines.evaluation.cases import Case, grading
from engines.evaluation.lesions import judge_lesions
from engines.evaluation.presence import judge_presence
from engines.evaluation.results import Results, share
from engines.evaluation.shortcut import judge_shortcut
from engines.evaluation.sites import judge_regions, judge_stations


def judge(cases: Sequence[Case], abilities: Abilities) -> Results:
    results = Results()
    judge_regions(cases, abilities, results)
    judge_stations(grading(cases, "stations"), abilities, results)
    for label in abilities.lesions:
        searched = [case for case in grading(cases, label) if label in case.example.searched]
        judge_lesions(searched, label, abilities, results)
    judge_presence(grading(cases, "presence"), results)
    _judge_view(cases, results)
    judge_shortcut(cases, results)
    results.figures = {name: figure for name, figure in results.figures.items() if figure.n}
    return results


def _judge_view(cases: Sequence[Case], into: Results) -> None:
    def known_as(head: str, name: str) -> list[Case]:
        return [case for case in grading(cases, head) if case.example.allowed(head) == {name}]

    into.figures |= {
        "View: clear frames called clear": share(known_as("view", "clear"), lambda c: c.seen.clear),
        "View: poor frames called unclear": share(
            known_as("view", "poor"), lambda c: not c.seen.clear
        ),
        "Light: white called white": share(
            known_as("light", "white"), lambda c: c.seen.light == "white"
        ),
        "Light: enhanced called enhanced": share(
            known_as("light", "enhanced"), lambda c: c.seen.light == "enhanced"
        ),
    }
