"""Everson's network: no dense layer, and a class map at every resolution of the encoder.

A class's score is the mean of its maps, so the maps are the decision and not a guess at it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from engines.tasks.recipe import TaskRecipe
from engines.training.network import create_backbone, normalised

_MAP_STRIDE = 4


class ActivationNetwork(nn.Module):
    def __init__(self, recipe: TaskRecipe) -> None:
        super().__init__()
        side = recipe.input_size
        self.encoder = create_backbone(recipe.backbone, recipe.pretrained, side, features_only=True)
        depths: list[int] = self.encoder.feature_info.channels()  # type: ignore[union-attr, operator]
        self.heads = nn.ModuleList(nn.Conv2d(depth, len(recipe.classes), 1) for depth in depths)
        self._map_side = side // _MAP_STRIDE

    def class_maps(self, pictures: Tensor) -> list[Tensor]:
        levels = self.encoder(normalised(pictures))
        return [head(level).float() for head, level in zip(self.heads, levels, strict=True)]

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Logits; and maps by picture, resolution and class, each against the classes' mean."""
        maps = self.class_maps(pictures)
        resized = torch.stack([F.interpolate(m, self._map_side, mode="bilinear") for m in maps], 1)
        return level_logits(maps).sum(0), resized - resized.mean(2, keepdim=True)


def level_logits(maps: list[Tensor]) -> Tensor:
    return torch.stack([level.mean((2, 3)) for level in maps])
