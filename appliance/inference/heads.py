"""The live graph's contract: what goes in, what comes out, and how that is read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from appliance.clinical.anatomy import SITE_REGIONS, STATIONS
from appliance.exam.observation import Lesion
from appliance.geometry import Array, Box, Image
from appliance.inference.manifest import Manifest

INPUT = "picture"
OUTPUTS = ("view", "light", "site", "familiarity", "scores", "extents", "outlines")
EXTRA_OUTPUTS = ("embedding", "features")

VIEWS = ("outside", "poor", "clear")
LIGHTS = ("white", "enhanced")

LOWEST_SCORE = 0.05
_MOST_LESIONS = 20
_SAME_LESION_OVERLAP = 0.35
_VOTING_OVERLAP = 0.75
_NESTED_SHARE = 0.7
_FAR_NEGATED = np.array([[1], [1], [-1], [-1]])


@dataclass(frozen=True)
class Reading:
    """What the network says of one picture, before any threshold or grade."""

    view: dict[str, float]
    light: dict[str, float]
    site: dict[str, float]
    familiarity: float
    """Cosine likeness to the nearest kind of picture that the pack was trained on."""
    lesions: tuple[Lesion, ...]
    maps: Mapping[str, Array]
    """The graph's outputs as they came."""

    @property
    def regions(self) -> dict[str, float]:
        regions: dict[str, float] = {}
        for site, chance in self.site.items():
            if region := SITE_REGIONS.get(site):
                regions[region] = regions.get(region, 0.0) + chance
        return regions

    @property
    def stations(self) -> dict[str, float]:
        return {station: self.site[station] for station in STATIONS if station in self.site}


def graph_input(picture: Image) -> Array:
    """A batch of one 8-bit RGB picture, channels last. The graph does its own scaling."""
    return cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)[None]


def decode(outputs: Mapping[str, Array], manifest: Manifest) -> Reading:
    chances = {
        head: dict(zip(names, softmax(outputs[head][0]).tolist(), strict=True))
        for head, names in (("view", VIEWS), ("light", LIGHTS), ("site", manifest.sites))
    }
    return Reading(
        **chances,
        familiarity=float(outputs["familiarity"].max()),
        lesions=decode_lesions(outputs, manifest.lesions),
        maps=outputs,
    )


def decode_lesions(outputs: Mapping[str, Array], labels: Sequence[str]) -> tuple[Lesion, ...]:
    scores, extents, outlines = (outputs[name][0] for name in ("scores", "extents", "outlines"))
    return best_first(
        lesion
        for index, label in enumerate(labels)
        for lesion in _detect(label, scores[index], extents[4 * index :][:4], outlines[index])
    )


def best_first(lesions: Iterable[Lesion]) -> tuple[Lesion, ...]:
    worthy = (lesion for lesion in lesions if lesion.score >= LOWEST_SCORE)
    return tuple(sorted(worthy, key=lambda lesion: -lesion.score))


def _detect(label: str, logits: Array, extents: Array, inside: Array) -> list[Lesion]:
    rows, columns = np.nonzero(logits >= np.log(LOWEST_SCORE / (1 - LOWEST_SCORE)))
    if not len(rows):
        return []
    scores = 1 / (1 + np.exp(-logits[rows, columns]))
    centres = np.stack([columns, rows]) + 0.5
    reach = np.exp(extents[:, rows, columns].clip(-6, 6))  # beyond that, areas would give NaN
    # With its far edges negated, the larger of each edge is that of two boxes' common part.
    edges = (np.concatenate([centres - reach[:2], centres + reach[2:]]) / len(logits)).clip(0, 1)
    signed, areas = edges * _FAR_NEGATED, (edges[2] - edges[0]) * (edges[3] - edges[1])
    found: list[Lesion] = []
    while scores[best := scores.argmax()] >= LOWEST_SCORE and len(found) < _MOST_LESIONS:
        shared = np.maximum(signed, signed[:, best, None])
        sides = np.minimum(shared[:2] + shared[2:], 0)
        common = sides[0] * sides[1]
        overlaps = common / (areas + areas[best] - common)
        # Neighbouring cells describe the same lesion, and their mean is steadier than any one.
        votes = scores * scores * (overlaps > _VOTING_OVERLAP)
        left, top, right, bottom = (edges @ votes / votes.sum()).tolist()
        box = left, top, right, bottom
        found.append(Lesion(label, float(scores[best]), box, partial(_outline, inside, box)))
        # A box inside this one is usually part of it, but may be a polyp on a fold.
        scores[common >= 0.85 * areas] *= _NESTED_SHARE
        scores[overlaps >= _SAME_LESION_OVERLAP] = scores[best] = 0
    return found


def _outline(inside: Array, box: Box) -> tuple[tuple[float, float], ...]:
    side = 4 * len(inside)
    left, top, right, bottom = (round(edge * side) for edge in box)
    patch = cv2.resize(inside, (side, side))[top : bottom + 1, left : right + 1] > 0
    if not patch.any():
        return ()
    shapes, _ = cv2.findContours(patch.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    corners = cv2.approxPolyDP(max(shapes, key=len), 0.7, True)[:, 0]
    return tuple((x, y) for x, y in (np.add(corners, (left + 0.5, top + 0.5)) / side).tolist())


def softmax(logits: Array) -> Array:
    weights = np.exp(logits.astype(np.float64) - logits.max())
    return np.asarray(weights / weights.sum())
