"""One exam after another: takes each observation, and says what to show and what to record."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from appliance.exam.course import Course
from appliance.exam.coverage import Coverage
from appliance.exam.credits import Credits
from appliance.exam.events import Acted, Event, ExamEnded, ExamStarted, Press, Status
from appliance.exam.ledger import Ledger
from appliance.exam.lifecycle import Began, Change, Ended, Lifecycle
from appliance.exam.observation import Abilities, Observation, Signal
from appliance.exam.timesheet import Timesheet
from appliance.exam.view import Phase, View
from appliance.protocol import Protocol
from appliance.settings import EXAM_TYPES, ExamSettings, ExamType

_LONGEST_SPAN_S = 0.25  # a frame after a stall does not stand for the whole stall


class Exam:
    def __init__(
        self, settings: ExamSettings, abilities: Abilities, protocol: Protocol, rate_hz: float = 30
    ) -> None:
        self._settings, self._abilities, self._protocol = settings, abilities, protocol
        self._longest_span_s = max(_LONGEST_SPAN_S, 1 / rate_hz)
        self._lifecycle, self._timesheet = Lifecycle(settings), Timesheet()
        # These run before an exam too, so that the views which start it are not lost.
        self._earned = Credits()
        self._regions = Coverage("region", abilities.regions, settings.dwell_s)
        self._stations = Coverage("station", abilities.stations, settings.station_dwell_s)
        self._course: Course | None = None
        self._last_view: View | None = None
        self._evidence_s: float | None = None
        self.on_route = Observation(0.0, Signal.NONE)
        """The latest frame, with its chances given the route so far."""
        self._prepare_next()

    @property
    def running(self) -> bool:
        return self._course is not None

    @property
    def started_s(self) -> float | None:
        """On the source's clock."""
        return self._lifecycle.started_s

    @property
    def awaiting_credit(self) -> Collection[str]:
        """Sites that will be credited if this turns out to be the upper GI tract."""
        return self._earned.waiting

    @property
    def view(self) -> View:
        life, course, ledger = self._lifecycle, self._course, self._ledger
        if not course:
            idle = self._last_view or View(life.phase, 0.0, ledger.completeness)
            waiting = life.cases.next.accession
            return replace(idle, muted=self._muted, exam_type=ledger.exam_type, accession=waiting)
        view = View(
            life.phase,
            life.elapsed_s,
            ledger.completeness,
            finding_count=course.findings.count,
            inside_s=life.inside_s + life.pending_s,
            ends_in_s=max(0.0, life.ends_in_s),
            muted=self._muted,
            exam_type=ledger.exam_type,
            accession=life.cases.current.accession,
        )
        if view.phase is not Phase.RUNNING:
            return view
        return replace(
            view,
            region=self._regions.current,
            station=self._stations.current,
            marks=course.findings.marks,
            pause=course.pauses.cause,
            last_region=course.route.last_region,
            past_pylorus=life.past_pylorus,
            prompt=course.prompter.current,
            offer=course.offer.site,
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
        if self._course:
            events += self._course.step(seen, span_s, fault, self._muted)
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
        course, self._course = self._course, None
        assert course
        events = course.close(interrupted=end.status == "interrupted")
        events.append(self._timesheet.close(end.duration_s, end.inside_s, course.route.timed_as))
        self._last_view = View(
            Phase.ENDED,
            end.duration_s,
            course.ledger.completeness,
            finding_count=course.findings.count,
            inside_s=end.inside_s,
        )
        self._prepare_next()
        return [*events, ExamEnded(end.duration_s, end.status, end.reason)]

    def _prepare_next(self) -> None:
        self._ledger = Ledger(self._protocol, self._abilities, self._settings.type)
        self._muted = False
        self._forget_views()

    def _forget_views(self) -> None:
        self._regions.reset()
        self._stations.reset()
        self._earned.forget()

    def _begin(self) -> list[Event]:
        life, ledger = self._lifecycle, self._ledger
        levels = self._regions, self._stations
        self._course = Course(
            self._settings, self._abilities, life, ledger, levels, self._timesheet, self._earned
        )
        record_only = self._settings.record_only
        started = ExamStarted(life.elapsed_s, self._protocol, ledger.exam_type, record_only)
        return [started, *ledger.opening(), *[Acted(0.0, "mute")] * self._muted]

    def _track(self, seen: Observation, span_s: float) -> None:
        life = self._lifecycle
        if life.elsewhere or life.breaking:
            self._forget_views()
        if (life.inserting or life.elsewhere) and life.phase is not Phase.RUNNING:
            self._timesheet.clear()
        if seen.repeat or life.elsewhere:
            return
        for coverage, chances in ((self._regions, seen.regions), (self._stations, seen.stations)):
            coverage.step(seen.time_s, span_s, chances if seen.inspectable else {})
            self._earned.note(coverage, self._ledger, seen.time_s)
        if seen.inspectable:
            in_view = filter(None, (self._regions.current, self._stations.current))
            self._timesheet.add_view(span_s, in_view)

    def _press(self, press: Press, now_s: float) -> list[Event]:
        """Between exams, a type or a mute is held for the next."""
        elapsed_s = self._lifecycle.elapsed_s
        if press.action == "mute":
            self._muted = not self._muted
            acted = Acted(elapsed_s, "mute" if self._muted else "unmute")
        elif press.action == "type":
            acted = self._ledger.set_type(elapsed_s, self._next_type())
        else:
            return self._course.press(press, now_s) if self._course else []
        return [acted] if self._course else []

    def _next_type(self) -> ExamType:
        # Only an exam that has begun can be aborted.
        types = [name for name in EXAM_TYPES if self._course or name != "aborted"]
        later = EXAM_TYPES[EXAM_TYPES.index(self._ledger.exam_type) + 1 :]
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
