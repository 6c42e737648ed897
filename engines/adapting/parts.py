"""Trains the parts that a unit's labels add to a pack: one for sites, and one for lesions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from engines.adapting.split import site_class
from engines.data.example import Example
from engines.data.prepare import damped_weights, prepare
from engines.data.recipe import Recipe, Schedule
from engines.data.vocabulary import CLASSES
from engines.quantization.export import one_picture, to_onnx
from engines.training.branch_training import LesionTraining, SiteTraining
from engines.training.network import LesionBranch, SceneBranch, normalised
from engines.training.weights import StartingPack

LESION_OUTPUTS = ("scores", "extents", "outlines")
_SITE_ZOOM_ROOM = 1.4


@dataclass(frozen=True)
class Part:
    classes: tuple[str, ...]
    graph: onnx.ModelProto
    """In FP32, from the picture."""
    weights: dict[str, Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class Trainer:
    start: StartingPack
    recipe: Recipe
    device: torch.device
    steps: int | None
    scratch: Path

    def sites(self, examples: Sequence[Example]) -> Part:
        named = frozenset[str]().union(*(example.allowed("site") for example in examples))
        taught = tuple(site for site in CLASSES["site"] if site in named)
        steps = self.steps or min(1500, 120 + len(examples) // 2)
        plan = Schedule(steps=steps, batch=32, learning_rate=1.5e-4, video_look=0.3)
        recipe, network = self.recipe.model_copy(update={"training": plan}), self.recipe.network
        torch.manual_seed(recipe.seed)
        branch = SceneBranch(network, taught)
        self.start.fill_sites(branch, taught)
        data = prepare(examples, recipe, round(network.scene_side * _SITE_ZOOM_ROOM))
        weights = damped_weights([tuple(site_class(example)) for example in examples]) ** 2
        training = SiteTraining(branch, recipe, taught, data.to(self.device), weights)
        return self._part(training.run(self.scratch / "sites.pt"), taught, "sites", ("site",))

    def lesions(self, examples: Sequence[Example], labels: tuple[str, ...]) -> Part:
        steps = self.steps or min(1000, 150 + len(examples) // 2)
        plan = Schedule(
            steps=steps, batch=16, learning_rate=4e-4, video_look=0.45, crop=160, hard_negatives=2
        )
        recipe = self.recipe.model_copy(update={"lesion_training": plan, "lesions": labels})
        torch.manual_seed(recipe.seed)
        branch = LesionBranch(recipe.network, len(labels))
        self.start.fill_lesions(branch, labels)
        data = prepare(examples, recipe, recipe.network.input_size)
        kinds = [frozenset(box.label for box in example.annotations) for example in examples]
        training = LesionTraining(branch, recipe, data.to(self.device), damped_weights(kinds))
        return self._part(
            training.run(self.scratch / "lesions.pt"), labels, "lesions", LESION_OUTPUTS
        )

    def _part(
        self, branch: nn.Module, classes: tuple[str, ...], name: str, outputs: Sequence[str]
    ) -> Part:
        graph = to_onnx(
            _Outputs(branch, outputs), one_picture(self.recipe.network.input_size), outputs
        )
        return Part(classes, graph, branch.state_dict(prefix=f"{name}."))


class _Outputs(nn.Module):
    def __init__(self, branch: nn.Module, names: Sequence[str]) -> None:
        super().__init__()
        self.branch, self._names = branch, names

    def forward(self, picture: Tensor) -> tuple[Tensor, ...]:
        outputs = self.branch(normalised(picture))
        return tuple(outputs[name] for name in self._names)
