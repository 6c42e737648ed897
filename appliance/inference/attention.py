"""The live side of Temporal RoI Align: a ring of past feature maps, and the graph that reads it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from appliance.exam.observation import Lesion
from appliance.geometry import Array
from appliance.inference.backend import Backend, as_backend_error, run_checked
from appliance.inference.heads import best_first

INPUTS = ("features", "past", "known", "boxes", "scores")
OUTPUTS = ("memory", "new_boxes", "new_scores")

_KEEP_EVERY_S = 0.06  # so that the ring spans much the same time at 25 and at 60 Hz
_OLDEST_S = 1.0


class Attention:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._inputs = {n: np.zeros(backend.shapes[n], np.float32) for n in INPUTS if n != "past"}
        self._kept_s = np.full(backend.shapes["known"][1], -np.inf)
        backend.clear("past")
        backend.run(**self._inputs)
        self._to_clear = False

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
        with as_backend_error(self._backend.name):
            if self._to_clear:
                self._backend.clear("past")
                self._to_clear = False
            outputs = run_checked(self._backend, **inputs | {"features": features})
            if due:
                oldest = int(self._kept_s.argmin())
                self._backend.keep("memory", "past", oldest)
                self._kept_s[oldest] = time_s
        boxes, scores = outputs["new_boxes"][0].tolist(), outputs["new_scores"][0].tolist()
        refined = (
            replace(lesion, box=tuple(box), score=score)
            for lesion, box, score in zip(candidates, boxes, scores, strict=False)
        )
        return best_first([*refined, *lesions[len(candidates) :]])

    def forget(self) -> None:
        self._kept_s.fill(-np.inf)
        self._to_clear = True  # at the next step, since the device may be what has failed
