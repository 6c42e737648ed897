"""One exam from its start to its end: its sites, findings, prompts and times."""

from collections.abc import Collection
from dataclasses import replace

from appliance.exam.biopsies import sydney_count
from appliance.exam.completeness import LONG_ENOUGH_TO_SEE_A_SITE_S
from appliance.exam.coverage import Coverage
from appliance.exam.doctor_actions import DoctorActions
from appliance.exam.events import Acted, Event, Prompted
from appliance.exam.findings import Findings
from appliance.exam.gaps import Gaps
from appliance.exam.health import Health
from appliance.exam.lifecycle import Lifecycle
from appliance.exam.manoeuvres import next_step
from appliance.exam.mark_pauses import MarkPauses
from appliance.exam.observation import Abilities, Observation, Signal
from appliance.exam.pending_credits import PendingCredits
from appliance.exam.poor_view import PoorView
from appliance.exam.prompt_causes import PromptCauses
from appliance.exam.prompts import Prompter
from appliance.exam.replies import Replies
from appliance.exam.route import Route
from appliance.exam.site_states import SiteStates
from appliance.exam.states import State
from appliance.exam.time_totals import TimeTotals
from appliance.exam.view import Phase, View
from appliance.language.phrase import Phrase
from appliance.settings.model import ExamSettings

_REPORT_EVERY_S = 0.5  # a crash may lose only the last second
# A menu that opens over a freeze is a new picture, but not one that anybody froze.
_LIVE_BEFORE_A_FREEZE_S = 0.5
_JUST_INSIDE_S = 2.0
_FREEZING_S = 0.14  # the monitor answers by now, though it takes longer to be sure
_FREEZING = Phrase("Freezing")


