"""SIMULATED exams, strung together from a real classifier's outputs on GastroHUN's stills.

A visit to a station is a run of looks. Each look is the output for one still of that station, right
or wrong, held for a while. So errors are real in kind and rate, and their duration is ours to set.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.special import softmax

from appliance.clinical.anatomy import STATION_REGIONS, STATIONS
from appliance.geometry import Array
from appliance.spreadsheet import read_table

Part = Literal["train", "tune", "test"]

OUTPUTS = Path("gastrohun-tables", "classifier_outputs.csv")
CLASSES = (*STATIONS, "OTHERCLASS")
RATE_HZ = 10
ERROR_DURATIONS_S = (0.1, 0.5, 1.0, 2.0, 4.0)
PARTS: tuple[Part, ...] = ("train", "tune", "test")
"""Patients are dealt out to these in turn, in the order of their numbers."""
_SEEDS: dict[Part, int] = {"train": 1, "tune": 2, "test": 3}

_SKIPPED_SHARE = 0.2  # WISENSE's unaided arm missed 22.5%
_SKIPS_A_REGION = 0.25
_REVISITED_SHARE = 0.3
_MEDIAN_VISIT_S = 5.0
_JITTER = 0.3  # of logits, from frame to frame
_SMALLEST_CHANCE = 5e-5  # the table is rounded to four places
_OTHER = len(STATIONS)

Looks = dict[int, Array]
"""For each class, the log chances of the stills that most raters gave it."""


@dataclass(frozen=True)
class Exams:
    chances: Array
    """By exam, frame and class. All 0 for an unclear frame, and after the exam's end."""
    truth: Array
    """By exam and frame: the station in view, or the last class for none."""
    error_s: Array
    """For each exam, the mean time that a look lasts."""

    @property
    def visited(self) -> Array:
        return np.stack([(self.truth == k).any(axis=1) for k in range(len(STATIONS))], axis=1)


def read_looks(data_folder: Path, part: Part) -> Looks:
    rows = read_table(data_folder / OUTPUTS, "patient", "triple_agreement")
    patients = sorted({int(row["patient"]) for row in rows})[PARTS.index(part) :: len(PARTS)]
    found = defaultdict(list)
    for row in rows:
        if int(row["patient"]) in patients and row["triple_agreement"]:
            label = CLASSES.index(row["triple_agreement"])
            found[label].append([float(row[name.lower()]) for name in CLASSES])
    return {label: np.log(np.maximum(table, _SMALLEST_CHANCE)) for label, table in found.items()}


def simulate(looks: Looks, part: Part, count: int) -> Exams:
    rng, error_s = np.random.default_rng(_SEEDS[part]), np.resize(ERROR_DURATIONS_S, count)
    played = [_play(_route(rng), looks, look_s, rng) for look_s in error_s]
    longest = max(len(truth) for _, truth in played)
    exams = Exams(
        np.zeros((count, longest, len(CLASSES)), np.float32),
        np.full((count, longest), _OTHER),
        error_s,
    )
    for number, (chances, truth) in enumerate(played):
        exams.chances[number, : len(truth)], exams.truth[number, : len(truth)] = chances, truth
    return exams


def _route(rng: np.random.Generator) -> list[int]:
    """Half follow the protocol, a quarter take its levels in any order, a quarter have no order."""
    kept = rng.random(len(STATIONS)) > _SKIPPED_SHARE
    if rng.random() < _SKIPS_A_REGION:
        regions = np.array(list(STATION_REGIONS.values()))
        kept &= regions != rng.choice(np.unique(regions))
    route, style = np.flatnonzero(kept).tolist(), rng.random()
    if style > 0.5:
        rng.shuffle(route)
    if style > 0.75:
        turns = rng.permutation(7)
        route.sort(key=lambda station: turns[int(STATIONS[station][1])])
    for station in rng.choice(route, round(_REVISITED_SHARE * len(route))):
        route.insert(rng.integers(len(route) + 1), int(station))
    return route


def _play(
    route: list[int], looks: Looks, look_s: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    def view(label: int, frames: int) -> Array:
        changes = rng.random(frames) < 1 / (look_s * RATE_HZ)
        return np.asarray(rng.choice(looks[label], frames + 1)[changes.cumsum()])

    parts, truth, clear = [], [], []
    for station, following in pairwise([*route, _OTHER]):
        visit = round(np.clip(rng.lognormal(np.log(_MEDIAN_VISIT_S), 0.45), 2, 15) * RATE_HZ)
        passage, kind = round(rng.uniform(0.5, 3) * RATE_HZ), rng.random()
        # A passage is too blurred to use, or shows no station, or fades from one to the next.
        fade = np.linspace(0, 1, passage)[:, None]
        faded = (1 - fade) * view(station, passage) + fade * view(following, passage)
        parts += [view(station, visit), view(_OTHER, passage) if kind > 0.8 else faded]
        truth += [station] * visit + [_OTHER] * passage
        clear += [True] * visit + [kind > 0.4] * passage
    logits = np.concatenate(parts)
    chances = softmax(logits + rng.normal(0, _JITTER, logits.shape), axis=1)
    return chances * np.array(clear)[:, None], np.array(truth)
