"""Maps of patch features: a slide's own, or a mosaic of one case's fields standing in for one."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from appliance.geometry import Array, Image
from appliance.inference.backend import Backend
from appliance.slides.model import FEATURES, OTHER, TileJudge, read_tile
from appliance.slides.tiling import TILE, tissue_cells
from engines.slides.patches import balanced
from engines.slides.specimens import UNLABELLED, Specimen

_LONGEST_SIDE = 20
_GLASS = np.full((TILE, TILE, 3), 255, np.uint8)
_ALONE = 0.5  # of mosaics are one field, since single fields are read too


@dataclass(frozen=True)
class FeatureMap:
    features: Array
    """Each tile's whole reading, until `as_known` leaves the RACNN's part."""
    tissue: Array
    labels: Array
    tier: int
    group: str

    def as_known(self, judge: TileJudge) -> "FeatureMap":
        """As the later stages get it. Their tiles are only those that the pack knows."""
        other, unlike = judge(self.features)
        known = (self.tissue > 0) & ~(other | unlike) & (self.labels != OTHER)
        labels, features = np.where(known, self.labels, UNLABELLED), self.features[..., :FEATURES]
        return replace(self, features=features.copy(), tissue=self.tissue * known, labels=labels)


def maps_of(
    specimen: Specimen,
    patch: Backend,
    views: int = 1,
    vary: Callable[[Image], Image] = lambda tile: tile,
) -> list[FeatureMap]:
    """The first view is the appliance's, and the others are varied as in training."""
    with specimen.open() as grid:
        tissue, readings = grid.tissue(), {}
        for cell in tissue_cells(tissue):
            tile = grid.tile(cell)
            readings[cell] = [read_tile(patch, vary(tile) if n else tile) for n in range(views)]
        labels = np.where(tissue > 0, specimen.labels(grid), UNLABELLED)
    first = next(iter(readings.values()))[0] if readings else read_tile(patch, _GLASS)
    features = np.zeros((views, *tissue.shape, len(first)), np.float32)
    for (row, column), found in readings.items():
        features[:, row, column] = found
    return [FeatureMap(view, tissue, labels, specimen.tier, specimen.group) for view in features]


def by_case(fields: Iterable[FeatureMap]) -> dict[str, list[FeatureMap]]:
    cases = defaultdict(list)
    for field in fields:
        cases[field.group].append(field)
    return cases


def mosaic(fields: Sequence[FeatureMap], columns: int = 0) -> FeatureMap:
    """Their tiles in reading order, in a square unless told otherwise. The worst names it."""
    count = sum(np.count_nonzero(field.tissue) for field in fields)
    columns = columns or math.ceil(math.sqrt(count))

    def laid(name: str, blank: int) -> Array:
        cells = np.concatenate([getattr(field, name)[field.tissue > 0] for field in fields])
        filler = np.full((-count % columns, *cells.shape[1:]), blank, cells.dtype)
        return np.concatenate([cells, filler]).reshape(-1, columns, *cells.shape[1:])

    layers = laid("features", 0), laid("tissue", 0), laid("labels", UNLABELLED)
    return FeatureMap(*layers, max(field.tier for field in fields), fields[0].group)


def random_mosaics(
    fields: Sequence[FeatureMap], count: int, grafts: float, random: np.random.Generator
) -> list[FeatureMap]:
    """Each is built about one field, from that case's others that are no worse.

    A case's fields are nearly all of one tier, and from those alone the RACNN learns to vote a
    small cancer away. So a share of the mosaics are a milder case's, with a few fields grafted in.
    """
    if not fields:
        return []
    cases, tiers = by_case(fields), np.array([field.tier for field in fields])
    weights = balanced(tiers, [field.group for field in fields])

    def like(first: FeatureMap, tiles: int) -> list[FeatureMap]:
        others = [field for field in cases[first.group] if field.tier <= first.tier]
        drawn = random.integers(len(others), size=(tiles - 1) // np.count_nonzero(first.tissue))
        return sorted([first, *(others[n] for n in drawn)], key=lambda field: field.tier)

    def about(first: FeatureMap) -> FeatureMap:
        if random.random() < _ALONE:
            return first
        rows, columns = np.exp(random.uniform(0.4, np.log(_LONGEST_SIDE), 2)).round().astype(int)
        milder = weights * (tiers < first.tier)
        if not milder.any() or random.random() >= grafts:
            return mosaic(like(first, rows * columns), columns)
        host = like(fields[random.choice(len(fields), p=milder / milder.sum())], rows * columns)
        place = random.integers(len(host))
        return mosaic([*host[:place], *like(first, random.geometric(0.5)), *host[place:]], columns)

    return [about(fields[n]) for n in random.choice(len(fields), count, p=weights).tolist()]


class Jitter:
    """Moves features as they differ from one tile to another, by slide and again by tile."""

    def __init__(
        self, maps: Sequence[FeatureMap], size: float, random: np.random.Generator
    ) -> None:
        tiles = np.concatenate([found.features[found.tissue > 0] for found in maps])
        self._offsets, self._random = (tiles - tiles.mean(0)) * size, random

    def __call__(self, found: FeatureMap) -> FeatureMap:
        noise = sum(
            self._offsets[self._random.integers(len(self._offsets), size=shape)]
            * self._random.normal(size=(*shape, 1)).astype(np.float32)
            for shape in ((1, 1), found.tissue.shape)
        )
        return replace(found, features=found.features + noise)
