"""Score smoothing: each lesion's score is a running mean along the boxes that overlap it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from appliance.exam.observation import Lesion
from appliance.geometry import Array, overlap
from appliance.inference.heads import best_first

_LEAST_OVERLAP = 0.2


class Smoothing:
    """A score may rise faster than it falls: a lesion seen well once is likely still there."""

    def __init__(self, rise_s: float, fall_s: float) -> None:
        self._rise_s, self._fall_s = rise_s, fall_s
        self._latest: tuple[Lesion, ...] = ()
        self._latest_s = -math.inf

    def step(self, time_s: float, lesions: Sequence[Lesion], features: Array) -> tuple[Lesion, ...]:
        earlier, smoothed = list(self._latest), []
        for lesion in lesions:
            alike = (x for x in earlier if x.label == lesion.label)
            if old := next(
                (x for x in alike if overlap(x.box, lesion.box) >= _LEAST_OVERLAP), None
            ):
                earlier.remove(old)
            before = old.score if old else 0.0
            lag_s = self._rise_s if lesion.score > before else self._fall_s
            kept = math.exp((self._latest_s - time_s) / lag_s)
            smoothed.append(replace(lesion, score=kept * before + (1 - kept) * lesion.score))
        self._latest, self._latest_s = tuple(sorted(smoothed, key=lambda x: -x.score)), time_s
        return best_first(smoothed)  # one too faint to report is remembered, and may yet rise

    def forget(self) -> None:
        self._latest, self._latest_s = (), -math.inf
