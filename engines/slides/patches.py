"""Trains the patch CNN on labelled tiles."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional as F

from appliance.clinical.histology import TIERS
from appliance.errors import UserError
from appliance.geometry import Array, Image
from appliance.slides.model import OTHER
from appliance.slides.tiling import LEAST_TISSUE, stained
from appliance.terminal import track
from engines.data.prepare import damped_weights
from engines.slides.augment import varied
from engines.slides.networks import PatchNetwork
from engines.slides.recipe import PatchSchedule
from engines.slides.specimens import Specimen
from engines.training.loop import TrainingLoop, bfloat16_where_quick

_MOST_TILES = 40_000  # 6 GB
_OTHER_WEIGHT = 0.3  # beside a tier, since there are few such tiles to learn from


@dataclass(frozen=True)
class Patch:
    pixels: Image
    tier: int
    specimen: Specimen


def read_patches(specimens: Sequence[Specimen], seed: int) -> list[Patch]:
    """Where they would not all fit in memory, each specimen gives a like number of each tier."""
    random, most = np.random.default_rng(seed), max(1, _MOST_TILES // len(TIERS) // len(specimens))
    patches = []
    for specimen in track(specimens, "Reading"):
        with specimen.open() as grid:
            labels = specimen.labels(grid)
            # A field of other tissue may be too small to be scored, and can still teach.
            scored = (grid.tissue() > 0) | (specimen.tier == OTHER)
            for tier in range(OTHER + 1):
                cells = random.permutation(np.argwhere((labels == tier) & scored))[:most]
                tiles = (grid.tile((row, column)) for row, column in cells.tolist())
                patches += [
                    Patch(tile, tier, specimen)
                    for tile in tiles
                    if tier != OTHER or stained(tile).mean() >= LEAST_TISSUE
                ]
    if missing := set(range(len(TIERS))) - {patch.tier for patch in patches}:
        raise UserError(f"no {TIERS[min(missing)]} tile is left to train on; add more cases of it")
    return patches


def fit_patches(
    patches: Sequence[Patch], plan: PatchSchedule, seed: int, device: torch.device
) -> PatchNetwork:
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    network = PatchNetwork(plan).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(
        network.parameters(), plan.learning_rate, weight_decay=0.05, fused=True
    )
    tiers = np.array([patch.tier for patch in patches])
    weights = balanced(
        tiers, [p.specimen.group for p in patches], [(p.tier, p.specimen.kind) for p in patches]
    )
    weights *= np.where(tiers == OTHER, _OTHER_WEIGHT, 1)
    weights /= weights.sum()

    def loss(_: int) -> torch.Tensor:
        drawn = random.choice(len(patches), plan.batch, p=weights).tolist()
        crops = [varied(patches[n].pixels, plan.crop, random, plan.augment) for n in drawn]
        with bfloat16_where_quick(device):
            logits = network(torch.from_numpy(np.stack(crops)).to(device))[1]
        truth = torch.from_numpy(tiers[drawn]).to(device)
        return F.cross_entropy(logits.float(), truth, label_smoothing=0.1)

    TrainingLoop(optimiser, plan.steps, loss).run(f"Training on {device.type}")
    trained: PatchNetwork = network.cpu().eval()
    return trained


def balanced(tiers: Array, *groupings: Sequence[Hashable]) -> Array:
    """Tiers come up alike, and neither a much sampled case nor a common kind fills one."""
    weights = np.prod([damped_weights(names).double().numpy() for names in groupings], axis=0)
    weights /= np.bincount(tiers, weights)[tiers]
    return np.asarray(weights / weights.sum())
