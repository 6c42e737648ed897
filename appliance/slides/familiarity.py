"""Whether a tile is like those that a pack learnt from."""

import io
from dataclasses import asdict, dataclass

import numpy as np

from appliance.geometry import Array


@dataclass(frozen=True)
class TrainingTiles:
    """The training tiles' textures, summed up. Whitening makes a rare difference count for more."""

    centre: Array
    whitening: Array
    prototypes: Array

    def distance(self, textures: Array) -> Array:
        """From each to the nearest prototype, in the training tiles' own standard deviations."""
        points = (textures - self.centre) @ self.whitening
        squares = (self.prototypes**2).sum(1) - 2 * points @ self.prototypes.T
        nearest = (points**2).sum(-1) + squares.min(-1)
        return np.asarray(np.sqrt(nearest.clip(0) / len(self.centre)))

    def saved(self) -> bytes:
        np.savez_compressed(file := io.BytesIO(), **asdict(self))
        return file.getvalue()

    @classmethod
    def load(cls, content: bytes) -> "TrainingTiles":
        with np.load(io.BytesIO(content)) as arrays:
            return cls(**arrays)
