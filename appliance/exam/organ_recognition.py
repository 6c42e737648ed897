"""Tells a gastroscopy from another exam on the same tower.

On video, a close or soft view of the stomach often passes for the colon. So the route decides the
organ, and from then on a frame says only which region it shows.
"""

import math
from collections import defaultdict
from dataclasses import replace

from appliance.exam.landmarks import Landmarks
from appliance.exam.observation import Observation, Presence
from appliance.exam.pylorus import Pylorus

_BOTH_WITHIN_S = 60.0
_FOREIGN_S = 1.0
_LATELY_S = 30.0  # of clear views: older ones fade with this time constant
_MOSTLY = 0.75
_PROVEN_S = 3.0  # the anal canal can pass for the oesophagus, but only briefly
_LOST_S = 180.0


class OrganRecognition:
    def __init__(self, landmark_s: float) -> None:
        self._landmarks, self.pylorus = Landmarks(landmark_s), Pylorus()
        self.reset()

    def reset(self) -> None:
        self._landmarks.reset()
        self.pylorus.reset()
        self._insisted = self._proven = self.upper_gi = False
        self._established_s: dict[str, float] = {}
        self._sure_s: defaultdict[str, float] = defaultdict(float)
        self._clear_s = self._unplaced_s = self._lately_s = self._foreign_s = self._known_s = 0.0

    @property
    def unknown_anatomy(self) -> bool:
        """Inside a body, and mostly showing nothing of its upper GI tract."""
        return not self.upper_gi and self._lately_s - 2 * self._known_s >= _FOREIGN_S

    @property
    def mostly_unknown_anatomy(self) -> bool:
        return self._foreign_s >= max(_MOSTLY * self._lately_s, _FOREIGN_S)

    @property
    def place(self) -> str | None:
        """The landmark, or the body, that has just been in sure view."""
        return self._landmarks.established

    @property
    def lost(self) -> bool:
        """For minutes nothing has been recognised, as on a bleeding ulcer, or in a colon."""
        return self.upper_gi and self._unplaced_s >= _LOST_S

    def accept_as_upper_gi(self) -> None:
        """The pedal says that this is a gastroscopy. That holds until the next reset."""
        self._insisted = self.upper_gi = True

    def on_route(self, seen: Observation) -> Observation:
        """The frame's chances, given where the scope has been."""
        if self.pylorus.passed:
            regions = {n: chance * (n == "duodenum") for n, chance in seen.regions.items()}
            return replace(seen, regions=regions, stations=dict.fromkeys(seen.stations, 0.0))
        competes = not self._proven or self.pylorus.near or self.mostly_unknown_anatomy
        return seen if competes or seen.presence is Presence.OUTSIDE else seen.in_upper_gi()

    def step(self, seen: Observation, span_s: float, insertion_seen: bool) -> None:
        landmarks = self._landmarks
        landmarks.step(seen, span_s)
        searching = self.upper_gi and seen.presence is not Presence.OUTSIDE
        self._unplaced_s = 0.0 if landmarks.established else self._unplaced_s + span_s * searching
        if not (seen.clear and span_s):
            return
        self._clear_s += span_s
        if landmarks.glimpsed:
            self._sure_s[landmarks.glimpsed] += span_s
        if landmarks.in_view:
            self._established_s[landmarks.in_view] = seen.time_s
        self.pylorus.step(seen, span_s, landmarks)
        if not (self._proven and self.pylorus.passed):
            kept = math.exp(-span_s / _LATELY_S)
            self._lately_s = kept * self._lately_s + span_s
            self._foreign_s = kept * self._foreign_s + span_s * seen.is_unknown_anatomy
            self._known_s = kept * self._known_s + span_s * bool(landmarks.glimpsed)
        if self._proven:
            self._foreign_s *= not landmarks.established
        elif self.mostly_unknown_anatomy:
            self.upper_gi = self._insisted
        elif landmarks.established:
            self._decide(seen.time_s, landmarks.established, insertion_seen)

    def _decide(self, now_s: float, place: str, insertion_seen: bool) -> None:
        """One landmark is no proof: a rectum in retroflexion shows the scope's shaft too."""
        two = sum(now_s - at_s <= _BOTH_WITHIN_S for at_s in self._established_s.values()) >= 2
        may_come_first = place == "oesophagus" or not insertion_seen
        self.upper_gi |= two or (may_come_first and self._sure_s[place] > self._clear_s / 2)
        self._proven = two or (self.upper_gi and sum(self._sure_s.values()) >= _PROVEN_S)
