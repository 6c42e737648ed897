"""One exam after another: takes each observation, and says what to show and what to record."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from appliance.clinical.protocol import Protocol
from appliance.exam.coverage import Coverage
from appliance.exam.events import Acted, Event, ExamEnded, ExamStarted, Press, Status
from appliance.exam.lifecycle import Began, Change, Ended, Lifecycle
from appliance.exam.observation import Abilities, Observation, Signal
from appliance.exam.pending_credits import PendingCredits
from appliance.exam.running_exam import RunningExam
from appliance.exam.site_states import SiteStates
from appliance.exam.time_totals import TimeTotals
from appliance.exam.view import Phase, View
from appliance.settings.model import EXAM_TYPES, ExamSettings, ExamType

_LONGEST_SPAN_S = 0.25  # a frame after a stall does not stand for the whole stall


class Exam:
    def __init__(
        self, settings: ExamSettings, abilities: Abilities, protocol: Protocol, rate_hz: float = 30
    ) -> None:
        self._settings, self._abilities, self._protocol = settings, abilities, protocol
        self._longest_span_s = max(_LONGEST_SPAN_S, 1 / rate_hz)
        self._lifecycle, self._totals = Lifecycle(settings), TimeTotals()
        # These run before an exam too, so that the views which start it are not lost.
        self._pending_credits = PendingCredits()
        self._regions = Coverage("region", abilities.regions, settings.dwell_s)
        self._stations = Coverage("station", abilities.stations, settings.station_dwell_s)
        self._current: RunningExam | None = None
        self._last_view: View | None = None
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
        life, current, site_states = self._lifecycle, self._current, self._site_states
        if not current:
            idle = self._last_view or View(life.phase, 0.0, site_states.completeness)
            waiting = life.cases.next.accession
            return replace(
                idle, muted=self._muted, exam_type=site_states.exam_type, accession=waiting
            )
        view = View(
            life.phase,
            life.elapsed_s,
            site_states.completeness,
            finding_count=current.findings.count,
            inside_s=life.inside_s + life.pending_s,
            ends_in_s=max(0.0, life.ends_in_s),
            muted=self._muted,
            exam_type=site_states.exam_type,
            accession=life.cases.current.accession,
        )
        if view.phase is not Phase.RUNNING:
            return view
        return replace(
            view,
            region=self._regions.current,
            station=self._stations.current,
            marks=current.findings.marks,
            pause=current.pauses.cause,
            last_region=current.route.last_region,
            past_pylorus=life.past_pylorus,
            prompt=current.prompter.current,
            site_to_confirm=current.site_to_confirm.site,
        )

    def step(
        self, seen: Observation, presses: Sequence[Press] = (), fault: str | None = None
    ) -> list[Event]:
        life, span_s = self._lifecycle, self._span_of(seen)
        self.on_route = seen = life.watch(seen, span_s)
        events = self._apply(life.follow())
        for press in presses:
            events += self._apply(life.press(press))
            events += self._press(press, seen.time_s)
        self._track(seen, span_s)
        if self._current:
            events += self._current.step(seen, span_s, fault, self._muted)
        elif life.phase is Phase.STANDING_BY:
            self._last_view = None  # this is another patient
        return events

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
        events.append(
            self._totals.close(end.duration_s, end.inside_s, current.route.organ_for_times)
        )
        self._last_view = View(
            Phase.ENDED,
            end.duration_s,
            current.site_states.completeness,
            finding_count=current.findings.count,
            inside_s=end.inside_s,
        )
        self._reset_for_next_exam()
        return [*events, ExamEnded(end.duration_s, end.status, end.reason)]

    def _reset_for_next_exam(self) -> None:
        self._site_states = SiteStates(self._protocol, self._abilities, self._settings.type)
        self._muted = False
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
        )
        record_only = self._settings.record_only
        started = ExamStarted(life.elapsed_s, self._protocol, site_states.exam_type, record_only)
        return [started, *site_states.opening(), *[Acted(0.0, "mute")] * self._muted]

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
        if seen.inspectable:
            in_view = filter(None, (self._regions.current, self._stations.current))
            self._totals.add_view(span_s, in_view)

    def _press(self, press: Press, now_s: float) -> list[Event]:
        """Between exams, a type or a mute is held for the next."""
        elapsed_s = self._lifecycle.elapsed_s
        if press.action == "mute":
            self._muted = not self._muted
            acted = Acted(elapsed_s, "mute" if self._muted else "unmute")
        elif press.action == "type":
            acted = self._site_states.set_type(elapsed_s, self._next_type())
        else:
            return self._current.press(press, now_s) if self._current else []
        return [acted] if self._current else []

    def _next_type(self) -> ExamType:
        # Only an exam that has begun can be aborted.
        types = [name for name in EXAM_TYPES if self._current or name != "aborted"]
        later = EXAM_TYPES[EXAM_TYPES.index(self._site_states.exam_type) + 1 :]
        return next((name for name in later if name in types), types[0])

    def _span_of(self, seen: Observation) -> float:
        """The time that this frame is evidence for. A repeat's time goes to the next new frame."""
        if seen.signal is not Signal.LIVE:
            self._evidence_s = None
            return 0.0
        if seen.repeat:
            return 0.0
        previous_s, self._evidence_s = self._evidence_s, seen.time_s
        return 0.0 if previous_s is None else min(seen.time_s - previous_s, self._longest_span_s)
