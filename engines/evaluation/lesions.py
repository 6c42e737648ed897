"""Judges a pack's marks and outlines for one lesion label."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import get_args

import cv2
import numpy as np

from appliance.clinical.anatomy import STATIONS
from appliance.clinical.wording import title
from appliance.exam.observation import MARK_OVERLAP, Abilities
from appliance.geometry import Array, size_of
from appliance.inference.manifest import Light
from engines.evaluation import statistics
from engines.evaluation.cases import Case, groups_of
from engines.evaluation.results import Results, Test, recall_of, share
from engines.evaluation.statistics import estimate, proportion

_AP_OVERLAP = 0.5
_GROUPS_A_LIGHT = 10


def judge_lesions(cases: list[Case], label: str, abilities: Abilities, into: Results) -> None:
    threshold = abilities.lesions[label]
    lesions = [(case, label) for case in cases for _ in case.true_boxes(label)]
    if not lesions:
        return
    name = title(label)
    lights = tuple(
        light
        for light in get_args(Light)
        if len({case.group for case, _ in lesions if case.seen.light == light}) >= _GROUPS_A_LIGHT
    )
    # With too few in any light there is no grade to protect, and the figures cover them all.
    lights = lights or get_args(Light)
    graded = replace(abilities, lights={label: frozenset(lights)})

    def shows(case: Case) -> bool:
        seen = case.seen
        return seen.clear and graded.looks_for(label, seen.light, graded.region_of(seen))

    def marked(case: Case, least_overlap: float = MARK_OVERLAP) -> list[bool]:
        found = case.detections(label, least_overlap) if shows(case) else []
        return [right for score, right in found if score >= threshold]

    marks = [(case, label, right) for case in cases for right in marked(case)]
    into.grade(label, lesions, marks)
    into.evidence[label] = into.evidence[label].model_copy(update={"lights": lights})
    by_set = defaultdict(list)
    for case in cases:
        by_set[case.data.name].append(case)
    for data_set, members in by_set.items():
        if any(case.true_boxes(label) for case in members):
            into.figures[f"{name}: AP50 on {data_set}"] = estimate(
                ap50_statistic(members, label), groups_of(members)
            )
    tight = [(right, case.group) for case in cases for right in marked(case, _AP_OVERLAP)]
    into.figures[f"{name}: precision at an overlap of {_AP_OVERLAP}"] = proportion(
        [right for right, _ in tight], [group for _, group in tight]
    )
    oesophageal = [(case, label) for case, _ in lesions if case.true_regions == {"oesophagus"}]
    into.figures[f"{name}: recall in the oesophagus"] = recall_of(oesophageal, marks)
    outlined = [case for case in cases if case.true_masks(label) and any(marked(case))]
    dice = np.array([_dice(case, label, threshold) for case in outlined])
    into.figures[f"{name}: outline's Dice where marked"] = estimate(
        lambda w: w @ dice / w.sum(axis=1), groups_of(outlined)
    )
    healthy = [c for c in cases if not c.example.annotations and c.true_sites <= set(STATIONS)]
    into.figures[f"{name}: lesion-free gastric stills marked"] = share(
        healthy, lambda c: bool(marked(c))
    )
    into.tests[label] = Test(
        np.array([bool(case.true_boxes(label)) for case in cases]),
        np.array([max(case.detections(label, _AP_OVERLAP), default=(0.0,))[0] for case in cases]),
        np.array([bool(marked(case)) for case in cases]),
        groups_of(cases),
    )


def ap50_statistic(cases: list[Case], label: str) -> Callable[[Array], Array]:
    found = [
        (row, *hit) for row, case in enumerate(cases) for hit in case.detections(label, _AP_OVERLAP)
    ]
    rows, scores, right = np.array(found, float).reshape(-1, 3).T
    counts = np.array([len(case.true_boxes(label)) for case in cases])
    return lambda w: statistics.average_precision(w[:, rows.astype(int)], right, scores, w @ counts)


def _dice(case: Case, label: str, threshold: float) -> float:
    """All of a frame's marked outlines against all of its masks."""
    size = size_of(case.example.screen())
    truth = np.any([mask.read(size) > 127 for mask in case.true_masks(label)], axis=0)
    drawn, corners = np.zeros(truth.shape, np.uint8), np.reshape(case.picture_box, (2, 2))
    for lesion in case.seen.lesions:
        if lesion.label == label and lesion.score >= threshold and lesion.outline:
            points = corners[0] + np.multiply(lesion.outline, corners[1] - corners[0])
            cv2.fillPoly(drawn, [points.round().astype(np.int32)], (1,))
    return float(2 * drawn[truth].sum() / (drawn.sum() + truth.sum()))
