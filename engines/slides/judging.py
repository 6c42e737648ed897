"""Judges a slide model on held-out fields, mosaics and slides, and writes its card."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from appliance.geometry import Array
from appliance.histology import TIERS
from appliance.slides.manifest import Clearance, Measured, SlideManifest
from appliance.slides.model import SlideModel
from appliance.wording import NOT_A_DEVICE
from engines.evaluation.card import interval, table, tests_table
from engines.evaluation.statistics import Figure, auroc, balanced_accuracy, estimate, proportion
from engines.evaluation.verdicts import Test, Verdicts
from engines.slides.maps import FeatureMap, by_case, mosaic
from engines.slides.specimens import Specimen

AUROC, BALANCED = "two-tier AUROC", "three-tier balanced accuracy"


@dataclass(frozen=True)
class Answers:
    tiers: Array
    probabilities: Array
    groups: list[str]

    @property
    def test(self) -> Test:
        """Adenoma or carcinoma, against negative."""
        scores = 1 - self.probabilities[:, 0]
        return Test(self.tiers > 0, scores, scores >= 0.5, self.groups)

    @property
    def figures(self) -> dict[str, Figure]:
        test, called = self.test, self.probabilities.argmax(1)
        return {
            AUROC: estimate(lambda w: auroc(w, test.truth, test.scores), self.groups),
            BALANCED: estimate(lambda w: balanced_accuracy(w, self.tiers, called), self.groups),
        }


def answer(model: SlideModel, held_out: Mapping[Specimen, FeatureMap]) -> dict[str, Answers]:
    """What has no tissue gets no opinion, and counts as an even one."""
    fields = [found for specimen, found in held_out.items() if not specimen.whole]
    levels = {
        "Fields": fields,
        "Mosaics": [mosaic(case) for case in by_case(f for f in fields if f.tissue.any()).values()],
        "Slides": [found for specimen, found in held_out.items() if specimen.whole],
    }

    def chances(found: FeatureMap) -> Array:
        votes = model.score_map(found.features, found.tissue).probabilities
        return np.full(len(TIERS), 1 / len(TIERS)) if votes is None else votes

    return {
        level: Answers(
            np.array([found.tier for found in maps]),
            np.array([chances(found) for found in maps]),
            [found.group for found in maps],
        )
        for level, maps in levels.items()
        if maps
    }


def clearance(slides: Sequence[Specimen], answers: Answers, threshold: float) -> Clearance | None:
    cleared, ill = answers.probabilities[:, 0] >= threshold, answers.tiers > 0
    if ill.all() or not ill.any():
        return None
    verdicts = Verdicts()
    verdicts.grade(
        "negative",
        [(slide, "negative") for slide in slides if not slide.tier],
        [(s, "negative", not s.tier) for s, called in zip(slides, cleared, strict=True) if called],
    )
    sensitivity = proportion(~cleared[ill], np.array(answers.groups)[ill].tolist())
    return Clearance(
        negative_calls=verdicts.evidence["negative"], sensitivity=measured(sensitivity)
    )


def measured(figure: Figure) -> Measured:
    value, low, high = np.round([figure.value, figure.low, figure.high], 4).tolist()
    return Measured(value=value, interval=(low, high), n=figure.n, groups=figure.groups)


def comparison(variants: Mapping[str, Mapping[str, Answers]]) -> str:
    rows = (
        (
            name,
            level,
            *(interval(f, 3) for f in found.figures.values()),
            str(len(found.groups)),
            str(len(set(found.groups))),
        )
        for name, levels in variants.items()
        for level, found in levels.items()
    )
    header = "", "On", "Two-tier AUROC", "Three-tier balanced accuracy", "n", "Cases"
    return table(header, sorted(rows, key=lambda row: row[1]))


def slide_card(
    manifest: SlideManifest, levels: Mapping[str, Answers], fold: int, prevalence: float, notes: str
) -> str:
    def confusion(found: Answers, tier: int) -> Array:
        return np.bincount(found.probabilities.argmax(1)[found.tiers == tier], minlength=len(TIERS))

    sections = [
        f"# Slide pack `{manifest.name}`",
        f"{manifest.notice} {NOT_A_DEVICE} The weights are {manifest.licence}.",
        f"A patch CNN cut from `{manifest.backbone}`, in INT8; then a RACNN and a random forest, "
        "in float. It tells apart negative for dysplasia, adenoma and carcinoma.",
        "## Figures",
        f"Fold {fold}, through the pack's graphs and the appliance's own reading. Brackets are 95% "
        "intervals, bootstrapped by case. Two tiers set adenoma and carcinoma against negative. A "
        "mosaic is all of one case's fields side by side, named by the worst; it is no slide. Park "
        "et al. 2021 report a two-tier AUROC of 0.979 on gastric slides, which is another task.",
        comparison({"This pack": levels}),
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
        tests_table({level: found.test for level, found in levels.items()}, prevalence),
        "## Training data",
        table(
            ("Set", "Files", "Makers", "Terms"),
            ((c.name, str(c.frames), c.makers, c.licence) for c in manifest.training_data),
        ),
    ]
    return "\n\n".join([*sections, *(["## Limits", notes.strip()] if notes else [])]) + "\n"
