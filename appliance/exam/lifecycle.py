"""Runs the table in `states`: finds each frame's input, keeps the times, and flags doubts."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from appliance.exam.cases import Cases
from appliance.exam.events import (
    Acted,
    BoundaryDoubted,
    CodeNoted,
    Doubt,
    Event,
    Press,
    Status,
    Undone,
)
from appliance.exam.observation import Observation, Presence, Signal
from appliance.exam.organ_recognition import OrganRecognition
from appliance.exam.presence_tracker import LONG_SPELL_S, PresenceTracker
from appliance.exam.states import NO_EXAM, Effect, Input, State, transition
from appliance.exam.view import Phase
from appliance.settings.model import ExamSettings

_TO_RECOGNISE_S = 30.0  # more time for a scope that went back in before the limit
_QUICKEST_RETURN_S = 2.0  # less time outside was probably water or an instrument on the lens
_DOUBTFUL_WAIT_S = 60.0
_QUICKEST_CHANGEOVER_S = 180.0
_PRESSES = {
    "case": Input.SCAN,
    "endoscopist": Input.BADGE,
    "hold": Input.HOLD,
    "exam": Input.PEDAL,
    "undo": Input.UNDO,
}
_PHASES = {
    **dict.fromkeys(State, Phase.WAITING),
    **dict.fromkeys(NO_EXAM, Phase.READY),
    **dict.fromkeys((State.AWAITING_INSERTION, State.INSIDE, State.UNSURE), Phase.RUNNING),
    **dict.fromkeys((State.LEAVING, State.OUT), Phase.WITHDRAWN),
    State.ENDING: Phase.ENDING,
}


@dataclass(frozen=True)
class Began:
    """An exam has begun."""


@dataclass(frozen=True)
class Ended:
    status: Status
    reason: str
    duration_s: float
    inside_s: float


Change = Began | Ended | Event


class Lifecycle:
    """Its methods yield changes as they happen, so each must be acted on before the next."""

    def __init__(self, settings: ExamSettings) -> None:
        self._limits, self.state, self.cases = settings, State.READY, Cases(settings.case_held_s)
        self._presence, self._recognition = (
            PresenceTracker(),
            OrganRecognition(settings.start_after_s),
        )
        self.started_s: float | None = None
        self.insertion_seen = False
        self._seen = Observation(0.0, Signal.NONE)
        self._shown_s = -math.inf
        """When an exam was last surely inside. Its clock stands there until it is again."""
        self._breaks_s = 0.0
        self._waiting: list[Press] = []
        self._place: str | None = None
        self._changed = self._unplugged = False
        """Since then: the scope could have been changed, or the picture has gone."""
        self._awaited = self._lost = False
        self._end_unseen = True  # the box may have been restarted in the middle of an exam

    @property
    def elapsed_s(self) -> float:
        return 0.0 if self.started_s is None else self._shown_s - self.started_s

    @property
    def inside_s(self) -> float:
        return self.elapsed_s - self._breaks_s

    @property
    def pending_s(self) -> float:
        """Time that will count if the scope turns out to be still in."""
        return self._seen.time_s - self._shown_s if self.state is State.UNSURE else 0.0

    @property
    def phase(self) -> Phase:
        return Phase.STANDING_BY if self._recognition.unknown_anatomy else _PHASES[self.state]

    @property
    def withdrawn(self) -> bool:
        return _PHASES[self.state] is Phase.WITHDRAWN

    @property
    def ends_in_s(self) -> float:
        if self.state is State.ENDING:  # with no picture, nobody knows that the scope stayed in
            return 0.0 if self._unplugged else math.inf
        limits, presence = self._limits, self._presence
        swapping = self._unplugged and presence.doubtful_s < limits.end_after_s
        limit_s = max(limits.end_after_s, limits.end_without_picture_s)
        if self.state is State.AWAITING_INSERTION or self._reason_of_time_out == "frozen":
            limit_s = limits.end_frozen_s
        elif (self.withdrawn or self.state is State.IN_DOUBT) and not swapping:
            limit_s = limits.end_after_s
        if self._changed and presence.inserted_s is not None:
            limit_s += min(self._seen.time_s - presence.inserted_s, _TO_RECOGNISE_S)
        return self._shown_s + limit_s - self._seen.time_s

    @property
    def pedal_would_end(self) -> bool:
        return transition(self.state, Input.PEDAL)[1] in (Effect.END, Effect.STOP_CLOCK)

    @property
    def needs_picture(self) -> bool:
        """As far as is known, the scope is in."""
        return self.phase is Phase.RUNNING or self.state is State.NO_SIGNAL

    @property
    def inside(self) -> bool:
        return self._presence.inside

    @property
    def inserting(self) -> bool:
        return self._presence.entering and self._presence.inserted_s is None

    @property
    def past_pylorus(self) -> bool:
        return self._recognition.pylorus.passed

    @property
    def place_in_view(self) -> str | None:
        return self._recognition.place

    @property
    def in_other_organ(self) -> bool:
        """The views so far are too foreign to belong to a gastroscopy that may follow."""
        return self._recognition.mostly_unknown_anatomy and not self._recognition.upper_gi

    @property
    def breaking(self) -> bool:
        return self._presence.breaking

    def watch(self, seen: Observation, span_s: float) -> Observation:
        """Take every frame, and give it back with its chances on the route."""
        presence, self._seen = self._presence, seen
        presence.step(seen)
        self._unplugged |= presence.unplugged
        if presence.breaking and self.state is not State.AWAITING_INSERTION:
            self._changed = True
            self._recognition.reset()  # what goes in next may be a colonoscope
        self._end_unseen &= not presence.out
        misread = self.started_s is not None and presence.approach_s < _QUICKEST_RETURN_S
        self._recognition.step(seen, span_s, presence.insertion_seen and not misread)
        return self._recognition.on_route(seen)

    def follow(self) -> Iterator[Change]:
        """Act on the frame last watched."""
        inside = self._sensed in (Input.INSIDE, Input.REINSERTED)
        if self.started_s is not None and not inside and self.ends_in_s <= 0:
            yield from self._take(Input.TIMED_OUT)
        yield from self._take(self._sensed)
        waiting, self._waiting = self._waiting, []
        for press in waiting:
            yield from self.press(press)
        if self.started_s is None:
            self.cases.wait(self._seen.time_s, self.phase is Phase.STANDING_BY, self.breaking)

    def press(self, press: Press) -> Iterator[Change]:
        """One that is no input to the table changes nothing here."""
        again = press.action == "case" and press.value == self.cases.current.accession
        if press.action in _PRESSES and not again:
            yield from self._take(_PRESSES[press.action], press)
        if press.action in ("exam", "undo") and self.started_s is not None:
            yield from self._take(self._sensed)

    def stop(self, status: Status, reason: str) -> Iterator[Change]:
        if self.withdrawn and reason in ("input_ended", "stopped"):
            status, reason = "finished", "withdrawn"
        waiting, self._waiting = self._waiting, []
        yield from (CodeNoted(self.elapsed_s, p.value or "") for p in waiting if p.action == "case")
        yield from self._take(Input.STOP, ending=(status, reason))

    @property
    def _sensed(self) -> Input:
        presence, recognition = self._presence, self._recognition
        if presence.inside and recognition.upper_gi:
            by_the_mouth = recognition.place == "oesophagus" != self._place
            return Input.REINSERTED if presence.insertion_seen or by_the_mouth else Input.INSIDE
        holding = {
            Input.UNRECOGNISED: presence.inside,
            Input.OUT: presence.out,
            Input.IN_DOUBT: presence.in_doubt,
            Input.OUTSIDE_GLIMPSED: self._seen.presence is Presence.OUTSIDE,
            Input.SIGNAL_LOST: presence.signal_lost,
        }
        return next((given for given, holds in holding.items() if holds), Input.UNSURE)

    @property
    def _reason_of_time_out(self) -> str:
        reasons = {
            "withdrawn": self.withdrawn,
            "other_anatomy": self._recognition.unknown_anatomy,
            "presence_in_doubt": self.state is State.IN_DOUBT,
            "frozen": self._presence.left_frozen and not self._unplugged,
        }
        return next((reason for reason, holds in reasons.items() if holds), "no_picture")

    def _take(
        self, given: Input, press: Press | None = None, ending: tuple[Status, str] | None = None
    ) -> Iterator[Change]:
        then, effect = transition(self.state, given)
        if effect is Effect.STOP_CLOCK:
            yield Acted(self.elapsed_s, "end")
        elif effect is Effect.RESUME:
            yield Undone(self._seen.time_s - (self.started_s or 0), "end", self.elapsed_s)
        elif self.state is State.ENDING and effect in (Effect.END, Effect.END_FOR_NEXT_CASE):
            yield from self._end("finished", "pedal")
        elif effect is Effect.END and given is Input.PEDAL:
            yield Acted(self.elapsed_s, "end")
            yield from self._end("finished", "pedal")
        elif effect is Effect.END:
            yield from self._end(*ending or ("finished", self._reason_of_time_out))
        elif effect is Effect.END_FOR_NEXT_CASE:
            yield from self._end("finished", "new_case")
        self.state = then
        if by_pedal := effect in (Effect.BEGIN_BY_PEDAL, Effect.TRUST_PEDAL):
            self._recognition.accept_as_upper_gi()
        if effect in (Effect.BEGIN, Effect.BEGIN_BY_PEDAL):
            yield from self._begin()
        elif effect in (Effect.CARRY_ON, Effect.CARRY_ON_AFTER_BREAK):
            yield from self._resume(effect is Effect.CARRY_ON_AFTER_BREAK)
        if by_pedal:
            yield Acted(self.elapsed_s, "start")
        if press and effect in (Effect.CASE_FOR_THIS, Effect.CASE_REPLACED):
            yield self.cases.name_current(press, self.elapsed_s, effect is Effect.CASE_REPLACED)
        elif press and effect in (Effect.CASE_FOR_NEXT, Effect.END_FOR_NEXT_CASE):
            self.cases.name_next(press, self._seen.time_s)
        elif press and effect is Effect.CASE_WAITS:
            self._waiting.append(press)

    def _begin(self) -> Iterator[Change]:
        now_s, inserted_s = self._seen.time_s, self._presence.inserted_s
        self.started_s = now_s if inserted_s is None else inserted_s
        self.insertion_seen = inserted_s is None or self._presence.insertion_seen
        self._awaited = inserted_s is None
        soon = self.started_s - self._shown_s < _QUICKEST_CHANGEOVER_S
        doubts: dict[Doubt, bool] = {
            "insertion_not_seen": not self.insertion_seen,
            "soon_after_last": soon,
            "recognised_late": now_s - self.started_s > _DOUBTFUL_WAIT_S,
        }
        self._shown_s, self._breaks_s = now_s, 0.0
        self._changed = self._unplugged = self._lost = False
        given = self.cases.begin_exam(self._end_unseen and (soon or not self.insertion_seen))
        yield Began()
        yield from (BoundaryDoubted(0.0, doubt) for doubt, holds in doubts.items() if holds)
        yield from given

    def _resume(self, after_break: bool) -> Iterator[Change]:
        inserted_s, break_s = self._presence.inserted_s, 0.0
        if after_break and inserted_s is not None:
            break_s = max(0.0, inserted_s - self._shown_s)
        self._breaks_s += break_s
        self._shown_s, self._place = self._seen.time_s, self._recognition.place or self._place
        if break_s >= LONG_SPELL_S and not self._awaited:
            yield BoundaryDoubted(self.elapsed_s, "rejoined")
        if self._recognition.lost and not self._lost:
            self._lost = True
            yield BoundaryDoubted(self.elapsed_s, "anatomy_lost")
        self._changed = self._unplugged = self._awaited = False

    def _end(self, status: Status, reason: str) -> Iterator[Change]:
        self._end_unseen = not (self.withdrawn or reason == "pedal")
        if self._end_unseen:
            yield BoundaryDoubted(self.elapsed_s, "withdrawal_not_seen")
        yield Ended(status, reason, self.elapsed_s, self.inside_s)
        if not self._changed and not self._recognition.unknown_anatomy:
            self._presence.restart()
            self._recognition.reset()
        self.started_s = None
        self.cases.end_exam(self._seen.time_s)
