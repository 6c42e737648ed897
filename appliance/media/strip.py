"""A small picture of every two seconds of an exam, for its review."""

from collections import deque
from dataclasses import dataclass, field, replace

from appliance.exam.observation import Observation, Presence
from appliance.exam.photo_choice import STRIP_EVERY_S, StripShot
from appliance.exam.view import Phase, View
from appliance.privacy.clean import CleanPicture
from appliance.privacy.gate import Candidate
from appliance.records.recorder import Recorder

_HEIGHT = 400
_PARTS = 3  # each part of an interval puts up a picture, since the gate may withhold the best
_MOST_WAITING = 15


@dataclass(frozen=True)
class _Contender:
    clarity: tuple[bool, bool, float]
    shot: StripShot
    picture: Candidate


@dataclass
class _Interval:
    number: int
    contenders: list[_Contender] = field(default_factory=list)


class Strip:
    """One exam's. An interval with nothing that may be kept is left out, and so is a gap."""

    def __init__(self, recorder: Recorder, started_s: float) -> None:
        self._recorder, self._started_s = recorder, started_s
        self._part = -1
        self._best: _Contender | None = None
        self._waiting: deque[_Interval] = deque(maxlen=_MOST_WAITING)

    def step(self, view: View, seen: Observation, candidate: Candidate | None) -> None:
        time_s = seen.time_s - self._started_s
        if (part := int(time_s / STRIP_EVERY_S * _PARTS)) != self._part:
            self._end_part()
            self._part = part
        inside = view.phase is Phase.RUNNING and seen.presence is Presence.INSIDE
        clarity = seen.inspectable, seen.clear, seen.sharpness
        better = not self._best or clarity > self._best.clarity
        if candidate and inside and better and not seen.repeat:
            region = "past_pylorus" if view.past_pylorus else None
            region = view.region or region or view.last_region
            shot = StripShot(time_s, part // _PARTS * STRIP_EVERY_S, region)
            self._best = _Contender(clarity, shot, candidate)
        waiting = self._waiting
        if waiting and waiting[0].number < part // _PARTS and self._recorder.has_room:
            self._store_first(final=False)

    def close(self) -> None:
        self._end_part()
        while self._waiting:
            self._store_first(final=True)

    def _end_part(self) -> None:
        if best := self._best:
            self._best, number = None, self._part // _PARTS
            if not self._waiting or self._waiting[-1].number != number:
                self._waiting.append(_Interval(number))
            contenders = self._waiting[-1].contenders
            contenders.append(replace(best, picture=best.picture.smaller(_HEIGHT)))
            contenders.sort(key=lambda contender: contender.clarity, reverse=True)

    def _store_first(self, final: bool) -> None:
        for contender in self._waiting[0].contenders:
            if isinstance(verdict := contender.picture.verdict(), CleanPicture):
                self._recorder.add_to_strip(contender.shot, verdict)
                break
            if verdict is None and not final:
                return
        self._waiting.popleft()
