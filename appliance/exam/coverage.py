"""Credits a site once it has been in clear, confident view for long enough."""

from collections.abc import Mapping, Sequence

import numpy as np

from appliance.clinical.anatomy import REGIONS, STATIONS
from appliance.exam.events import CreditTraced, Level
from appliance.exam.ring_buffer import RingBuffer
from appliance.exam.site_filter import SiteFilter

_SURE = 0.8
# Dwell counts only within this window, or stray errors would add up over a long exam.
DWELL_WINDOW_S = 5.0
_TRACED_S = 5.4
_VOUCHED_SHARE = 0.5
# Stations are mistaken for each other far more often than regions are, so they are slower to trust.
_LEVELS: dict[Level, tuple[Sequence[str], float]] = {
    "region": (REGIONS, 1.0),
    "station": (STATIONS, 2.0),
}


class Coverage:
    """One level of sites: the regions, or the stations."""

    def __init__(self, level: Level, thresholds: Mapping[str, float], dwell_s: float) -> None:
        self._names, evidence_s = _LEVELS[level]
        self._thresholds, self._dwell_s = thresholds, dwell_s
        self._needed = np.array([thresholds.get(name, np.inf) for name in self._names])
        self._filter = SiteFilter(self._names, evidence_s)
        self._past = RingBuffer(DWELL_WINDOW_S, 2 * len(self._names))
        self._trace = RingBuffer(_TRACED_S, 2 * len(self._names))
        self.reset()

    def reset(self) -> None:
        self._filter.reset()
        self._past.clear()
        self._trace.clear()
        self.current: str | None = None
        self.held_s = 0.0
        """How much of its dwell the site in view has."""

    @property
    def earned(self) -> str | None:
        return self.current if self.held_s >= self._dwell_s else None

    def step(self, time_s: float, span_s: float, chances: Mapping[str, float]) -> None:
        """Take a frame's chances, empty when its view is unclear."""
        if not self._thresholds:
            return
        raw = np.array([chances.get(name, 0.0) for name in self._names])
        belief = self._filter.step(span_s, raw if chances else None)
        self._trace.push(time_s, span_s, np.concatenate([raw, belief]))
        tracked = (belief >= _SURE) & bool(chances)
        self._past.push(time_s, span_s, np.concatenate([tracked, raw >= self._needed]))
        best = int(belief.argmax())
        tracked_s, vouched_s = self._past.seconds(time_s)[best :: len(self._names)]
        # The filter can grow sure on weak frames, and a pack is graded only at its threshold.
        vouched = vouched_s >= span_s / 2 > 0
        self.current = self._names[best] if belief[best] >= _SURE and vouched else None
        held_s = min(tracked_s, vouched_s / _VOUCHED_SHARE)
        self.held_s = float(held_s) if self.current and chances else 0.0

    def in_view_since_s(self, time_s: float, name: str) -> float:
        """The first sure frame of those that earned its credit."""
        times_s, vouched = self._past.column(time_s, len(self._names) + self._names.index(name))
        return float(times_s[vouched.argmax()])

    def trace(self, time_s: float, name: str) -> CreditTraced:
        index = self._names.index(name)
        times_s, raw = self._trace.column(time_s, index)
        _, tracked = self._trace.column(time_s, len(self._names) + index)
        points = np.stack([time_s - times_s, raw, tracked], axis=1).round(3).tolist()
        return CreditTraced(time_s, name, self._thresholds[name], points)
