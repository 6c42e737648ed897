"""Why the view is poor, and what would mend it."""

from appliance.exam.observation import Observation, Presence
from appliance.exam.ring_buffer import RingBuffer
from appliance.language.phrase import Phrase

_WASH, _PULL_BACK = Phrase("Bubbles: wash"), Phrase("Too close: pull back")
_HOLD_STILL, _MOVE_CLOSER = Phrase("Blurred: hold still"), Phrase("Too dark: move closer")
_REMEDIES = _WASH, _PULL_BACK, _HOLD_STILL, _MOVE_CLOSER
_WINDOW_S = 2.0
_FROM_S, _UNTIL_S = 1.0, 0.5  # so that the words hold still


class PoorView:
    def __init__(self) -> None:
        self._recent = RingBuffer(_WINDOW_S, len(_REMEDIES))
        self.remedy: Phrase | None = None

    def step(self, seen: Observation, span_s: float) -> None:
        poor = not seen.inspectable and seen.presence is not Presence.OUTSIDE
        if not (span_s and (poor or self.remedy)):
            return
        now = _remedy_for(seen) if poor else None
        self._recent.push(seen.time_s, span_s, [now is remedy for remedy in _REMEDIES])
        seconds = dict(zip(_REMEDIES, self._recent.seconds(seen.time_s), strict=True))
        likeliest = max(seconds, key=seconds.__getitem__)
        if sum(seconds.values()) < (_UNTIL_S if self.remedy else _FROM_S):
            self.remedy = None
        elif not self.remedy or seconds[likeliest] > seconds[self.remedy] + _UNTIL_S:
            self.remedy = likeliest


def _remedy_for(seen: Observation) -> Phrase:
    """Blur that lasts while the scope is still comes from a lens against the wall."""
    if seen.cue in ("foam", "dark"):
        return _WASH if seen.cue == "foam" else _MOVE_CLOSER
    return _PULL_BACK if seen.cue == "featureless" or seen.steady else _HOLD_STILL
