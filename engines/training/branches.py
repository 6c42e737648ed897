"""Gives each branch of a recipe's network its pictures and first weights, and trains it."""

from collections.abc import Sequence
from typing import Any, Literal

import torch

from engines.data.example import Example
from engines.data.prepare import prepare, sampling_weights
from engines.data.recipe import Recipe, Schedule
from engines.data.vocabulary import site_classes
from engines.training.branch_training import LesionTraining, SceneTraining
from engines.training.network import LesionBranch, SceneBranch
from engines.training.weights import starting_pack

Branch = Literal["scene", "lesions"]
BRANCHES: tuple[Branch, ...] = ("scene", "lesions")

_SCENE_ZOOM_ROOM = 1.6
_DESCRIPTIVE = {"makers", "licence", "grades", "groups_are_patients", "path"}


def sites_of(examples: Sequence[Example]) -> tuple[str, ...]:
    return site_classes(example.allowed("site") for example in examples)


def plan_of(recipe: Recipe, branch: Branch) -> dict[str, Any]:
    """The part of a recipe that shapes this branch's weights."""
    if branch == "scene":
        schedule, others = recipe.training, {"lesion_share", "pyramid_channels"}
    else:
        schedule, others = recipe.lesion_schedule, {"share", "scene_size", "factorised_stations"}
    return {
        "seed": recipe.seed,
        "lesions": list(recipe.lesions),
        "network": recipe.network.model_dump(mode="json", exclude=others),
        "training": schedule.model_dump(mode="json"),
        "data": [d.model_dump(mode="json", exclude=_DESCRIPTIVE | others) for d in recipe.data],
        "shares": _shares(recipe, branch),
    }


def scene_training(
    recipe: Recipe, examples: Sequence[Example], device: torch.device
) -> SceneTraining:
    plan, sites, start = recipe.network, sites_of(examples), starting_pack(recipe.network)
    torch.manual_seed(recipe.seed)
    branch = SceneBranch(plan, sites, plan.pretrained and not start)
    if start:
        start.fill_scene(branch, sites, plan.factorised_stations)
    data = prepare(examples, recipe, round(plan.scene_side * _SCENE_ZOOM_ROOM))
    weights = sampling_weights(examples, _shares(recipe, "scene"))
    return SceneTraining(branch, recipe, sites, data.to(device), weights)


def lesion_training(
    recipe: Recipe, examples: Sequence[Example], device: torch.device
) -> LesionTraining:
    plan, shares, start = recipe.network, _shares(recipe, "lesions"), starting_pack(recipe.network)
    taught = [e for e in examples if shares[e.data_set] and (e.searched or e.annotations)]
    if not taught:  # its outputs will be off, but it still needs statistics that INT8 can hold
        taught, shares = list(examples[:256]), _shares(recipe, "scene")
        recipe = recipe.model_copy(update={"lesion_training": Schedule(steps=20, batch=8)})
    torch.manual_seed(recipe.seed)
    branch = LesionBranch(plan, len(recipe.lesions), plan.pretrained and not start)
    if start:
        start.fill_lesions(branch, recipe.lesions)
    data = prepare(taught, recipe).to(device)
    return LesionTraining(branch, recipe, data, sampling_weights(taught, shares))


def _shares(recipe: Recipe, branch: Branch) -> dict[str, float]:
    return {
        data.name: data.share
        if branch == "scene" or data.lesion_share is None
        else data.lesion_share
        for data in recipe.data
    }
