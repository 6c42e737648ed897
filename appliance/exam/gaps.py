"""When the scope was inside the body and the box could not see."""

from appliance.exam.events import AnalysisMissed
from appliance.exam.observation import Observation

_SHORTEST_S = 0.5


class Gaps:
    """One exam's."""

    def __init__(self, started_s: float, now_s: float) -> None:
        self._started_s, self._previous_s = started_s, now_s
        self._open: tuple[float, str] | None = None
        self._opened_at_s = self.longest_s = 0.0

    def step(self, seen: Observation, withdrawn: bool, elapsed_s: float) -> list[AnalysisMissed]:
        """Returns the gap that this frame closes, if any."""
        stalled = seen.time_s - self._previous_s > 2 * _SHORTEST_S
        if not self._open and not withdrawn and (stalled or not seen.has_picture):
            self._open = self._previous_s, "no_frames" if seen.has_picture else seen.signal.value
            self._opened_at_s = min(self._previous_s - self._started_s, elapsed_s)
        self._previous_s = seen.time_s
        return self.close() if seen.has_picture else []

    def close(self) -> list[AnalysisMissed]:
        gap, self._open = self._open, None
        if gap is None or (length_s := self._previous_s - gap[0]) < _SHORTEST_S:
            return []
        self.longest_s = max(self.longest_s, length_s)
        return [AnalysisMissed(self._opened_at_s, length_s, gap[1])]
