"""One backbone pass, read by a head for each question."""

import logging

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from appliance.anatomy import STATIONS
from appliance.errors import UserError
from appliance.inference.heads import CLASSES, SITE_REGIONS
from engines.recipe import Architecture

STRIDE = 8
PROTOTYPES = 48
_EMBEDDING = 256


def create_backbone(name: str, pretrained: bool, size: int, **options: object) -> nn.Module:
    if not timm.is_model(name):
        raise UserError(f"timm has no model {name}; see timm.list_models() for the names")
    logging.getLogger("timm").setLevel(logging.ERROR)  # it warns of the classifier that we drop
    # A transformer must be told its input size; a convolutional network takes any.
    if getattr(timm.models.get_pretrained_cfg(name), "fixed_input_size", False):
        options["img_size"] = size
    try:
        backbone: nn.Module = timm.create_model(name, pretrained, **options)  # type: ignore[arg-type]
    except OSError as error:
        raise UserError(f"cannot fetch the weights of {name}; check the connection") from error
    return backbone


def normalised(pictures: Tensor) -> Tensor:
    """From 0 to 255 with channels last, to about ImageNet's range with channels first."""
    return ((pictures.float() - 114) * (1 / 58)).permute(0, 3, 1, 2)


class Network(nn.Module):
    prototypes: Tensor
    factors: Tensor

    def __init__(self, plan: Architecture, lesion_count: int, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone = create_backbone(
            plan.backbone, pretrained, plan.input_size, features_only=True, out_indices=(-3, -2, -1)
        )
        depths: list[int] = self.backbone.feature_info.channels()  # type: ignore[union-attr, operator]
        self.depth, width = depths[-1], plan.pyramid_channels
        self._sides = [plan.input_size // (STRIDE << level) for level in range(3)]
        self.lateral = nn.ModuleList(_block(depth, width, 1) for depth in depths)
        self.merge = nn.ModuleList(_block(width, width, 3) for _ in depths)
        self.tower = _block(width, width, 3)
        self.scores = nn.Conv2d(width, lesion_count, 1)
        self.extents = nn.Conv2d(width, 4 * lesion_count, 1)
        self.outlines = nn.Conv2d(width, lesion_count, 1)
        for layer, start in ((self.scores, -4.5), (self.extents, 0.7), (self.outlines, -2.0)):
            layer.bias = nn.Parameter(torch.full((layer.out_channels,), start))

        # Walls differ by where things lie in the picture, so quadrants join the overall mean.
        self.embed = nn.Linear(self.depth + 4 * width, _EMBEDDING)
        self.register_buffer("factors", _site_factors(plan.factorised_stations))
        self.view = nn.Linear(_EMBEDDING, len(CLASSES["view"]))
        self.light = nn.Linear(_EMBEDDING, len(CLASSES["light"]))
        self.site = nn.Linear(_EMBEDDING, len(self.factors))
        self.register_buffer("prototypes", torch.zeros(self.depth, PROTOTYPES))

    def forward(self, pictures: Tensor) -> dict[str, Tensor]:
        maps = self.backbone(normalised(pictures))
        levels: list[Tensor] = []
        for level in (2, 1, 0):
            merged = _resized(self.lateral[level](maps[level]), self._sides[level])
            if levels:
                merged = merged + _resized(levels[-1], self._sides[level])
            levels.append(self.merge[level](merged))
        features = self.tower(levels[-1])

        pooled = F.adaptive_avg_pool2d(maps[-1], 1).flatten(1)
        quadrants = F.avg_pool2d(levels[0], self._sides[2] // 2)[..., :2, :2].flatten(1)
        summary = F.dropout(torch.cat([pooled, quadrants], dim=1), 0.2, self.training)
        embedding = F.relu(self.embed(summary))
        return {
            "view": self.view(embedding),
            "light": self.light(embedding),
            "site": self.site(embedding) @ self.factors,
            "familiarity": F.normalize(pooled) @ self.prototypes,
            "scores": self.scores(features),
            "extents": self.extents(features),
            "outlines": self.outlines(features),
            "embedding": embedding,
            "features": features,
            "pooled": pooled,
            "deepest": maps[-1],
        }


def _block(depth_in: int, depth_out: int, kernel: int) -> nn.Module:
    convolution = nn.Conv2d(depth_in, depth_out, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(depth_out), nn.ReLU())


def _resized(features: Tensor, side: int) -> Tensor:
    return features if features.shape[-1] == side else F.interpolate(features, (side, side))


def _site_factors(factorised: bool) -> Tensor:
    """A station's logit is its own term plus terms shared with its region and with its wall."""
    sites = CLASSES["site"]
    terms = [[site == other for other in sites] for site in sites]
    if factorised:
        for region in dict.fromkeys(SITE_REGIONS.values()):
            terms.append([SITE_REGIONS.get(site) == region for site in sites])
        for part in "ALPG123456":
            terms.append([site in STATIONS and part in site for site in sites])
    return torch.tensor(terms, dtype=torch.float32)
