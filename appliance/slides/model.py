"""Park's three stages: a patch CNN, a RACNN over the map of its features, and a random forest."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from appliance.clinical.histology import TIERS
from appliance.errors import UserError
from appliance.geometry import Array, Image
from appliance.inference.backend import Backend, CpuBackend
from appliance.inference.backend_factory import start_backend
from appliance.inference.golden import TOLERANCE, distance
from appliance.inference.heads import softmax
from appliance.inference.manifest import GOLDEN, LIVE_GRAPH
from appliance.inference.pack import PackFiles, explaining_graph_errors, read_pack
from appliance.settings.model import Settings
from appliance.slides.familiarity import TrainingTiles
from appliance.slides.manifest import FOREST_GRAPH, PATCH_GRAPH, REGION_GRAPH, TILES, SlideManifest
from appliance.slides.tiling import Grid, block_corners, tissue_cells

FEATURES = 64
OTHER = len(TIERS)
"""The patch CNN's class for tissue that is not epithelium."""
TEXTURE = np.s_[FEATURES + 1 :]
LEAST_KNOWN = 0.8
"""Of the tissue, for an answer. What the pack does not know may be the tumour."""
_TILES_TO_A_STRAY = 100
_MOST_THREADS = 8
REACH = 2
"""How many tiles away the RACNN looks."""
WINDOW = 12
_CORE = WINDOW - 2 * REACH

SlidePack = PackFiles[SlideManifest]


@dataclass(frozen=True)
class Scored:
    tissue: Array
    """Each cell's share, and 0 where it was not looked at."""
    other: Array
    unlike: Array
    """The cells that are not epithelium, and the rest that are unlike the training tiles."""
    regions: Array | None
    """Each known cell's probability of each tier."""
    probabilities: Array | None
    """Both are None where there is no answer."""

    @property
    def known_share(self) -> float:
        return share_of(self.tissue, ~(self.other | self.unlike))


@dataclass(frozen=True)
class TileJudge:
    """Says which tiles the later stages may be asked about."""

    tiles: TrainingTiles
    farthest: float
    other_from: float

    def __call__(self, readings: Array) -> tuple[Array, Array]:
        """Whether each is other tissue, and else whether it is unlike what the pack knows."""
        unlike = self.tiles.distance(readings[..., TEXTURE]) > self.farthest
        other = readings[..., FEATURES] >= self.other_from
        return other, unlike & ~other


@dataclass(frozen=True)
class SlideModel:
    patch: Backend
    regions: Backend
    forest: Backend
    judge: TileJudge

    def score(self, grid: Grid, pause: Callable[[], None] = lambda: None) -> Scored:
        """`pause` is called between tiles, and may hold the work up for as long as it likes."""
        tissue = grid.tissue(pause)
        features = np.zeros((*grid.shape, FEATURES), np.float32)
        other, unlike = np.zeros((2, *grid.shape), bool)
        for cell in tissue_cells(tissue):
            pause()
            reading = read_tile(self.patch, grid.tile(cell))
            features[cell], (other[cell], unlike[cell]) = reading[:FEATURES], self.judge(reading)
        return self.score_map(features, tissue, other, unlike)

    def score_map(self, features: Array, tissue: Array, other: Array, unlike: Array) -> Scored:
        known = ~(other | unlike)
        if share_of(tissue, known) < LEAST_KNOWN:
            return Scored(tissue, other, unlike, None, None)
        regions = region_scores(self.regions, features, tissue * known)
        votes = self.forest.run(sums=summed(regions, tissue * known)[None])["probabilities"][0]
        return Scored(tissue, other, unlike, regions, votes)


def share_of(tissue: Array, cells: Array) -> float:
    return float(tissue[cells].sum() / tissue.sum()) if tissue.any() else 0.0


def read_tile(patch: Backend, tile: Image) -> Array:
    """Its features, then its chance of being other tissue, then its texture."""
    outputs = patch.run(picture=tile[None])
    other = softmax(outputs["classes"][0])[OTHER]
    return np.hstack([outputs["features"][0], other, outputs["texture"][0]]).astype(np.float32)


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
    """What the forest reads: each tier's mean score and share of the area, and the peaks.

    The peaks are of neoplasia of either tier, of adenoma and of carcinoma. Some healthy tiles score
    high, and a large slide always has one. So a peak passes over the highest hundredth, unless two
    of them lie side by side.
    """
    scores, areas = regions[tissue > 0], tissue[tissue > 0] / tissue.sum()
    likeliest = scores == scores.max(1, keepdims=True)
    ill = np.dstack([regions[..., 1:].sum(-1), regions[..., 1:]])
    peak = np.sort(ill[tissue > 0], axis=0)[-1 - len(scores) // _TILES_TO_A_STRAY]
    for cells in ill, ill.swapaxes(0, 1):
        peak = np.maximum(peak, np.minimum(cells[:-1], cells[1:]).max((0, 1), initial=0))
    return np.concatenate([areas @ scores, areas @ likeliest, peak]).astype(np.float32)


def load_slide_pack(folder: Path) -> SlidePack:
    if (folder / LIVE_GRAPH).exists():
        raise UserError(f"{folder} is an endoscopy pack, not a slide pack; leave --pack out")
    return read_pack(folder, SlideManifest)


@contextmanager
def start_model(pack: SlidePack, settings: Settings) -> Iterator[SlideModel | None]:
    """The patch CNN runs on the configured backend, once it has given its golden outputs there.

    A pack that cannot tell what it does not know is not run, and gives None.
    """
    manifest, graph = pack.manifest, pack.files[PATCH_GRAPH]
    if manifest.farthest is None:
        yield None
        return
    # Slides never share the box with an exam, so they may have every core.
    threads = max(settings.inference.threads, min(len(os.sched_getaffinity(0)), _MOST_THREADS))
    inference = settings.inference.model_copy(update={"threads": threads})
    with closing(start_backend(graph, inference, settings.plan_dir)) as patch:
        with explaining_graph_errors(pack):
            racnn, forest = (CpuBackend(pack.files[n]) for n in (REGION_GRAPH, FOREST_GRAPH))
            tiles = TrainingTiles.load(pack.files[TILES])
            judge = TileJudge(tiles, manifest.farthest, manifest.other_from)
            model = SlideModel(patch, racnn, forest, judge)
            error = _golden_error(model, pack.files[GOLDEN])
        if error > TOLERANCE:
            raise UserError(
                f"the pack at {pack.folder} is {error:.0%} off its golden outputs on the "
                f"{patch.name} backend; use another backend, or rebuild the pack"
            )
        yield model


def golden_outputs(model: SlideModel, tiles: Array) -> dict[str, Array]:
    """Of the tiles as one row of a slide."""
    readings = np.stack([read_tile(model.patch, tile) for tile in tiles])[None]
    features, textures = readings[..., :FEATURES], readings[..., TEXTURE]
    return {
        "features": features,
        "distances": model.judge.tiles.distance(textures),
        "regions": region_scores(model.regions, features, np.ones(features.shape[:2], np.float32)),
    }


def _golden_error(model: SlideModel, golden: bytes) -> float:
    with np.load(io.BytesIO(golden)) as stored:
        found = golden_outputs(model, stored["tiles"])
        return distance([found], [{name: stored[name] for name in found}])
