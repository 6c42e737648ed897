"""Park's three stages: a patch CNN, a RACNN over the map of its features, and a random forest."""

import io
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from appliance.errors import UserError
from appliance.geometry import Array, Image
from appliance.histology import TIERS
from appliance.inference.backend import Backend, CpuBackend
from appliance.inference.backends import start_backend
from appliance.inference.golden import TOLERANCE, distance
from appliance.inference.manifest import GOLDEN, LIVE_GRAPH
from appliance.inference.pack import PackFiles, read_pack, trying_out
from appliance.settings import Settings
from appliance.slides.manifest import FOREST_GRAPH, PATCH_GRAPH, REGION_GRAPH, SlideManifest
from appliance.slides.stain import normalised
from appliance.slides.tiling import Grid, block_corners, tissue_cells

FEATURES = 64
REACH = 2
"""How many tiles away the RACNN looks."""
WINDOW = 12
_CORE = WINDOW - 2 * REACH

SlidePack = PackFiles[SlideManifest]


@dataclass(frozen=True)
class Scored:
    tissue: Array
    """Each cell's share, and 0 where it was not looked at."""
    regions: Array
    """Each cell's probability of each tier."""
    probabilities: Array | None
    """None without tissue."""


@dataclass(frozen=True)
class SlideModel:
    patch: Backend
    regions: Backend
    forest: Backend
    normalise: bool

    def score(self, grid: Grid, pause: Callable[[], None] = lambda: None) -> Scored:
        """`pause` is called between tiles, and may hold the work up for as long as it likes."""
        tissue = grid.tissue(pause)
        features = np.zeros((*grid.shape, FEATURES), np.float32)
        for cell in tissue_cells(tissue):
            pause()
            tile = grid.tile(cell)
            features[cell] = patch_features(
                self.patch, normalised(tile) if self.normalise else tile
            )
        return self.score_map(features, tissue)

    def score_map(self, features: Array, tissue: Array) -> Scored:
        regions = region_scores(self.regions, features, tissue)
        if not tissue.any():
            return Scored(tissue, regions, None)
        votes = self.forest.run(sums=summed(regions, tissue)[None])["probabilities"][0]
        return Scored(tissue, regions, votes)


def patch_features(patch: Backend, tile: Image) -> Array:
    return np.asarray(patch.run(picture=tile[None])["features"][0])


def region_scores(racnn: Backend, features: Array, tissue: Array) -> Array:
    """Window by window. Each overlaps the next by the RACNN's reach, so there are no seams."""
    scores = np.zeros((*tissue.shape, len(TIERS)), np.float32)
    for top, left in block_corners(tissue.shape, _CORE):
        core = np.s_[top : top + _CORE, left : left + _CORE]
        if tissue[core].any():
            found = racnn.run(
                features=window(features, top - REACH, left - REACH)[None],
                tissue=window(tissue, top - REACH, left - REACH)[None],
            )["scores"][0, REACH:, REACH:]
            rows, columns = tissue[core].shape
            scores[core] = found[:rows, :columns] * (tissue[core] > 0)[..., None]
    return scores


def window(cells: Array, top: int, left: int, side: int = WINDOW) -> Array:
    """A square of a map, with zeros where it passes the edge."""
    part = cells[max(top, 0) : top + side, max(left, 0) : left + side]
    square = np.zeros((side, side, *cells.shape[2:]), cells.dtype)
    square[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part
    return square


def summed(regions: Array, tissue: Array) -> Array:
    """What the forest reads. For each tier: its scores' sum over the tissue's area, their sum
    where it is the likeliest, and their peak, which a small focus in a large slide still moves.
    """
    scores, areas = regions[tissue > 0], tissue[tissue > 0]
    likeliest = scores == scores.max(1, keepdims=True)
    sums = areas @ scores / areas.sum(), areas @ (scores * likeliest), scores.max(0)
    return np.concatenate(sums).astype(np.float32)


def load_slide_pack(folder: Path) -> SlidePack:
    if (folder / LIVE_GRAPH).exists():
        raise UserError(f"{folder} is an endoscopy pack, not a slide pack; leave --pack out")
    return read_pack(folder, SlideManifest)


@contextmanager
def start_model(pack: SlidePack, settings: Settings) -> Iterator[SlideModel]:
    """The patch CNN runs on the configured backend, once it has given its golden outputs there."""
    graph = pack.files[PATCH_GRAPH]
    with closing(start_backend(graph, settings.inference, settings.plan_dir)) as patch:
        with trying_out(pack):
            racnn, forest = (CpuBackend(pack.files[n]) for n in (REGION_GRAPH, FOREST_GRAPH))
            model = SlideModel(patch, racnn, forest, pack.manifest.normalise)
            error = _golden_error(model, pack.files[GOLDEN])
        if error > TOLERANCE:
            raise UserError(
                f"the pack at {pack.folder} is {error:.0%} off its golden outputs on the "
                f"{patch.name} backend; use another backend, or rebuild the pack"
            )
        yield model


def golden_outputs(model: SlideModel, tiles: Array) -> dict[str, Array]:
    """Of the tiles as one row of a slide."""
    features = np.stack([patch_features(model.patch, tile) for tile in tiles])[None]
    scored = model.score_map(features, np.ones(features.shape[:2], np.float32))
    return {"features": features, "regions": scored.regions}


def _golden_error(model: SlideModel, golden: bytes) -> float:
    with np.load(io.BytesIO(golden)) as stored:
        found = golden_outputs(model, stored["tiles"])
        return distance([found], [{name: stored[name] for name in found}])
