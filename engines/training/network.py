"""The live network: one branch reads the scene, and another finds lesions.

Long training helps lesions and hurts regions, so the branches share no weights. The scene needs
little detail, and is read from a smaller copy of the picture.
"""

import logging
from collections.abc import Sequence

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from appliance.clinical.anatomy import SITE_REGIONS, STATIONS
from appliance.errors import UserError
from appliance.inference.heads import LIGHTS, VIEWS
from engines.data.prepare import STRIDE
from engines.data.recipe import Architecture

PROTOTYPES = 48
_EMBEDDING = 256
_QUADRANT_DEPTH = 64


def has_fixed_size(backbone: str) -> bool:
    """A transformer must be told its input size; a convolutional network takes any."""
    return getattr(timm.models.get_pretrained_cfg(backbone), "fixed_input_size", False)


def create_backbone(name: str, pretrained: bool, size: int, **options: object) -> nn.Module:
    if not timm.is_model(name):
        raise UserError(f"timm has no model {name}; see timm.list_models() for the names")
    logging.getLogger("timm").setLevel(logging.ERROR)  # it warns of the classifier that we drop
    if has_fixed_size(name):
        options["img_size"] = size
    try:
        backbone: nn.Module = timm.create_model(name, pretrained, **options)  # type: ignore[arg-type]
    except OSError as error:
        raise UserError(f"cannot fetch the weights of {name}; check the connection") from error
    return backbone


def normalised(pictures: Tensor) -> Tensor:
    """From 0 to 255 with channels last, to about ImageNet's range with channels first."""
    return ((pictures.float() - 114) * (1 / 58)).permute(0, 3, 1, 2)


class SceneBranch(nn.Module):
    """Whether the view is inside the body and clear, its light, and its site."""

    prototypes: Tensor
    factors: Tensor

    def __init__(self, plan: Architecture, sites: Sequence[str], pretrained: bool = False) -> None:
        super().__init__()
        self.side = plan.scene_side
        self.backbone, (self.depth,) = _feature_maps(plan.backbone, pretrained, self.side, 1)
        # Walls differ by where things lie in the picture, so quadrants join the overall mean.
        self.narrow = _block(self.depth, _QUADRANT_DEPTH, 1)
        self.embed = nn.Linear(self.depth + 4 * _QUADRANT_DEPTH, _EMBEDDING)
        self.register_buffer("factors", _site_factors(sites, plan.factorised_stations))
        self.view = nn.Linear(_EMBEDDING, len(VIEWS))
        self.light = nn.Linear(_EMBEDDING, len(LIGHTS))
        self.site = nn.Linear(_EMBEDDING, len(self.factors))
        self.register_buffer("prototypes", torch.zeros(self.depth, PROTOTYPES))

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        if images.shape[-1] != self.side:
            images = F.interpolate(images, (self.side, self.side), mode="bilinear")
        (deepest,) = self.backbone(images)
        pooled, half = F.adaptive_avg_pool2d(deepest, 1).flatten(1), deepest.shape[-1] // 2
        quadrants = F.avg_pool2d(self.narrow(deepest), deepest.shape[-1] - half, half).flatten(1)
        summary = F.dropout(torch.cat([pooled, quadrants], dim=1), 0.2, self.training)
        embedding = F.relu(self.embed(summary))
        return {
            "view": self.view(embedding),
            "light": self.light(embedding),
            "site": self.site(embedding) @ self.factors,
            "familiarity": F.normalize(pooled) @ self.prototypes,
            "embedding": embedding,
            "pooled": pooled,
            "deepest": deepest,
        }


class LesionBranch(nn.Module):
    """For each lesion label and each cell of the picture: a score, a box and an outline."""

    def __init__(self, plan: Architecture, lesion_count: int, pretrained: bool = False) -> None:
        super().__init__()
        self.side = plan.input_size
        self.backbone, depths = _feature_maps(plan.backbone, pretrained, self.side, 3)
        width = plan.pyramid_channels
        self.lateral = nn.ModuleList(_block(depth, width, 1) for depth in depths)
        self.merge = nn.ModuleList(_block(width, width, 3) for _ in depths)
        self.tower = _block(width, width, 3)
        self.scores = nn.Conv2d(width, lesion_count, 1)
        self.extents = nn.Conv2d(width, 4 * lesion_count, 1)
        self.outlines = nn.Conv2d(width, lesion_count, 1)
        for layer, start in ((self.scores, -4.5), (self.extents, 0.7), (self.outlines, -2.0)):
            layer.bias = nn.Parameter(torch.full((layer.out_channels,), start))

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        maps, coarser = self.backbone(images), None
        for level in (2, 1, 0):
            side = images.shape[-1] // (STRIDE << level)
            merged = _resized(self.lateral[level](maps[level]), side)
            if coarser is not None:
                merged = merged + _resized(coarser, side)
            coarser = self.merge[level](merged)
        features = self.tower(coarser)
        return {
            "scores": self.scores(features),
            "extents": self.extents(features),
            "outlines": self.outlines(features),
            "features": features,
        }


class Network(nn.Module):
    def __init__(self, scene: SceneBranch, lesions: LesionBranch) -> None:
        super().__init__()
        self.scene, self.lesions = scene, lesions

    def forward(self, pictures: Tensor) -> dict[str, Tensor]:
        images = normalised(pictures)
        return {**self.scene(images), **self.lesions(images)}


def site_terms(sites: Sequence[str], factorised: bool) -> dict[str, list[bool]]:
    """A station's logit is its own term plus terms shared with its region and with its wall."""
    terms = {site: [site == other for other in sites] for site in sites}
    if factorised:
        for region in dict.fromkeys(SITE_REGIONS[site] for site in sites if site in SITE_REGIONS):
            terms[f"region {region}"] = [SITE_REGIONS.get(site) == region for site in sites]
        for part in "ALPG123456":
            terms[f"part {part}"] = [site in STATIONS and part in site for site in sites]
    return terms


def _site_factors(sites: Sequence[str], factorised: bool) -> Tensor:
    return torch.tensor(list(site_terms(sites, factorised).values()), dtype=torch.float32)


def _feature_maps(
    name: str, pretrained: bool, side: int, count: int
) -> tuple[nn.Module, list[int]]:
    """A backbone that gives its last `count` maps, and their depths."""
    last = tuple(range(-count, 0))
    backbone = create_backbone(name, pretrained, side, features_only=True, out_indices=last)
    return backbone, backbone.feature_info.channels()  # type: ignore[union-attr, operator]


def _block(depth_in: int, depth_out: int, kernel: int) -> nn.Module:
    convolution = nn.Conv2d(depth_in, depth_out, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(depth_out), nn.ReLU())


def _resized(features: Tensor, side: int) -> Tensor:
    return features if features.shape[-1] == side else F.interpolate(features, (side, side))
