"""Sums up the training tiles, and sets how far from them a tile may lie."""

from collections.abc import Iterable

import numpy as np
from sklearn.cluster import KMeans

from appliance.geometry import Array
from appliance.slides.familiarity import TrainingTiles
from appliance.slides.model import OTHER, TEXTURE
from engines.slides.maps import FeatureMap

_PROTOTYPES, _TILES_TO_A_PROTOTYPE = 64, 8
_SHRINKAGE = 0.01  # of the mean variance, so that INT8's rounding is never taken for a difference


def textures_of(maps: Iterable[FeatureMap]) -> Array:
    """Of their epithelium."""
    return np.concatenate(
        [m.features[(m.tissue > 0) & (m.labels != OTHER)][:, TEXTURE] for m in maps]
    )


def sum_up(textures: Array, seed: int) -> TrainingTiles:
    centre, spread = textures.mean(0), textures.std(0) + 0.1 * textures.std(0).mean()
    variances, axes = np.linalg.eigh(np.cov((textures - centre) / spread, rowvar=False))
    whitening = axes / spread[:, None] / np.sqrt(variances + _SHRINKAGE * variances.mean())
    points = (textures - centre) @ whitening
    count = min(_PROTOTYPES, max(1, len(points) // _TILES_TO_A_PROTOTYPE))
    prototypes = KMeans(count, n_init=1, random_state=seed).fit(points).cluster_centers_
    return TrainingTiles(*(part.astype(np.float32) for part in (centre, whitening, prototypes)))


def farthest_for(tiles: TrainingTiles, unseen: Array, answered: float) -> float:
    """From textures of cases that nothing has learnt from."""
    return float(np.quantile(tiles.distance(unseen), answered, method="higher")) * (1 + 1e-3)
