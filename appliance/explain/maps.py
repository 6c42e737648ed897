"""Where the detector saw a lesion, and what it could not have done without."""

import numpy as np

from appliance.exam.observation import MARK_OVERLAP
from appliance.geometry import Array, Box, Image, overlap, shrink
from appliance.inference.engine import Engine

_STEPS = 16
_COVER = 4  # steps, along each side of the covering patch


def activation_map(engine: Engine, photo: Image, label: str) -> Array:
    """The score that the forward pass gave each place."""
    logits = engine.read(_as_seen(engine, photo)).maps["scores"][0]
    return np.asarray(1 / (1 + np.exp(-logits[engine.manifest.lesions.index(label)])))


def occlusion_map(engine: Engine, photo: Image, label: str, box: Box) -> Array | None:
    """The share of the lesion's score that covering each place costs. None if it has no score."""

    def score(picture: Image) -> float:
        alike = (x for x in engine.read(picture).lesions if x.label == label)
        return max((x.score for x in alike if overlap(x.box, box) >= MARK_OVERLAP), default=0.0)

    pixels = _as_seen(engine, photo)
    if not (whole := score(pixels)):
        return None
    # Plain mucosa hides a part without adding an edge as a black patch would.
    lit = pixels[pixels.max(2) >= min(20, pixels.max())]
    plain, step = np.median(lit, axis=0), len(pixels) // _STEPS
    losses, counts = np.zeros((2, _STEPS, _STEPS))
    for row, column in np.ndindex(_STEPS - _COVER + 1, _STEPS - _COVER + 1):
        covered = pixels.copy()
        covered[row * step :, column * step :][: _COVER * step, : _COVER * step] = plain
        cells = np.s_[row : row + _COVER, column : column + _COVER]
        losses[cells] += max(0.0, 1 - score(covered) / whole)
        counts[cells] += 1
    return np.asarray(losses / counts)


def _as_seen(engine: Engine, photo: Image) -> Image:
    return shrink(photo, (engine.manifest.input_size,) * 2)
