"""Where the scope has been, and so whether it is now on its way out."""

from typing import Literal

from appliance.clinical.anatomy import ORGANS, RETROFLEXED

Leg = Literal["towards_cardia", "leaving_stomach"]

_REGION_HOLDS_S = 30.0  # a close view shows no landmark, but is still where the scope was
_SETTLED_S = 0.3
_SETTLED_AFTER_ANTRUM_S = 3.0  # for the oesophagus, which the duodenal bulb may pass for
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
        self._placed_s = self._held_s = self._stomach_s = 0.0

    @property
    def organ(self) -> str:
        return ORGANS.get(self.last_region or "", "unknown")

    @property
    def organ_for_times(self) -> str:
        """The organ that this moment counts for in the exam's times."""
        if self.beyond_pylorus:
            return "past_pylorus"
        return self.organ if self.organ in ("oesophagus", "stomach") else "unknown"

    def step(self, time_s: float, span_s: float, region: str | None, past_pylorus: bool) -> None:
        if region:
            self._held_s = self._held_s + span_s if region == self.last_region else 0.0
            self.last_region, self._placed_s = region, time_s
        elif time_s - self._placed_s > _REGION_HOLDS_S:
            self.last_region = None
        self._stomach_s += span_s * (self.organ == "stomach")
        if self.beyond_pylorus and not past_pylorus:
            self.last_region, self._placed_s = region or "antrum", time_s
        self.beyond_pylorus = past_pylorus
        if past_pylorus:
            self._passed_pylorus, self._settled, self.leg = True, "antrum", None
            self.last_region = region if region == "duodenum" else None
        elif region and self._held_s >= self._needed_s(region):
            self._settle(region)

    def _needed_s(self, region: str) -> float:
        leap = self._settled == "antrum" and region == "oesophagus"
        return _SETTLED_AFTER_ANTRUM_S if leap else _SETTLED_S

    def _settle(self, region: str) -> None:
        from_stomach = ORGANS.get(self._settled or "") == "stomach"
        self._settled = region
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
