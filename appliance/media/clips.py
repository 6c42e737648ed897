"""A short clip of each finding, from just before it was found to just after."""

from collections import deque
from dataclasses import dataclass, field
from functools import partial

from appliance.exam.events import Attachment, finding_subject
from appliance.exam.observation import Observation, Presence
from appliance.exam.view import View
from appliance.privacy.clean import CleanPicture, clip_of
from appliance.privacy.gate import Candidate, decided
from appliance.records.recorder import Recorder

_RATE_HZ, _HEIGHT = 12.5, 512
_BEFORE_S, _AFTER_S = 1.0, 1.5
_SHORTEST_S = 0.5
_MOST_AT_ONCE = 4


@dataclass
class _Clip:
    ends_s: float
    waiting: list[tuple[float, Candidate]]
    passed: list[tuple[float, CleanPicture]] = field(default_factory=list)


class Clips:
    """One exam's. Each frame passes the checks that a photo does, or is left out."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._ring: deque[tuple[float, Candidate]] = deque(maxlen=round(_BEFORE_S * _RATE_HZ) + 1)
        self._open: dict[int, _Clip] = {}
        self._stored: set[int] = set()
        self._tick = -1

    def step(self, view: View, seen: Observation, candidate: Candidate | None) -> None:
        now_s, tick = view.elapsed_s, int(seen.time_s * _RATE_HZ)
        if candidate and seen.presence is Presence.INSIDE and not seen.repeat and tick > self._tick:
            self._ring.append(frame := (now_s, candidate.smaller(_HEIGHT)))
            self._tick = tick
            for clip in self._open.values():
                if now_s <= clip.ends_s:
                    clip.waiting.append(frame)
        for mark in view.marks:
            wanted = mark.number not in self._stored and mark.number not in self._open
            if mark.number and wanted and len(self._open) < _MOST_AT_ONCE:
                before = [frame for frame in self._ring if now_s - frame[0] <= _BEFORE_S]
                self._open[mark.number] = _Clip(now_s + _AFTER_S, before)
        for number, clip in list(self._open.items()):
            clip.passed += [(time_s, clean) for time_s, clean in decided(clip.waiting) if clean]
            if now_s > clip.ends_s and not clip.waiting and self._recorder.has_room:
                self._store(number)

    def close(self) -> None:
        """Keep what has passed of the clips that the exam's end cut short."""
        for number in list(self._open):
            self._store(number)
        self._ring.clear()

    def _store(self, number: int) -> None:
        frames = self._open.pop(number).passed
        if frames and (length_s := frames[-1][0] - frames[0][0]) >= _SHORTEST_S:
            self._stored.add(number)
            clip = Attachment(frames[0][0], "clip", finding_subject(number), duration_s=length_s)
            self._recorder.add_attachment(clip, partial(clip_of, frames, _RATE_HZ))
