"""The patch CNN, and the representation-aggregation CNN (RACNN) that reads its features."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from appliance.clinical.histology import TIERS
from appliance.slides.model import FEATURES, OTHER, REACH
from engines.slides.recipe import PatchSchedule
from engines.training.network import create_backbone, normalised

_HIDDEN = 32


class PatchNetwork(nn.Module):
    """It gives features for the RACNN, the chance of other tissue, and a texture.

    The features keep only what tells tiers apart. The texture, from every stage, keeps the rest.
    """

    def __init__(self, plan: PatchSchedule) -> None:
        super().__init__()
        stages = list(range(min(1, plan.stage), plan.stage + 1))
        self.encoder = create_backbone(
            plan.backbone, plan.pretrained, plan.crop, features_only=True, out_indices=stages
        )
        depth = self.encoder.feature_info.channels()[-1]  # type: ignore[union-attr, operator]
        self.embed = nn.Linear(depth, FEATURES)
        self.classify = nn.Linear(FEATURES, OTHER + 1)

    def forward(self, tiles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        pooled = [level.float().mean((2, 3)) for level in self.encoder(normalised(tiles))]
        features = self.embed(pooled[-1])
        return features, self.classify(features), torch.cat(pooled, 1)


class RegionNetwork(nn.Module):
    """A region's own features, corrected by convolutions over those of its neighbours."""

    def __init__(self, context: bool) -> None:
        super().__init__()
        side = 3 if context else 1
        depths = [FEATURES, *[_HIDDEN] * REACH]
        self.layers = nn.ModuleList(
            nn.Conv2d(depth, _HIDDEN, side, padding=side // 2) for depth in depths[:-1]
        )
        self.classify = nn.Conv2d(FEATURES + _HIDDEN, len(TIERS), 1)

    def logits(self, features: Tensor, tissue: Tensor) -> Tensor:
        present = (tissue > 0)[:, None].float()
        own = around = features.permute(0, 3, 1, 2) * present
        for layer in self.layers:
            around = F.relu(layer(around)) * present
        logits: Tensor = self.classify(torch.cat([own, around], 1))
        return logits

    def forward(self, features: Tensor, tissue: Tensor) -> Tensor:
        return self.logits(features, tissue).softmax(1).permute(0, 2, 3, 1)
