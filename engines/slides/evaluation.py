"""Judges a slide model on held-out fields, mosaics and slides, and writes its card."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from appliance.clinical.histology import TIERS
from appliance.clinical.wording import NOT_A_DEVICE
from appliance.geometry import Array
from appliance.slides.manifest import Clearance, Measured, SlideManifest
from appliance.slides.model import FEATURES, Scored, SlideModel
from appliance.slides.triage import is_clear
from engines.evaluation.card import card_text, interval, table, tests_table
from engines.evaluation.results import Results, Test
from engines.evaluation.statistics import Figure, auroc, balanced_accuracy, estimate, proportion
from engines.slides.maps import FeatureMap, by_case, mosaic
from engines.slides.specimens import Specimen

ANSWERED = "answered"
AUROC, BALANCED = "two-tier AUROC", "three-tier balanced accuracy"


@dataclass(frozen=True)
class Answers:
    """Its figures are of those that got an answer."""

    every_tier: Array
    scored: Sequence[Scored]
    every_group: Sequence[str]

    @cached_property
    def answered(self) -> Array:
        return np.array([found.probabilities is not None for found in self.scored])

    @cached_property
    def probabilities(self) -> Array:
        given = [found.probabilities for found in self.scored if found.probabilities is not None]
        return np.reshape(given, (-1, len(TIERS)))

    @property
    def tiers(self) -> Array:
        return np.asarray(self.every_tier[self.answered])

    @property
    def groups(self) -> list[str]:
        return list(compress(self.every_group, self.answered))

    @property
    def test(self) -> Test:
        """Adenoma or carcinoma, against negative."""
        scores = 1 - self.probabilities[:, 0]
        return Test(self.tiers > 0, scores, scores >= 0.5, self.groups)

    @property
    def has_both_sides(self) -> bool:
        return len(set(self.tiers > 0)) == 2

    @property
    def figures(self) -> dict[str, Figure]:
        figures = {ANSWERED: proportion(self.answered, list(self.every_group))}
        if self.has_both_sides:
            test, called = self.test, self.probabilities.argmax(1)
            figures[AUROC] = estimate(lambda w: auroc(w, test.truth, test.scores), self.groups)
            figures[BALANCED] = estimate(
                lambda w: balanced_accuracy(w, self.tiers, called), self.groups
            )
        return figures


def answers_to(model: SlideModel, maps: Sequence[FeatureMap]) -> Answers:
    scored = [
        model.score_map(found.features[..., :FEATURES], found.tissue, *model.judge(found.features))
        for found in maps
    ]
    return Answers(np.array([found.tier for found in maps]), scored, [m.group for m in maps])


def answer(model: SlideModel, held_out: Mapping[Specimen, FeatureMap]) -> dict[str, Answers]:
    fields = [found for specimen, found in held_out.items() if not specimen.whole]
    cases = by_case(field for field in fields if field.tissue.any()).values()
    levels = {
        "Fields": fields,
        "Mosaics": list(map(mosaic, cases)),
        "Slides": [found for specimen, found in held_out.items() if specimen.whole],
    }
    return {level: answers_to(model, maps) for level, maps in levels.items() if maps}


def clearance(slides: Sequence[Specimen], answers: Answers, threshold: float) -> Clearance | None:
    cleared = np.array([is_clear(scored, threshold) for scored in answers.scored])
    ill = answers.every_tier > 0
    if ill.all() or not ill.any():
        return None
    results = Results()
    results.grade(
        "negative",
        [(slide, "negative") for slide in slides if not slide.tier],
        [(s, "negative", not s.tier) for s, called in zip(slides, cleared, strict=True) if called],
    )
    sensitivity = proportion(~cleared[ill], np.array(answers.every_group)[ill].tolist())
    return Clearance(negative_calls=results.evidence["negative"], sensitivity=measured(sensitivity))


def measured(figure: Figure) -> Measured:
    value, low, high = np.round([figure.value, figure.low, figure.high], 4).tolist()
    return Measured(value=value, interval=(low, high), n=figure.n, groups=figure.groups)


def comparison(variants: Mapping[str, Mapping[str, Answers]]) -> str:
    def row(name: str, level: str, found: Answers) -> tuple[str, ...]:
        figures = found.figures
        given = (
            interval(figures[f], 3) if f in figures else "" for f in (ANSWERED, AUROC, BALANCED)
        )
        return name, level, *given, str(len(found.scored)), str(len(set(found.every_group)))

    rows = (row(name, *level) for name, levels in variants.items() for level in levels.items())
    header = "", "On", "Answered", "Two-tier AUROC", "Three-tier balanced accuracy", "n", "Cases"
    return table(header, sorted(rows, key=lambda row: row[1]))


def by_laboratory(laboratories: Mapping[str, Answers]) -> str:
    """Right and wrong are of two tiers, by the likeliest of the three."""

    def counts(found: Answers, ill: bool) -> list[str]:
        calls = found.probabilities.argmax(1)[(found.tiers > 0) == ill] > 0
        given = (
            np.sum((found.every_tier > 0) == ill),
            len(calls),
            sum(calls == ill),
            sum(calls != ill),
        )
        return list(map(str, given))

    return table(
        ("Laboratory", "Truth", "n", "Answered", "Right", "Wrong"),
        (
            (name, "Neoplastic" if ill else "Benign", *counts(found, ill))
            for name, found in laboratories.items()
            for ill in (False, True)
        ),
    )


def slide_card(
    manifest: SlideManifest,
    levels: Mapping[str, Answers],
    laboratories: Mapping[str, Answers],
    fold: int,
    prevalence: float,
    notes: str,
) -> str:
    def confusion(found: Answers, tier: int) -> Array:
        return np.bincount(found.probabilities.argmax(1)[found.tiers == tier], minlength=len(TIERS))

    sections = [
        f"{manifest.notice} {NOT_A_DEVICE} The weights are {manifest.licence}.",
        f"A patch CNN cut from `{manifest.backbone}`, in INT8; then a RACNN and a random forest, "
        "in float. It tells apart negative for dysplasia, adenoma and carcinoma.",
        "## Figures",
        f"Fold {fold}, through the pack's graphs and the appliance's own reading. Brackets are 95% "
        "intervals, bootstrapped by case. Two tiers set adenoma and carcinoma against negative. A "
        "mosaic is all of one case's fields side by side, named by the worst; it is no slide. Park "
        "et al. 2021 report a two-tier AUROC of 0.979 on gastric slides, which is another task.",
        "It gives no answer where it knows too little of the tissue. The other figures are of "
        "those that got one.",
        comparison({"This pack": levels}),
        by_laboratory(laboratories),
        table(
            ("Truth", *(f"Called {tier}" for tier in TIERS)),
            (
                (f"{level}, {name}", *map(str, confusion(found, tier)))
                for level, found in levels.items()
                for tier, name in enumerate(TIERS)
            ),
        ),
        "Below, positive means that negative has a probability of 0.5 or less. "
        f"PPV, NPV and accuracy are at a prevalence of {prevalence:.0%}.",
        tests_table(
            {level: found.test for level, found in levels.items() if found.has_both_sides},
            prevalence,
        ),
    ]
    return card_text(f"Slide pack `{manifest.name}`", sections, manifest.training_data, notes)
