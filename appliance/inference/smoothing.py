"""Score smoothing: each lesion's score is a running mean along the boxes that overlap it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from appliance.exam.observation import Lesion
from appliance.geometry import Array, blend, overlap
from appliance.inference.heads import best_first

_LEAST_OVERLAP = 0.2
_BOX_INERTIA = 0.5
_CARRY = 1.0


class Smoothing:
    def __init__(self, smoothing_s: float) -> None:
        self._smoothing_s = smoothing_s
        self._latest: tuple[Lesion, ...] = ()
        self._latest_s = -math.inf

    def step(self, time_s: float, lesions: Sequence[Lesion], features: Array) -> tuple[Lesion, ...]:
        kept = math.exp((self._latest_s - time_s) / self._smoothing_s)
        earlier, smoothed = list(self._latest), []
        for lesion in lesions:
            score, box = (1 - kept) * lesion.score, lesion.box
            alike = (x for x in earlier if x.label == lesion.label)
            if old := next((x for x in alike if overlap(x.box, box) >= _LEAST_OVERLAP), None):
                earlier.remove(old)
                score += kept * old.score
                box = blend(box, old.box, _BOX_INERTIA * kept * old.score / score)
            smoothed.append(replace(lesion, score=score, box=box))
        fading = (replace(x, score=_CARRY * kept * x.score) for x in earlier)
        self._latest, self._latest_s = best_first([*smoothed, *fading]), time_s
        return self._latest

    def forget(self) -> None:
        self._latest, self._latest_s = (), -math.inf
