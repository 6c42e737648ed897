"""Sums an exam's time by site and organ. It is recorded often, so a crash loses little."""

from collections import defaultdict
from collections.abc import Iterable

from appliance.exam.events import StillRunning


class TimeTotals:
    def __init__(self) -> None:
        self._placed_s = self.stomach_s = 0.0
        self.clear()

    def clear(self) -> None:
        self._dwell_s: dict[str, float] = defaultdict(float)
        self._organ_s: dict[str, float] = defaultdict(float)
        self._clear_s = 0.0

    def add_view(self, span_s: float, sites: Iterable[str]) -> None:
        self._clear_s += span_s
        for site in sites:
            self._dwell_s[site] += span_s

    def place(self, inside_s: float, organ: str) -> None:
        """Count for this organ all the time inside that is not yet counted."""
        self._organ_s[organ] += inside_s - self._placed_s
        self.stomach_s += (inside_s - self._placed_s) * (organ == "stomach")
        self._placed_s = inside_s

    def close(self, duration_s: float, inside_s: float, organ: str) -> StillRunning:
        self.place(max(inside_s, self._placed_s), organ)
        self._placed_s = self.stomach_s = 0.0
        return self.take_totals(duration_s, inside_s)

    def take_totals(self, elapsed_s: float, inside_s: float) -> StillRunning:
        """What has been added since the last time."""
        dwell_s, organ_s = (
            {name: round(seconds, 3) for name, seconds in tally.items()}
            for tally in (self._dwell_s, self._organ_s)
        )
        progress = StillRunning(elapsed_s, inside_s, self._clear_s, dwell_s, organ_s)
        self.clear()
        return progress
