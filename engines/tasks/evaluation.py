"""Judges a task on held-out pictures, by frame and by patient."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from appliance.clinical.wording import title
from appliance.exam.mean_answer import UNCERTAIN, MeanAnswer
from appliance.geometry import Array
from appliance.inference.manifest import Credit
from engines.evaluation import statistics
from engines.evaluation.card import card_text, figures_table, tests_table
from engines.evaluation.results import Results, Test
from engines.evaluation.statistics import Figure, estimate, proportion
from engines.tasks.recipe import TaskRecipe
from engines.tasks.samples import Sample


def judge_task(recipe: TaskRecipe, samples: Sequence[Sample], chances: Array) -> Results:
    """A patient's answer is the mean over their frames of one class, as a finding's is."""
    frames, patients = [], defaultdict[tuple[str, str], MeanAnswer](MeanAnswer)
    for sample, row in zip(samples, chances.tolist(), strict=True):
        own, key = dict(zip(recipe.classes, row, strict=True)), (sample.group, sample.label)
        frames.append((*key, MeanAnswer().with_frame(own)))
        patients[key] = patients[key].with_frame(own)

    results = Results()
    answers = [mean.answer(recipe.sure, recipe.classes) for *_, mean in frames]
    calls = [(s, a, a == s.label) for s, a in zip(samples, answers, strict=True) if a != UNCERTAIN]
    results.grade(recipe.name, [(sample, sample.label) for sample in samples], calls)
    results.figures = {
        "Answers that are right": results.figures[f"{title(recipe.name)}: precision"],
        "Pictures rightly answered": results.figures[f"{title(recipe.name)}: recall"],
    }
    for level, rows in (
        ("Per frame", frames),
        ("Per patient", [(*k, v) for k, v in patients.items()]),
    ):
        figures, results.tests[level] = _figures(recipe, rows)
        results.figures |= {f"{level}: {name}": figure for name, figure in figures.items()}
    return results


def _figures(
    recipe: TaskRecipe, rows: list[tuple[str, str, MeanAnswer]]
) -> tuple[dict[str, Figure], Test]:
    groups, means = [group for group, *_ in rows], [mean for *_, mean in rows]
    right = np.array([mean.likeliest == label for _, label, mean in rows])
    confidence = np.array([mean.confidence for mean in means])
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
        np.array([1 - mean.chances[mildest] for mean in means]),
        np.array([mean.likeliest != mildest for mean in means]),
        groups,
    )


def task_card(
    recipe: TaskRecipe, data: Sequence[Credit], method: str, results: Results, prevalence: float
) -> str:
    sections = [
        f"Tells apart: {', '.join(recipe.classes)}. The weights are {recipe.licence}. {method} "
        "Brackets are 95% intervals, by group. A patient's answer is the mean over their frames, "
        "and a group stands for a patient where none is known.",
        figures_table(results),
        f"Below, every picture must be answered, and all but {recipe.classes[0]} count as "
        f"positive. PPV, NPV and accuracy are at a prevalence of {prevalence:.0%}.",
        tests_table(results.tests, prevalence),
    ]
    return card_text(f"Task `{recipe.name}`", sections, data, recipe.notes)
