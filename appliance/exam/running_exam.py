"""One exam from its start to its end: its sites, findings, prompts and times."""

from dataclasses import replace

from appliance.exam.completeness import LONG_ENOUGH_TO_SEE_A_SITE_S
from appliance.exam.coverage import Coverage
from appliance.exam.events import Acted, Event, Press
from appliance.exam.findings import Findings
from appliance.exam.gaps import Gaps
from appliance.exam.lifecycle import Lifecycle
from appliance.exam.mark_pauses import MarkPauses
from appliance.exam.observation import Abilities, Observation, Signal
from appliance.exam.pending_credits import PendingCredits
from appliance.exam.prompt_causes import PromptCauses
from appliance.exam.prompts import Prompter
from appliance.exam.route import Route
from appliance.exam.site_states import SiteStates
from appliance.exam.site_to_confirm import SiteToConfirm
from appliance.exam.states import State
from appliance.exam.time_totals import TimeTotals
from appliance.exam.view import Phase
from appliance.settings.model import ExamSettings

_REPORT_EVERY_S = 0.5  # a crash may lose only the last second
# A menu that opens over a freeze is a new picture, but not one that anybody froze.
_LIVE_BEFORE_A_FREEZE_S = 0.5
_JUST_INSIDE_S = 2.0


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
    ) -> None:
        assert lifecycle.started_s is not None
        self._abilities, self._record_only = abilities, settings.record_only
        self._life, self._started_s = lifecycle, lifecycle.started_s
        self._levels, self._totals, self._pending_credits = levels, totals, earned
        self.site_states, self.route, self.site_to_confirm = site_states, Route(), SiteToConfirm()
        self.findings = Findings(abilities.lesions, settings)
        self.pauses = MarkPauses(abilities, settings.longest_suspension_s)
        self.prompter, self._causes = Prompter(), PromptCauses(abilities, lifecycle.insertion_seen)
        self._gaps = Gaps(self._started_s, self._started_s + lifecycle.elapsed_s)
        self._live_s, self._reported_s = _LIVE_BEFORE_A_FREEZE_S, 0.0
        self._is_running = True

    def press(self, press: Press, now_s: float) -> list[Event]:
        if press.action == "suspend":
            toggled = press.value is None and not self.pauses.is_suspended(now_s)
            self.pauses.suspend(now_s, toggled or press.value == "on")
        elif press.action == "bookmark":
            return [Acted(self._life.elapsed_s, "bookmark")]
        elif press.action == "confirm" and self._is_running and (site := self.site_to_confirm.site):
            self.site_to_confirm.withdraw(now_s)
            return [self.site_states.confirm(self._life.elapsed_s, site.name)]
        return []

    def step(self, seen: Observation, span_s: float, fault: str | None, muted: bool) -> list[Event]:
        life, was_running = self._life, self._is_running
        self._is_running = life.phase is Phase.RUNNING
        events: list[Event] = [*self._gaps.step(seen, life.withdrawn, life.elapsed_s)]
        events += self._notice_freeze(seen, span_s)
        if self._is_running and life.state is State.INSIDE:
            events += self._pending_credits.grant(self.site_states, self._started_s)
            self._totals.place(life.inside_s, self.route.organ_for_times)
        elif not self._is_running or seen.signal is Signal.LIVE:
            seen = replace(seen, clear=False)
        region = self._levels[0].current if self._is_running else None
        self.route.step(seen.time_s, span_s, region, life.past_pylorus)
        self.site_to_confirm.step(seen, span_s, self.route, self.site_states.completeness)
        events += self.pauses.step(seen, life.elapsed_s)
        events += self._follow_lesions(seen, span_s, region)
        if self._is_running and not self._record_only:
            causes = self._causes.of_fault(seen.time_s, fault)
            causes |= self._causes.of_route(self.route, self.site_states, life.inside_s)
            causes |= self._causes.of_view(seen, span_s, self.pauses.cause == "suspended")
            causes |= self._causes.of_lesions(seen.time_s, events)
            events += self.prompter.step(seen.time_s, life.elapsed_s, causes, muted)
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

    def _notice_freeze(self, seen: Observation, span_s: float) -> list[Event]:
        if seen.signal is not Signal.FROZEN:
            self._live_s += span_s
            return []
        fresh, self._live_s = self._live_s >= _LIVE_BEFORE_A_FREEZE_S, 0.0
        # A scope that has been put away gives a still picture too.
        just_in = seen.time_s - self._started_s - self._life.elapsed_s < _JUST_INSIDE_S
        by_hand = self._life.phase is Phase.RUNNING or just_in
        return [Acted(self._life.elapsed_s, "freeze")] if fresh and by_hand else []

    def _follow_lesions(self, seen: Observation, span_s: float, region: str | None) -> list[Event]:
        light, place = self.pauses.light, region or self._abilities.region_of(seen)
        lesions = [
            lesion
            for lesion in (seen.lesions if seen.clear else ())
            if self._abilities.looks_for(lesion.label, light, place)
        ]
        now_s, suspended = seen.time_s - self._started_s, self.pauses.cause == "suspended"
        events = self.findings.end_sightings() if seen.cut else []
        return events + self.findings.step(now_s, span_s, lesions, region, suspended)
