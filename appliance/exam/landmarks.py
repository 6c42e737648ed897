"""Views that tell the upper GI tract from the colon even when the colon competes."""

from appliance.clinical.anatomy import RETROFLEXED
from appliance.exam.observation import Observation
from appliance.exam.ring_buffer import RingBuffer

# The body is no landmark: its folds and open lumen are too like the colon's.
LANDMARKS = {
    "oesophagus": {"oesophagus"},
    "antrum": {"antrum"},
    "retroflexed": RETROFLEXED,  # which of the three is often unsure, and does not matter here
}
_PLACES = {**LANDMARKS, "body": {"body"}}
_SURE = 0.7


def confident_place(seen: Observation) -> str | None:
    """The landmark, or the body, that this one picture surely shows."""
    for place, regions in _PLACES.items():
        if seen.clear and sum(seen.regions.get(region, 0.0) for region in regions) >= _SURE:
            return place
    return None


class Landmarks:
    """A place is established by `needed_s` of sure views within twice that time."""

    def __init__(self, needed_s: float) -> None:
        self._needed_s = needed_s
        self._recent = RingBuffer(2 * needed_s, len(_PLACES))
        self.reset()

    def reset(self) -> None:
        self._recent.clear()
        self.glimpsed: str | None = None
        self.established: str | None = None

    @property
    def in_view(self) -> str | None:
        return self.established if self.established in LANDMARKS else None

    def step(self, seen: Observation, span_s: float) -> None:
        self.glimpsed, self.established = confident_place(seen), None
        self._recent.push(seen.time_s, span_s, [place == self.glimpsed for place in _PLACES])
        held_s = dict(zip(_PLACES, self._recent.seconds(seen.time_s), strict=True))
        if self.glimpsed and held_s[self.glimpsed] >= self._needed_s:
            self.established = self.glimpsed
