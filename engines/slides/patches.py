"""Trains the patch CNN on labelled tiles."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch.nn import functional as F

from appliance.errors import UserError
from appliance.geometry import Array, Image
from appliance.histology import TIERS
from appliance.slides.stain import normalised, recoloured
from appliance.slides.tiling import TILE, Grid
from appliance.terminal import track
from engines.data.prepare import damped_weights
from engines.slides.networks import PatchNetwork
from engines.slides.recipe import PatchSchedule
from engines.slides.specimens import Specimen
from engines.training import learning_rate_share

_MOST_TILES = 40_000  # 6 GB
_SHIFT, _STRETCH = (12, 6, 7), (0.15, 0.25, 0.25)
_ZOOM = 0.25
_EDGES = 0.2


@dataclass(frozen=True)
class Patch:
    pixels: Image
    tier: int
    specimen: Specimen


def read_patches(specimens: Sequence[Specimen], plan: PatchSchedule, seed: int) -> list[Patch]:
    """Where they would not all fit in memory, each specimen gives a like number of each tier."""
    random, most = np.random.default_rng(seed), max(1, _MOST_TILES // len(TIERS) // len(specimens))
    patches = []
    for specimen in track(specimens, "Reading"):
        with specimen.open() as grid:
            labels, tissue = specimen.labels(grid), grid.tissue()
            for tier in range(len(TIERS)):
                cells = random.permutation(np.argwhere((labels == tier) & (tissue > 0)))[:most]
                patches += [
                    Patch(prepared(grid, tuple(cell), plan), tier, specimen)
                    for cell in cells.tolist()
                ]
    if missing := set(range(len(TIERS))) - {patch.tier for patch in patches}:
        raise UserError(f"no {TIERS[min(missing)]} tile is left to train on; add more cases of it")
    return patches


def prepared(grid: Grid, cell: tuple[int, int], plan: PatchSchedule) -> Image:
    return normalised(grid.tile(cell)) if plan.normalise else grid.tile(cell)


def fit_patches(
    patches: Sequence[Patch], plan: PatchSchedule, seed: int, device: torch.device
) -> PatchNetwork:
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    network = PatchNetwork(plan).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    tiers = np.array([patch.tier for patch in patches])
    weights = balanced(
        tiers, [p.specimen.group for p in patches], [(p.tier, p.specimen.kind) for p in patches]
    )
    bfloat = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    for step in track(range(plan.steps), f"Training on {device.type}"):
        optimiser.param_groups[0]["lr"] = plan.learning_rate * learning_rate_share(step, plan.steps)
        drawn = random.choice(len(patches), plan.batch, p=weights)
        crops = [_cropped(patches[n].pixels, plan.crop, random) for n in drawn]
        crops = [varied(_at_an_edge(crop, random), plan, random) for crop in crops]
        with torch.autocast(device.type, torch.bfloat16, enabled=bfloat):
            logits = network.classify(network(torch.from_numpy(np.stack(crops)).to(device)))
        truth = torch.from_numpy(tiers[drawn]).to(device)
        loss = F.cross_entropy(logits.float(), truth, label_smoothing=0.1)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
    if not loss.isfinite():
        raise UserError("training diverged; lower the learning_rate")
    trained: PatchNetwork = network.cpu().eval()
    return trained


def balanced(tiers: Array, *groupings: Sequence[Hashable]) -> Array:
    """Tiers come up alike, and neither a much sampled case nor a common kind fills one."""
    weights = np.prod([damped_weights(names).double().numpy() for names in groupings], axis=0)
    weights /= np.bincount(tiers, weights)[tiers]
    return np.asarray(weights / weights.sum())


def varied(tile: Image, plan: PatchSchedule, random: np.random.Generator) -> Image:
    """Turned, mirrored, and as if from another laboratory."""
    turned = np.rot90(tile, int(random.integers(4)))
    tile = np.ascontiguousarray(turned[:: random.choice([1, -1])])
    if not plan.augment:
        return tile
    lab = cv2.cvtColor(tile, cv2.COLOR_RGB2LAB)
    mean = np.array(cv2.mean(lab))[:3]
    return recoloured(lab, mean, np.exp(random.normal(0, _STRETCH)), random.normal(mean, _SHIFT))


def _cropped(tile: Image, crop: int, random: np.random.Generator) -> Image:
    side = min(TILE, round(crop * np.exp(random.uniform(-_ZOOM, _ZOOM))))
    top, left = random.integers(0, TILE - side + 1, 2)
    return cv2.resize(tile[top : top + side, left : left + side], (crop, crop))


def _at_an_edge(crop: Image, random: np.random.Generator) -> Image:
    """Fields are full of tissue, but many of a biopsy's tiles are partly glass."""
    if random.random() < _EDGES:
        across, down = np.indices(crop.shape[:2]) / len(crop)
        wave = 0.1 * np.sin(random.uniform(0, 12) * down + random.uniform(0, 2 * np.pi))
        depth = across + random.uniform(-1, 1) * down + wave
        crop[depth > np.quantile(depth, random.uniform(0.3, 1))] = random.integers(225, 256, 3)
    return crop
