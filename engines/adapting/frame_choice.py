"""Which of one patient's frames are worth a person's time."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from appliance.clinical.anatomy import OTHER
from appliance.geometry import Array, Box, unit
from appliance.inference.heads import Reading
from appliance.inference.manifest import Manifest
from appliance.privacy.clean import CleanFile

_SAME_VIEW = 0.002  # of cosine distance
_LESION_DOUBT = 0.25  # a score this near its threshold


@dataclass(frozen=True)
class Seen:
    """A frame, and what the pack made of it."""

    name: str
    clear: bool
    guess: str
    boxes: list[tuple[str, Box]]
    doubt: float
    embedding: Array
    label: str | None = None
    """A person's, as the name of its folder."""

    @property
    def is_wrong(self) -> bool:
        return bool(self.label) and self.guess not in str(self.label).split("+")


Offer = tuple[Seen, Callable[[], CleanFile]]
"""With the way to its JPEG, which is slow."""


def seen_as(name: str, clear: bool, reading: Reading, manifest: Manifest) -> Seen:
    chances, on = reading.regions | {"colon": reading.site.get(OTHER, 0.0)}, manifest.abilities
    guess = max(chances, key=chances.__getitem__)
    margins = [(x, x.score - on.lesions[x.label]) for x in reading.lesions if x.label in on.lesions]
    doubts = [1 - chances[guess], *(1 - abs(margin) / _LESION_DOUBT for _, margin in margins)]
    boxes = [(lesion.label, lesion.box) for lesion, margin in margins if margin >= 0]
    embedding = unit(reading.maps["embedding"][0])
    return Seen(name, clear, guess, boxes, max(doubts), embedding)


def for_grading(offers: Sequence[Offer], count: int, rng: random.Random) -> list[Offer]:
    """The pack has no say, or it would be graded on what suits it."""
    return rng.sample(offers, min(count, len(offers)))


def for_teaching(offers: Sequence[Offer], count: int) -> list[Offer]:
    """Clear views that it doubts or gets wrong, unlike each other, and of every class in turn."""
    if not (offers := [offer for offer in offers if offer[0].clear]):
        return []
    frames = [seen for seen, _ in offers]
    embeddings = np.stack([frame.embedding for frame in frames])
    worth = np.array([0.3 + frame.doubt + frame.is_wrong for frame in frames])
    classes = np.array([frame.label or frame.guess for frame in frames])
    distances, taken, chosen = np.ones(len(frames)), np.zeros(len(frames)), list[Offer]()
    while len(chosen) < count and distances.max() > _SAME_VIEW:
        best = int((worth * np.sqrt(distances) * (distances > _SAME_VIEW) / (1 + taken)).argmax())
        chosen.append(offers[best])
        taken += classes == classes[best]
        distances = np.minimum(distances, 1 - embeddings @ embeddings[best]).clip(0)
        distances[best] = 0
    return chosen
