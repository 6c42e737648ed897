"""Follows lesions from frame to frame by their place, and says which have stayed long enough."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from appliance.exam.observation import Lesion
from appliance.exam.ring_buffer import RingBuffer
from appliance.geometry import Array, Box, area, blend, containment, overlap, unit

ALIKE = 0.7
_EVIDENCE_WINDOW_S = 0.5
_MARK_OUTLASTS_S = 0.25
_FOLLOWED_S = 1.0
_SUSTAINING_SHARE = 0.6  # of the threshold: keeping a lesion takes less than finding one
_DRIFT_PER_S = 0.6  # pictures; how far an unseen lesion may have moved
_PART_OF_ANOTHER = 0.6
_SETTLING_S = 0.15


@dataclass(eq=False)
class Track:
    lesion: Lesion
    box: Box
    """The lesion's, without its jitter."""
    first_s: float
    seen_s: float
    best_score: float
    appearance: Array | None = None
    """Summed over its frames."""
    marked: bool = False
    evidence: RingBuffer = field(default_factory=lambda: RingBuffer(_EVIDENCE_WINDOW_S))

    def in_view_s(self, now_s: float) -> float:
        return float(self.evidence.seconds(now_s)[0])

    def is_lit(self, now_s: float) -> bool:
        return self.marked and now_s - self.seen_s <= _MARK_OUTLASTS_S

    def follow(self, lesion: Lesion, time_s: float) -> None:
        # A small shift is noise and is eased in. A large one is motion, and is followed at once.
        moved = min(1.0, 4 * (1 - overlap(self.box, lesion.box)))
        eased = 1 - math.exp((self.seen_s - time_s) / _SETTLING_S)
        self.box = blend(self.box, lesion.box, max(eased, moved**2))
        self.lesion, self.seen_s = lesion, time_s
        self.best_score = max(self.best_score, lesion.score)
        if lesion.appearance is not None:
            self.appearance = lesion.appearance + (
                0 if self.appearance is None else self.appearance
            )


class Tracker:
    def __init__(self, thresholds: Mapping[str, float], mark_after_s: float) -> None:
        self._thresholds, self._mark_after_s = thresholds, mark_after_s
        self.tracks: list[Track] = []

    def step(self, time_s: float, span_s: float, lesions: Sequence[Lesion]) -> None:
        """Take a frame's lesions, best first, and the time that it is evidence for."""
        self.tracks = [track for track in self.tracks if time_s - track.seen_s <= _FOLLOWED_S]
        unmatched, taken = list(self.tracks), list[Lesion]()
        for lesion in lesions:
            threshold = self._thresholds.get(lesion.label, math.inf)
            if lesion.score < _SUSTAINING_SHARE * threshold or _repeats(lesion, taken):
                continue
            track, strong = _nearest(unmatched, lesion, time_s), lesion.score >= threshold
            if not strong and (track is None or time_s - track.seen_s > _MARK_OUTLASTS_S):
                continue
            if track:
                unmatched.remove(track)
                track.evidence.push(time_s, span_s, strong)
            else:  # one frame spans no time
                track = Track(lesion, lesion.box, time_s, time_s, lesion.score)
                self.tracks.append(track)
            taken.append(lesion)
            track.follow(lesion, time_s)
            track.marked |= track.in_view_s(time_s) >= self._mark_after_s

    def lose_all(self) -> None:
        self.tracks = []


def likeness(appearance: Array | None, looks: Sequence[Array]) -> float:
    """To the nearest of the looks. With nothing to go by, it is only just alike."""
    if appearance is None or not looks:
        return ALIKE
    return float(np.max(np.array(looks) @ unit(appearance)))


def _repeats(lesion: Lesion, taken: list[Lesion]) -> bool:
    """A large lesion is often boxed twice, whole and in part."""
    alike = (other for other in taken if other.label == lesion.label)
    return any(containment(other.box, lesion.box) >= _PART_OF_ANOTHER for other in alike)


def _nearest(tracks: list[Track], lesion: Lesion, time_s: float) -> Track | None:
    def remoteness(track: Track) -> float:
        old, new = track.lesion.box, lesion.box
        moved = math.hypot(old[0] + old[2] - new[0] - new[2], old[1] + old[3] - new[1] - new[3]) / 2
        reach = 0.03 + 0.7 * math.sqrt(max(area(old), area(new)))
        return moved / (reach + _DRIFT_PER_S * (time_s - track.seen_s))

    def could_be(track: Track) -> bool:
        """Once it has been out of sight, its place alone is too little to go by."""
        if track.lesion.label != lesion.label:
            return False
        if time_s - track.seen_s <= _MARK_OUTLASTS_S:
            return True
        looks = [] if track.appearance is None else [unit(track.appearance)]
        return likeness(lesion.appearance, looks) >= ALIKE

    near = [track for track in tracks if could_be(track) and remoteness(track) < 1]
    return min(near, key=lambda track: (not track.marked, remoteness(track)), default=None)
