"""Where the scope has been, and so whether it is now on its way out."""

from typing import Literal

from appliance.clinical.anatomy import ORGANS, RETROFLEXED

Leg = Literal["towards_cardia", "leaving_stomach"]

_REGION_HOLDS_S = 30.0  # a close view shows no landmark, but is still where the scope was
_SETTLED_S = 0.3
_SETTLED_AFTER_ANTRUM_S = 3.0  # for the oesophagus, which the duodenal bulb may pass for
_STOMACH_EXAMINED_S = 20.0
_BACK_IN_THE_BODY_S = 3.0  # less may be on the way to a retroflexion, or to the pylorus


class Route:
    """One exam's."""

    def __init__(self) -> None:
        self.last_region: str | None = None
        self.leg: Leg | None = None
        self.departed_s = 0.0
        """When the scope last left the stomach by the cardia."""
        self.beyond_pylorus = self.passed_pylorus = False
        self.visited: set[str] = set()
        self._settled: str | None = None
        self._pylorus_was_last = False
        self._placed_s = self._held_s = self._stomach_s = 0.0

    @property
    def organ(self) -> str:
        return ORGANS.get(self.last_region or "", "unknown")

    @property
    def went_on(self) -> bool:
        """Beyond the body, so that a view of the junction may now be the way out."""
        return self.passed_pylorus or not self.visited <= {"pharynx", "oesophagus", "body"}

    @property
    def retroflexed(self) -> bool:
        """The incisura does not count, since it is often glimpsed on the way in."""
        return not self.visited.isdisjoint(RETROFLEXED - {"incisura"})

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
            self._pylorus_was_last = self.retroflexed
            self.passed_pylorus, self._settled, self.leg = True, "antrum", None
            self.last_region = region if region == "duodenum" else None
        elif region and self._held_s >= self._needed_s(region):
            self._settle(time_s, region)

    def _needed_s(self, region: str) -> float:
        leap = self._settled == "antrum" and region == "oesophagus"
        return _SETTLED_AFTER_ANTRUM_S if leap else _SETTLED_S

    def _settle(self, time_s: float, region: str) -> None:
        from_stomach = ORGANS.get(self._settled or "") == "stomach"
        self._settled = region
        self.visited.add(region)
        self._pylorus_was_last &= region not in RETROFLEXED
        if region == "oesophagus":
            if from_stomach and (self.went_on or self._stomach_s >= _STOMACH_EXAMINED_S):
                self.leg, self.departed_s = "leaving_stomach", time_s
        elif region == "body":
            done = self.passed_pylorus and self.retroflexed
            back = done or (self.went_on and self._held_s >= _BACK_IN_THE_BODY_S)
            self.leg = "towards_cardia" if back else None
        elif region != "pharynx":
            self.leg = "towards_cardia" if self._pylorus_was_last else None