class RunningExam:
    def __init__(
        self,
        settings: ExamSettings,
        abilities: Abilities,
        lifecycle: Lifecycle,
        site_states: SiteStates,
        levels: tuple[Coverage, Coverage],
        totals: TimeTotals,
        earned: PendingCredits,
        replies: Replies,
        sounding: Collection[str],
    ) -> None:
        assert lifecycle.started_s is not None
        self._abilities, self._record_only = abilities, settings.record_only
        self._life, self._started_s = lifecycle, lifecycle.started_s
        self._levels, self._totals, self._pending_credits = levels, totals, earned
        self.site_states, self.route, self._replies = site_states, Route(), replies
        self.findings = Findings(abilities.lesions, settings)
        self.pauses = MarkPauses(abilities, settings.longest_suspension_s)
        self.actions = DoctorActions(
            lifecycle, site_states, self.route, self.findings, self.pauses, replies,
            settings.record_only,
        )  # fmt: skip
        self._prompter, self._poor_view = Prompter(sounding), PoorView()
        self._causes = PromptCauses(
            abilities, settings.target_s if lifecycle.insertion_seen else None
        )
        self._step_for: tuple[object, str | None] = None, None
        self._withdrawal_s = self._moved_s = 0.0
        self._gaps = Gaps(self._started_s, self._started_s + lifecycle.elapsed_s)
        self._live_s, self._reported_s = _LIVE_BEFORE_A_FREEZE_S, 0.0
        self._is_running = True

    def view(self, phase: Phase) -> View:
        life, taken, route = self._life, self.actions.biopsies, self.route
        view = View(
            phase,
            life.elapsed_s,
            self.site_states.completeness,
            pins=self.findings.pins,
            inside_s=life.inside_s + life.pending_s,
            stomach_s=self._totals.stomach_s,
            withdrawal_s=self._withdrawal_s,
            ends_in_s=max(0.0, life.ends_in_s),
            needs_picture=life.needs_picture,
            choosing=bool(self.actions.choice.choices),
            jars=taken[-1].jar if taken else 0,
            sydney=sydney_count(piece.region for piece in taken) if taken else 0,
            exam_type=self.site_states.exam_type,
            accession=life.cases.current.accession,
        )
        if phase is not Phase.RUNNING:
            return view
        return replace(
            view,
            region=self._levels[0].current,
            station=self._levels[1].current,
            marks=self.findings.marks,
            pause=self.pauses.cause,
            last_region=route.last_region,
            past_pylorus=life.past_pylorus,
            next_step=self._next_step(),
            remedy=self._poor_view.remedy,
            prompt=self._prompter.current,
            site_to_confirm=self.actions.choice.offer,
        )

    def step(self, seen: Observation, span_s: float, health: Health, muted: bool) -> list[Event]:
        life, was_running = self._life, self._is_running
        self._is_running, ending = life.phase is Phase.RUNNING, life.state is State.ENDING
        events: list[Event] = [*self._gaps.step(seen, life.withdrawn or ending, life.elapsed_s)]
        events += [] if ending else self._notice_freeze(seen, span_s)
        self._poor_view.step(seen, span_s)
        if self._is_running and life.state is State.INSIDE:
            events += self._pending_credits.grant(self.site_states, self._started_s)
            self._totals.place(life.inside_s, self.route.organ_for_times)
        elif not self._is_running or seen.signal is Signal.LIVE:
            seen = replace(seen, clear=False)
        region = self._levels[0].current if self._is_running else None
        self.route.step(seen.time_s, span_s, region, life.past_pylorus)
        if self.route.leg != "leaving_stomach" or not self.route.went_on:
            self._withdrawal_s = 0.0
        elif life.state is State.INSIDE:
            self._withdrawal_s = seen.time_s - self.route.departed_s
        events += self.actions.step(seen, span_s)
        events += self.pauses.step(seen, life.elapsed_s, ending)
        events += self._follow_lesions(seen, span_s, region)
        if self._is_running and not self._record_only:
            events += self._prompt(seen, span_s, health, muted, events)
        due = life.elapsed_s - self._reported_s >= _REPORT_EVERY_S
        if was_running and (due or not self._is_running):
            self._reported_s = life.elapsed_s
            events.append(self._totals.take_totals(life.elapsed_s, life.inside_s))
        return events

    def close(self, interrupted: bool) -> list[Event]:
        if not self._is_running:
            self._totals.clear()  # what came after may be another patient's
        gaps = self._gaps.close()
        self.site_states.close(
            blind=interrupted or self._gaps.longest_s >= LONG_ENOUGH_TO_SEE_A_SITE_S
        )
        return [*self.findings.end_sightings(), *self.pauses.end(self._life.elapsed_s), *gaps]

    def _next_step(self) -> str | None:
        route, sites = self.route, self.site_states.completeness
        if self._step_for[0] != (now := (route.last_region, route.beyond_pylorus, sites)):
            self._step_for = now, next_step(route, sites)
        return self._step_for[1]

    def _prompt(
        self, seen: Observation, span_s: float, health: Health, muted: bool, events: list[Event]
    ) -> list[Prompted]:
        life, now_s, source = self._life, seen.time_s, self._causes
        suspended, fault = self.pauses.cause == "suspended", next(iter(health.alarms(True)), None)
        causes = source.of_health(now_s, fault, health.caution)
        causes |= source.of_route(self.route, self.site_states, life.inside_s)
        causes |= source.of_view(seen, span_s, suspended, self._poor_view.remedy)
        causes |= source.of_lesions(now_s, events, self.findings.pins)
        said = self._prompter.step(now_s, life.elapsed_s, causes, muted)
        if said and said[0].kind == "missing":
            source.reminders.note(now_s, causes["missing"], self.route)
        return said

    def _notice_freeze(self, seen: Observation, span_s: float) -> list[Event]:
        if not seen.repeat:
            self._live_s, self._moved_s = self._live_s + span_s, seen.time_s
            self._replies.withdraw(_FREEZING)
            return []
        # A scope that has been put away gives a still picture too.
        just_in = seen.time_s - self._started_s - self._life.elapsed_s < _JUST_INSIDE_S
        by_hand = self._life.phase is Phase.RUNNING or just_in
        fresh = by_hand and self._live_s >= _LIVE_BEFORE_A_FREEZE_S
        if seen.signal is not Signal.FROZEN:
            if fresh and seen.time_s - self._moved_s >= _FREEZING_S and not self._replies.current:
                self._replies.wait(_FREEZING, _LIVE_BEFORE_A_FREEZE_S, with_picture=True)
            return []
        self._live_s = 0.0
        if not fresh:
            return []
        self._replies.done(Phrase("Picture frozen"), with_picture=True)
        return [Acted(self.actions.next_time_s(), "freeze")]

    def _follow_lesions(self, seen: Observation, span_s: float, region: str | None) -> list[Event]:
        light, place = self.pauses.light, region or self._abilities.region_of(seen)
        lesions = [
            lesion
            for lesion in (seen.lesions if seen.clear else ())
            if self._abilities.looks_for(lesion.label, light, place)
        ]
        now_s, suspended = seen.time_s - self._started_s, self.pauses.cause == "suspended"
        events = self.findings.end_sightings() if seen.cut else []
        near = self.route.last_region
        return events + self.findings.step(now_s, span_s, lesions, region, suspended, near)
