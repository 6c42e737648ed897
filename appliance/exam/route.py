"""Where the scope has been, and so whether it is now on its way out."""

from typing import Literal

from appliance.anatomy import ORGANS, RETROFLEXED
from appliance.exam.observation import Observation

Leg = Literal["towards_cardia", "leaving_stomach"]

_REGION_HOLDS_S = 30.0  # a close view shows no landmark, but is still where the scope was
_UNKNOWN_AFTER_S = 1.0
_SETTLED_S = 0.3
# No pack has seen the duodenal bulb, and it may pass for another region for a moment.
_SETTLED_NEAR_PYLORUS_S = 3.0
_STOMACH_EXAMINED_S = 20.0


class Route:
    """One exam's."""

    def __init__(self) -> None:
        self.last_region: str | None = None
        self.leg: Leg | None = None
        self.departures = 0
        """How often the scope has left the stomach by the cardia."""
        self.beyond_pylorus = False
        self._settled: str | None = None
        self._visited: set[str] = set()
        self._passed_pylorus = False
        self._placed_s = self._held_s = self._unknown_s = self._stomach_s = 0.0

    @property
    def organ(self) -> str:
        return ORGANS.get(self.last_region or "", "unknown")

    def step(self, seen: Observation, span_s: float, region: str | None) -> None:
        if region:
            self._held_s = self._held_s + span_s if region == self.last_region else 0.0
            self.last_region, self._placed_s = region, seen.time_s
        elif seen.time_s - self._placed_s > _REGION_HOLDS_S:
            self.last_region = None
        self._stomach_s += span_s * (self.organ == "stomach")
        if seen.clear:
            self._unknown_s = self._unknown_s + span_s if seen.is_foreign else 0.0
        if self._unknown_s >= _UNKNOWN_AFTER_S:
            self.beyond_pylorus |= self._settled == "antrum"
            self._passed_pylorus |= self.beyond_pylorus
            self.last_region = self.leg = None
        elif region and self._held_s >= self._needed_s(region):
            self._settle(region)

    def _needed_s(self, region: str) -> float:
        # The body lies beside the antrum; from beyond the pylorus, only the antrum does.
        leap = self._settled == "antrum" and region != "antrum"
        unlikely = leap and (self.beyond_pylorus or region == "oesophagus")
        return _SETTLED_NEAR_PYLORUS_S if unlikely else _SETTLED_S

    def _settle(self, region: str) -> None:
        from_stomach = ORGANS.get(self._settled or "") == "stomach"
        self._settled, self.beyond_pylorus = region, False
        self._visited.add(region)
        if region == "oesophagus":
            # A look back at the junction on the way in is no withdrawal.
            went_on = bool(self._visited - {"oesophagus", "body"})
            if from_stomach and (went_on or self._stomach_s >= _STOMACH_EXAMINED_S):
                self.leg, self.departures = "leaving_stomach", self.departures + 1
        else:
            # Until both are done, the body is also on the way to the pylorus or to retroflexion.
            done = self._passed_pylorus and bool(self._visited & RETROFLEXED)
            self.leg = "towards_cardia" if region == "body" and done else None
