"""Held-out frames, each with what is true of it and what the appliance made of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from appliance.capture.frame import Frame
from appliance.capture.screen import Picture, Screen
from appliance.clinical.anatomy import SITE_REGIONS
from appliance.exam.observation import Observation, Signal
from appliance.geometry import Box, overlap, place
from appliance.inference.engine import Engine
from appliance.inference.history import History
from appliance.terminal import track
from engines.data.example import Example
from engines.data.mask_files import Mask
from engines.data.recipe import DataSet, Recipe
from engines.data.vocabulary import allowed


@dataclass(frozen=True)
class Case:
    example: Example
    data: DataSet
    seen: Observation
    picture_box: Box

    @property
    def group(self) -> str:
        return self.example.group

    @property
    def true_sites(self) -> frozenset[str]:
        """By the makers' labels alone: ours may teach, but never grade."""
        return allowed("site", self.example.tags)

    @property
    def true_regions(self) -> set[str | None]:
        return {SITE_REGIONS.get(site) for site in self.true_sites}

    def true_boxes(self, label: str) -> list[Box]:
        return [found.box for found in self.example.annotations if found.label == label]

    def true_masks(self, label: str) -> list[Mask]:
        """Empty unless every lesion of this label has one."""
        masks = [found.mask for found in self.example.annotations if found.label == label]
        return [mask for mask in masks if mask] if all(masks) else []

    def detections(self, label: str, least_overlap: float) -> list[tuple[float, bool]]:
        """Each detection's score, best first, and whether it is the first to match a true box."""
        unmatched, results = self.true_boxes(label), []
        for lesion in self.seen.lesions:
            if lesion.label == label:
                overlaps = [overlap(place(lesion.box, self.picture_box), box) for box in unmatched]
                right = max(overlaps, default=0) >= least_overlap
                if right:
                    del unmatched[int(np.argmax(overlaps))]
                results.append((lesion.score, right))
        return results


def observe_all(examples: Sequence[Example], recipe: Recipe, engine: Engine) -> list[Case]:
    cases = []
    for example in track(examples, "Scoring"):
        picture = picture_of(example, engine.manifest.input_size)
        cases.append(case_of(example, recipe, picture, engine.observe(picture, 0)))
    return cases


def play_video(
    video: list[Example], recipe: Recipe, engine: Engine, history: History
) -> list[Case]:
    screen, cases = Screen(None, engine.manifest.input_size), []
    history.forget()
    for number, example in enumerate(video):
        assert example.rate_hz
        frame = Frame(number, number / example.rate_hz, example.screen(), 0.0)
        picture = screen.read(frame)
        cases.append(
            case_of(example, recipe, picture, engine.observe(picture, frame.time_s, history))
        )
    return cases


def case_of(example: Example, recipe: Recipe, picture: Picture | Signal, seen: Observation) -> Case:
    (data,) = (data for data in recipe.data if data.name == example.data_set)
    return Case(
        example, data, seen, picture.layout.box if isinstance(picture, Picture) else (0, 0, 1, 1)
    )


def picture_of(example: Example, side: int) -> Picture | Signal:
    """The example as `gastrowatch analyse` would give it to the network."""
    return Screen(None, side).read_still(Frame(0, 0.0, example.screen(), 0.0))


def small_pictures(examples: Sequence[Example], side: int) -> list[Picture]:
    """Without their whole screens, so that hundreds fit in memory."""
    found = (picture_of(example, side) for example in examples)
    return [
        replace(p, frame=replace(p.frame, screen=p.pixels), reduced=None)
        for p in found
        if isinstance(p, Picture)
    ]


def grading(cases: Sequence[Case], output: str) -> list[Case]:
    return [case for case in cases if output in case.data.grades]


def groups_of(cases: Sequence[Case]) -> list[str]:
    return [case.group for case in cases]
