"""Tells a gastroscopy from another exam on the same tower."""

from appliance.exam.observation import Observation

_FOREIGN_S = 1.0
_DEEPEST_DOUBT_S = 20.0
# The duodenum is as foreign to a pack as the colon. Time in known anatomy buys patience with it.
_PATIENCE_PER_SECOND = 5.0
_MOST_PATIENCE_S = 300.0


class Recognition:
    """Weighs clear views of the upper GI tract against clear views of anything else, in seconds."""

    def __init__(self, needed_s: float) -> None:
        self._needed_s = needed_s
        self.reset()

    def reset(self) -> None:
        self._lead_s = 0.0
        self._insisted = self.upper_gi = False

    @property
    def foreign(self) -> bool:
        return not self.upper_gi and self._lead_s <= -_FOREIGN_S

    def insist(self) -> None:
        """A person's word holds until the next reset."""
        self._insisted = self.upper_gi = True

    def forget_glimpses(self) -> None:
        if not self.upper_gi:
            self._lead_s = min(self._lead_s, 0.0)

    def step(self, seen: Observation, span_s: float) -> None:
        if self._insisted or not seen.clear:
            return
        evidence_s = (1 - 2 * seen.foreign) * span_s
        if self.upper_gi:
            weight = _PATIENCE_PER_SECOND if evidence_s > 0 else 1
            self._lead_s = min(self._lead_s + weight * evidence_s, _MOST_PATIENCE_S)
            if self._lead_s <= 0:
                self._lead_s, self.upper_gi = -_FOREIGN_S, False
        else:
            self._lead_s = max(self._lead_s + evidence_s, -_DEEPEST_DOUBT_S)
            if self._lead_s >= self._needed_s - 1e-6:
                self._lead_s, self.upper_gi = self._lead_s * _PATIENCE_PER_SECOND, True
