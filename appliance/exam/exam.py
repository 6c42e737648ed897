"""One exam after another: takes each observation, and says what to show and what to record."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum

from appliance.anatomy import REGIONS, STATIONS
from appliance.exam.coverage import Coverage
from appliance.exam.events import (
    Event,
    ExamEnded,
    ExamStarted,
    Level,
    Pause,
    SiteChanged,
    SiteState,
    Status,
    StillRunning,
)
from appliance.exam.findings import Findings, Mark
from appliance.exam.lifecycle import Lifecycle
from appliance.exam.observation import Abilities, Observation, Signal
from appliance.exam.pauses import Pauses
from appliance.settings import ExamSettings

_LONGEST_SPAN_S = 0.25  # a frame after a stall does not stand for the whole stall
_REPORT_EVERY_S = 5.0
_REGION_HOLDS_S = 30.0  # a close view shows no landmark, but is still where the scope was


class Phase(Enum):
    READY = "ready"
    RUNNING = "running"
    WITHDRAWN = "withdrawn"
    ENDED = "ended"
    """The last exam stays on show until the next begins."""


@dataclass(frozen=True)
class View:
    phase: Phase
    elapsed_s: float
    regions: Mapping[str, SiteState]
    region: str | None
    marks: tuple[Mark, ...]
    finding_count: int
    pause: Pause | None = None
    last_region: str | None = None
    """The region in view, or failing that the one that lately was."""


class Exam:
    def __init__(self, settings: ExamSettings, abilities: Abilities, rate_hz: float = 30) -> None:
        self._abilities = abilities
        self._longest_span_s = max(_LONGEST_SPAN_S, 1 / rate_hz)
        self._lifecycle = Lifecycle(settings)
        self._levels: dict[Level, Coverage] = {
            "region": Coverage(REGIONS, abilities.regions, settings.dwell_s),
            "station": Coverage(STATIONS, abilities.stations, settings.dwell_s),
        }
        self._findings = Findings(abilities.lesions, settings)
        self._pauses = Pauses(abilities, settings.longest_suspension_s)
        self._last_region: str | None = None
        self._placed_s = 0.0
        self._evidence_s: float | None = None
        self._reported_s = 0.0
        self._last_duration_s: float | None = None

    @property
    def running(self) -> bool:
        return self._lifecycle.started_s is not None

    @property
    def view(self) -> View:
        regions, count = self._levels["region"], self._findings.count
        if not self.running:
            phase = Phase.READY if self._last_duration_s is None else Phase.ENDED
            return View(phase, self._last_duration_s or 0.0, regions.states, None, (), count)
        phase = Phase.WITHDRAWN if self._lifecycle.withdrawn else Phase.RUNNING
        elapsed_s, marks = self._lifecycle.elapsed_s, self._findings.marks
        pause, last = self._pauses.cause, self._last_region
        return View(phase, elapsed_s, regions.states, regions.current, marks, count, pause, last)

    def suspend_marks(self, time_s: float, on: bool) -> None:
        self._pauses.suspend(time_s, on)

    def step(self, seen: Observation) -> list[Event]:
        """Take the next frame of a video."""
        span_s = self._span_of(seen)
        events: list[Event] = []
        if self.running and (reason := self._lifecycle.overdue(seen.time_s)):
            events += self.end("finished", reason)
        if not self.running:
            return events + (self._begin() if self._lifecycle.starts(seen, span_s) else [])

        events += self._lifecycle.follow(seen)
        clear = seen.clear and not self._lifecycle.withdrawn
        if not seen.repeat:
            for level, chances in self._chances(seen, clear):
                coverage = self._levels[level]
                if name := coverage.step(seen.time_s, span_s, chances):
                    events += self._seen(level, name)
                    events.append(coverage.trace(seen.time_s, self._lifecycle.elapsed_s, name))
        region = self._levels["region"].current
        if region or seen.time_s - self._placed_s > _REGION_HOLDS_S:
            self._last_region, self._placed_s = region, seen.time_s
        events += self._pauses.step(seen, self._lifecycle.elapsed_s)
        events += self._follow_lesions(seen, span_s, clear)
        if self._lifecycle.elapsed_s - self._reported_s >= _REPORT_EVERY_S:
            self._reported_s = self._lifecycle.elapsed_s
            events.append(StillRunning(self._reported_s))
        return events

    def step_still(self, seen: Observation) -> list[Event]:
        """Take the next of a set of stills, which together are one exam with no duration."""
        events: list[Event] = []
        if not self.running:
            if not seen.clear:
                return events
            self._lifecycle.begin(seen.time_s, seen.time_s)
            events += self._begin()
        for level, chances in self._chances(seen, seen.clear):
            events += self._seen(level, self._levels[level].step_still(chances))
        shown = [lesion for lesion in seen.lesions if self._abilities.shows(lesion, seen)]
        return events + self._findings.step_still(shown, self._levels["region"].current)

    def end(self, status: Status, reason: str) -> list[Event]:
        if not self.running:
            return []
        self._last_duration_s = self._lifecycle.elapsed_s
        return [
            *self._findings.lose_sight(),
            *self._pauses.end(self._last_duration_s),
            *self._lifecycle.end(),
            ExamEnded(self._last_duration_s, status, reason),
        ]

    def _follow_lesions(self, seen: Observation, span_s: float, clear: bool) -> list[Event]:
        assert self._lifecycle.started_s is not None
        region, light = self._levels["region"].current, self._pauses.light
        place = region or self._abilities.region_of(seen)
        lesions = [
            lesion
            for lesion in (seen.lesions if clear else ())
            if self._abilities.looks_for(lesion.label, light, place)
        ]
        now_s, suspended = (
            seen.time_s - self._lifecycle.started_s,
            self._pauses.cause == "suspended",
        )
        events = self._findings.lose_sight() if seen.cut else []
        return events + self._findings.step(now_s, span_s, lesions, region, suspended)

    def _span_of(self, seen: Observation) -> float:
        """The time that this frame is evidence for. A repeat's time goes to the next new frame."""
        if seen.signal is not Signal.LIVE:
            self._evidence_s = None
            return 0.0
        if seen.repeat:
            return 0.0
        previous_s, self._evidence_s = self._evidence_s, seen.time_s
        return 0.0 if previous_s is None else min(seen.time_s - previous_s, self._longest_span_s)

    def _begin(self) -> list[Event]:
        self._findings.reset()
        self._pauses.reset()
        self._reported_s, self._last_region = 0.0, None
        events: list[Event] = [ExamStarted(self._lifecycle.elapsed_s)]
        for level, coverage in self._levels.items():
            coverage.reset()
            events += [SiteChanged(0.0, level, *site) for site in coverage.states.items()]
        return events

    @staticmethod
    def _chances(seen: Observation, clear: bool) -> list[tuple[Level, Mapping[str, float]]]:
        return [
            ("region", seen.regions if clear else {}),
            ("station", seen.stations if clear else {}),
        ]

    def _seen(self, level: Level, name: str | None) -> list[Event]:
        return [SiteChanged(self._lifecycle.elapsed_s, level, name, "seen")] if name else []
