"""Credits a site once it has been in clear, confident view for long enough."""

from collections.abc import Mapping, Sequence

import numpy as np

from appliance.exam.events import CreditTraced, SiteState
from appliance.exam.observation import surest
from appliance.exam.ring import Ring

_SMOOTHING_S = 0.4
# Dwell counts only within this window, or stray errors would add up over a long exam.
_DWELL_WINDOW_S = 5.0
_TRACED_S = _DWELL_WINDOW_S + _SMOOTHING_S


class Coverage:
    """One level of sites: the regions, or the stations."""

    def __init__(
        self, names: Sequence[str], thresholds: Mapping[str, float], dwell_s: float
    ) -> None:
        self._names, self._thresholds, self._dwell_s = names, thresholds, dwell_s
        self._chances = Ring(_SMOOTHING_S, len(names))
        self._dwell = Ring(_DWELL_WINDOW_S, len(names))
        self._trace = Ring(_TRACED_S, 2 * len(names))
        self.reset()

    def reset(self) -> None:
        self._chances.clear()
        self._dwell.clear()
        self._trace.clear()
        self.current: str | None = None
        self.states: Mapping[str, SiteState] = {
            name: "not_seen" if name in self._thresholds else "not_assessed" for name in self._names
        }

    def step(self, time_s: float, span_s: float, chances: Mapping[str, float]) -> str | None:
        """Take a frame's chances, empty when its view is unclear. Returns a newly seen site."""
        if not self._thresholds:
            return None
        raw = [chances.get(name, 0.0) for name in self._names]
        self._chances.push(time_s, span_s, raw)
        smoothed = self._chances.mean(time_s).tolist()
        self._trace.push(time_s, span_s, raw + smoothed)
        self.current = surest(dict(zip(self._names, smoothed, strict=True)), self._thresholds)
        if self.current is None or not chances or self.states[self.current] == "seen":
            return None
        self._dwell.push(time_s, span_s, [name == self.current for name in self._names])
        if self._dwell.seconds(time_s)[self._names.index(self.current)] < self._dwell_s:
            return None
        return self._credit(self.current)

    def step_still(self, chances: Mapping[str, float]) -> str | None:
        """A still is a picture that someone chose to keep, so one is enough."""
        self.current = surest(chances, self._thresholds)
        if self.current is None or self.states[self.current] == "seen":
            return None
        return self._credit(self.current)

    def trace(self, time_s: float, elapsed_s: float, name: str) -> CreditTraced:
        index = self._names.index(name)
        times_s, raw = self._trace.column(time_s, index)
        _, smoothed = self._trace.column(time_s, len(self._names) + index)
        points = np.stack([time_s - times_s, raw, smoothed], axis=1).round(3).tolist()
        return CreditTraced(elapsed_s, name, self._thresholds[name], points)

    def _credit(self, name: str) -> str:
        self.states = {**self.states, name: "seen"}  # a new mapping: views in flight hold the old
        return name
