"""Follows lesions from frame to frame, and confirms those that stay."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from appliance.exam.observation import Lesion
from appliance.exam.ring import Ring
from appliance.geometry import area

_CONFIRM_WINDOW_S = 0.5
_MARK_OUTLASTS_S = 0.25
_REMEMBERED_S = 4.0
_SUSTAINING_SHARE = 0.6  # of the threshold: keeping a lesion takes less than finding one
_DRIFT_PER_S = 0.6  # pictures; how far an unseen lesion may have moved


@dataclass(frozen=True)
class Mark:
    number: int
    """The finding's, from 1."""
    lesion: Lesion
    fresh: bool
    """Detected on this very frame."""


@dataclass(eq=False)
class _Track:
    lesion: Lesion
    seen_s: float
    evidence: Ring = field(default_factory=lambda: Ring(_CONFIRM_WINDOW_S))
    number: int = 0


class Findings:
    def __init__(self, thresholds: Mapping[str, float], confirm_s: float) -> None:
        self._thresholds, self._confirm_s = thresholds, confirm_s
        self.reset()

    def reset(self) -> None:
        self._tracks: list[_Track] = []
        self.count = 0
        self.marks: tuple[Mark, ...] = ()

    def step(self, time_s: float, span_s: float, lesions: Sequence[Lesion]) -> list[Mark]:
        """Take a frame's lesions, best first. Returns those that it confirms."""
        self._tracks = [
            track
            for track in self._tracks
            if time_s - track.seen_s <= (_REMEMBERED_S if track.number else _CONFIRM_WINDOW_S)
        ]
        unmatched, confirmed = list(self._tracks), []
        for lesion in lesions:
            threshold = self._thresholds.get(lesion.label, math.inf)
            if lesion.score < _SUSTAINING_SHARE * threshold:
                continue
            track = _nearest(unmatched, lesion, time_s)
            if track:
                unmatched.remove(track)
            strong = lesion.score >= threshold
            if not strong and (track is None or time_s - track.seen_s > _MARK_OUTLASTS_S):
                continue
            if track is None:
                self._tracks.append(_Track(lesion, time_s))  # one frame spans no time
                continue
            track.lesion, track.seen_s = lesion, time_s
            track.evidence.push(time_s, span_s, strong)
            if not track.number and track.evidence.seconds(time_s)[0] >= self._confirm_s:
                self.count += 1
                track.number = self.count
                confirmed.append(Mark(track.number, lesion, fresh=True))
        self.marks = tuple(
            Mark(track.number, track.lesion, fresh=track.seen_s == time_s)
            for track in self._tracks
            if track.number and time_s - track.seen_s <= _MARK_OUTLASTS_S
        )
        return confirmed

    def step_still(self, lesions: Sequence[Lesion]) -> list[Mark]:
        marks = [Mark(self.count + n, lesion, fresh=True) for n, lesion in enumerate(lesions, 1)]
        self.count += len(marks)
        self.marks = tuple(marks)
        return marks


def _nearest(tracks: list[_Track], lesion: Lesion, time_s: float) -> _Track | None:
    def remoteness(track: _Track) -> float:
        old, new = track.lesion.box, lesion.box
        moved = math.hypot(old[0] + old[2] - new[0] - new[2], old[1] + old[3] - new[1] - new[3]) / 2
        reach = 0.03 + 0.7 * math.sqrt(max(area(old), area(new)))
        return moved / (reach + _DRIFT_PER_S * (time_s - track.seen_s))

    near = [t for t in tracks if t.lesion.label == lesion.label and remoteness(t) < 1]
    return min(near, key=lambda track: (not track.number, remoteness(track)), default=None)
