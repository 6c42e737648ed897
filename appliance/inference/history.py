"""Brings earlier frames to bear on this one's lesions. No later frame is ever waited for."""

from collections.abc import Sequence
from typing import Protocol

from appliance.capture.screen import Picture
from appliance.errors import UserError
from appliance.exam.observation import Lesion, Signal
from appliance.geometry import Array
from appliance.inference.attention import Attention
from appliance.inference.backend import Backend
from appliance.inference.heads import Reading, best_first
from appliance.inference.manifest import ATTENTION_GRAPH, OverTime
from appliance.inference.pack import Pack
from appliance.inference.smoothing import Smoothing
from appliance.settings.model import InferenceSettings


class TemporalMethod(Protocol):
    def step(
        self, time_s: float, lesions: Sequence[Lesion], features: Array
    ) -> tuple[Lesion, ...]: ...

    def forget(self) -> None: ...


class History:
    def __init__(self, plan: OverTime, attention: Backend | None) -> None:
        self.method, self._labels = plan.method, plan.lesions
        self._stages: list[TemporalMethod] = []
        if "attention" in plan.method:
            assert attention
            self._stages.append(Attention(attention))
        if "smoothing" in plan.method:
            self._stages.append(Smoothing(plan.rise_s, plan.fall_s))
        self._latest: tuple[Lesion, ...] | None = None

    def step(self, picture: Picture, time_s: float, reading: Reading) -> tuple[Lesion, ...]:
        if picture.signal is Signal.FROZEN:
            self.forget()
            return reading.lesions
        if picture.cut:
            self.forget()
        if self._latest is None or not picture.repeat:  # a repeated picture is no new evidence
            self._latest = tuple(x for x in reading.lesions if x.label in self._labels)
            for stage in self._stages:
                self._latest = stage.step(time_s, self._latest, reading.maps["features"])
        others = (x for x in reading.lesions if x.label not in self._labels)
        return best_first([*self._latest, *others])

    def forget(self) -> None:
        self._latest = None
        for stage in self._stages:
            stage.forget()


def plan_over_time(pack: Pack, settings: InferenceSettings) -> OverTime:
    plan = pack.manifest.over_time
    if settings.over_time != "pack":
        lesions = plan.lesions or pack.manifest.lesions
        plan = plan.model_copy(update={"method": settings.over_time, "lesions": lesions})
    if "attention" in plan.method and ATTENTION_GRAPH not in pack.graphs:
        raise UserError(
            f'the pack at {pack.folder} has no attention graph; set inference.over_time = "pack"'
        )
    return plan
