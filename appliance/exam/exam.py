"""One exam after another: takes each observation, and says what to show and what to record."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from appliance.clinical.protocol import Protocol
from appliance.exam.coverage import Coverage
from appliance.exam.doctor_actions import DoctorActions
from appliance.exam.events import Acted, Event, ExamEnded, ExamStarted, Press, Status
from appliance.exam.health import Health
from appliance.exam.lifecycle import Began, Change, Ended, Lifecycle
from appliance.exam.observation import Abilities, Observation, Signal
from appliance.exam.pending_credits import PendingCredits
from appliance.exam.presses import Presses
from appliance.exam.replies import Replies
from appliance.exam.running_exam import RunningExam
from appliance.exam.site_states import SiteStates
from appliance.exam.states import State
from appliance.exam.time_totals import TimeTotals
from appliance.exam.view import Phase, View
from appliance.settings.model import ExamSettings

_LONGEST_SPAN_S = 0.25  # a frame after a stall does not stand for the whole stall
_END_SCREEN_S = 20.0  # before a case that was already held takes its place
_HEALTHY = Health()


class Exam:
    def __init__(
        self,
        settings: ExamSettings,
        abilities: Abilities,
        protocol: Protocol,
        rate_hz: float = 30,
        sounding: Collection[str] = (),
    ) -> None:
        """`sounding` are the kinds of prompt that may be heard."""
        self._sounding, self.replies = sounding, Replies()
        self._settings, self._abilities, self._protocol = settings, abilities, protocol
        self._longest_span_s = max(_LONGEST_SPAN_S, 1 / rate_hz)
        self._lifecycle, self._totals = Lifecycle(settings), TimeTotals()
        # These run before an exam too, so that the views which start it are not lost.
        self._pending_credits = PendingCredits()
        self._regions = Coverage("region", abilities.regions, settings.dwell_s)
        self._stations = Coverage("station", abilities.stations, settings.station_dwell_s)
        self._current: RunningExam | None = None
        self._presses = Presses(self._lifecycle, self.replies)
        self._last_view: View | None = None
        self._ended_s = -math.inf
        self._evidence_s: float | None = None
        self.on_route = Observation(0.0, Signal.NONE)
        """The latest frame, with its chances given the route so far."""
        self._reset_for_next_exam()

    @property
    def running(self) -> bool:
        return self._current is not None

    @property
    def started_s(self) -> float | None:
        """On the source's clock."""
        return self._lifecycle.started_s

    @property
    def awaiting_credit(self) -> Collection[str]:
        """Sites that will be credited if this turns out to be the upper GI tract."""
        return self._pending_credits.waiting

    @property
    def view(self) -> View:
        life, site_states = self._lifecycle, self._site_states
        waiting = life.cases.next.accession
        if self._current:
            view = self._current.view(life.phase)
        elif self._last_view:
            view = self._last_view
        else:
            sites, exam_type = site_states.completeness, site_states.exam_type
            view = View(life.phase, 0.0, sites, exam_type=exam_type, accession=waiting)
        return replace(
            view,
            reply=self.replies.current,
            muted=self._presses.muted,
            next_accession=waiting,
            next_endoscopist=life.cases.next.endoscopist,
        )

    def step(
        self, seen: Observation, presses: Sequence[Press] = (), health: Health = _HEALTHY
    ) -> list[Event]:
        life, span_s = self._lifecycle, self._span_of(seen)
        self.replies.step(seen.time_s)
        self.on_route = seen = life.watch(seen, span_s)
        events = self._apply(life.follow())
        for press in filter(lambda press: self._presses.admit(press, *self._pressed_on), presses):
            changes = self._apply(life.press(press))
            events += changes + self._presses.answer(press, changes, *self._pressed_on)
        self._track(seen, span_s)
        if self._current:
            events += self._current.step(seen, span_s, health, self._presses.muted)
        elif self._last_view and self._next_patient_is_here(seen.time_s):
            self._last_view = None
        return events

    @property
    def _pressed_on(self) -> tuple[SiteStates, DoctorActions | None]:
        return self._site_states, self._current.actions if self._current else None

    def _next_patient_is_here(self, now_s: float) -> bool:
        """Two patients never share the screen."""
        life, cases = self._lifecycle, self._lifecycle.cases
        if life.phase is Phase.STANDING_BY or (life.inside and life.state is State.READY):
            return True
        due = cases.given_s >= self._ended_s or now_s - self._ended_s >= _END_SCREEN_S
        return bool(cases.next.accession) and due

    def end(self, status: Status, reason: str) -> list[Event]:
        return self._apply(self._lifecycle.stop(status, reason))

    def _apply(self, changes: Iterable[Change]) -> list[Event]:
        events: list[Event] = []
        for change in changes:
            if isinstance(change, Began):
                events += self._begin()
            elif isinstance(change, Ended):
                events += self._close(change)
            else:
                events.append(change)
        return events

    def _close(self, end: Ended) -> list[Event]:
        current, self._current = self._current, None
        assert current
        events = current.close(interrupted=end.status == "interrupted")
        self._last_view = replace(
            current.view(Phase.ENDED), inside_s=end.inside_s, needs_picture=False, choosing=False
        )
        self._ended_s, self.replies.current = self.replies.now_s, None
        events.append(
            self._totals.close(end.duration_s, end.inside_s, current.route.organ_for_times)
        )
        self._reset_for_next_exam()
        return [*events, ExamEnded(end.duration_s, end.status, end.reason)]

    def _reset_for_next_exam(self) -> None:
        self._site_states = SiteStates(self._protocol, self._abilities, self._settings.type)
        self._presses.reset()
        self._forget_views()

    def _forget_views(self) -> None:
        self._regions.reset()
        self._stations.reset()
        self._pending_credits.forget()

    def _begin(self) -> list[Event]:
        life, site_states = self._lifecycle, self._site_states
        levels = self._regions, self._stations
        self._current = RunningExam(
            self._settings,
            self._abilities,
            life,
            site_states,
            levels,
            self._totals,
            self._pending_credits,
            self.replies,
            self._sounding,
        )
        record_only = self._settings.record_only
        started = ExamStarted(life.elapsed_s, self._protocol, site_states.exam_type, record_only)
        return [started, *site_states.opening(), *[Acted(0.0, "mute")] * self._presses.muted]

    def _track(self, seen: Observation, span_s: float) -> None:
        life = self._lifecycle
        if life.in_other_organ or life.breaking:
            self._forget_views()
        if (life.inserting or life.in_other_organ) and life.phase is not Phase.RUNNING:
            self._totals.clear()
        if seen.repeat or life.in_other_organ:
            return
        for coverage, chances in ((self._regions, seen.regions), (self._stations, seen.stations)):
            coverage.step(seen.time_s, span_s, chances if seen.inspectable else {})
            self._pending_credits.note(coverage, self._site_states, seen.time_s)
        self._pending_credits.note_way_in(
            life.place_in_view, self._regions, self._site_states, seen.time_s
        )
        if seen.inspectable:
            in_view = filter(None, (self._regions.current, self._stations.current))
            self._totals.add_view(span_s, in_view)

    def _span_of(self, seen: Observation) -> float:
        """The time that this frame is evidence for. A repeat's time goes to the next new frame."""
        if seen.signal is not Signal.LIVE:
            self._evidence_s = None
            return 0.0
        if seen.repeat:
            return 0.0
        previous_s, self._evidence_s = self._evidence_s, seen.time_s
        return 0.0 if previous_s is None else min(seen.time_s - previous_s, self._longest_span_s)
