"""The live side of Temporal RoI Align: a ring of past feature maps, and the graph that reads it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from appliance.exam.observation import Lesion
from appliance.geometry import Array
from appliance.inference.backend import Backend
from appliance.inference.heads import best_first

INPUTS = ("features", "past", "known", "boxes", "scores")
OUTPUTS = ("memory", "new_boxes", "new_scores")

_KEEP_EVERY_S = 0.06  # so that the ring spans much the same time at 25 and at 60 Hz
_OLDEST_S = 1.0


class Attention:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._inputs = {name: np.zeros(backend.shapes[name], np.float32) for name in INPUTS}
        self._kept_s = np.full(backend.shapes["known"][1], -np.inf)
        backend.run(**self._inputs)

    def step(self, time_s: float, lesions: Sequence[Lesion], features: Array) -> tuple[Lesion, ...]:
        """Rescore and move the best few lesions, then remember this frame."""
        inputs = self._inputs
        due = time_s - self._kept_s.max() >= _KEEP_EVERY_S
        if not (lesions or due):
            return ()
        candidates = lesions[: inputs["scores"].shape[1]]
        for slot, lesion in enumerate(candidates):
            inputs["boxes"][0, slot], inputs["scores"][0, slot] = lesion.box, lesion.score
        inputs["known"][0] = time_s - self._kept_s <= _OLDEST_S
        outputs = self._backend.run(**inputs | {"features": features})
        if due:
            oldest = self._kept_s.argmin()
            inputs["past"][0, oldest], self._kept_s[oldest] = outputs["memory"][0], time_s
        boxes, scores = outputs["new_boxes"][0].tolist(), outputs["new_scores"][0].tolist()
        refined = (
            replace(lesion, box=tuple(box), score=score)
            for lesion, box, score in zip(candidates, boxes, scores, strict=False)
        )
        return best_first([*refined, *lesions[len(candidates) :]])

    def forget(self) -> None:
        self._kept_s.fill(-np.inf)
        self._inputs["past"].fill(0)
