"""Judges a task on held-out pictures, by frame and by patient."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from appliance.exam.opinions import UNCERTAIN, Opinion
from appliance.geometry import Array
from appliance.wording import title
from engines.evaluation import statistics
from engines.evaluation.statistics import Figure, estimate, proportion
from engines.evaluation.verdicts import Test, Verdicts
from engines.tasks.recipe import TaskRecipe
from engines.tasks.samples import Sample


def judge_task(recipe: TaskRecipe, samples: Sequence[Sample], chances: Array) -> Verdicts:
    """A patient's answer is the mean over their frames of one class, as a finding's is."""
    frames, patients = [], defaultdict[tuple[str, str], Opinion](Opinion)
    for sample, row in zip(samples, chances.tolist(), strict=True):
        own, key = dict(zip(recipe.classes, row, strict=True)), (sample.group, sample.label)
        frames.append((*key, Opinion().with_frame(own)))
        patients[key] = patients[key].with_frame(own)

    verdicts = Verdicts()
    answers = [opinion.answer(recipe.sure, recipe.classes) for *_, opinion in frames]
    calls = [(s, a, a == s.label) for s, a in zip(samples, answers, strict=True) if a != UNCERTAIN]
    verdicts.grade(recipe.name, [(sample, sample.label) for sample in samples], calls)
    verdicts.figures = {
        "Answers that are right": verdicts.figures[f"{title(recipe.name)}: precision"],
        "Pictures rightly answered": verdicts.figures[f"{title(recipe.name)}: recall"],
    }
    for level, rows in (
        ("Per frame", frames),
        ("Per patient", [(*k, v) for k, v in patients.items()]),
    ):
        figures, verdicts.tests[level] = _figures(recipe, rows)
        verdicts.figures |= {f"{level}: {name}": figure for name, figure in figures.items()}
    return verdicts


def _figures(
    recipe: TaskRecipe, rows: list[tuple[str, str, Opinion]]
) -> tuple[dict[str, Figure], Test]:
    groups, opinions = [group for group, *_ in rows], [opinion for *_, opinion in rows]
    right = np.array([opinion.likeliest == label for _, label, opinion in rows])
    confidence = np.array([opinion.confidence for opinion in opinions])
    sure, mildest = confidence >= recipe.sure, recipe.classes[0]
    figures = {
        "accuracy, made to answer": proportion(right, groups),
        "uncertain": proportion(~sure, groups),
        "accuracy of the rest": proportion(right[sure], np.array(groups)[sure].tolist()),
        "error of its confidence": estimate(
            lambda w: statistics.calibration_error(w, right, confidence), groups
        ),
    }
    return figures, Test(
        np.array([label != mildest for _, label, _ in rows]),
        np.array([1 - opinion.chances[mildest] for opinion in opinions]),
        np.array([opinion.likeliest != mildest for opinion in opinions]),
        groups,
    )
