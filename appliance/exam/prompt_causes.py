"""Works out which prompts are due."""

from collections.abc import Sequence

from appliance.clinical.wording import clock
from appliance.exam.events import Event, FindingConfirmed
from appliance.exam.findings import Pin
from appliance.exam.manoeuvres import duodenum_to_see
from appliance.exam.observation import Abilities, Observation, Signal
from appliance.exam.prompts import PROMPTS, Cause
from appliance.exam.reminders import Reminders
from appliance.exam.ring_buffer import RingBuffer
from appliance.exam.route import Route
from appliance.exam.site_states import SiteStates
from appliance.language.phrase import Phrase

_OESOPHAGUS_S = 60.0  # what is left of an exam once the stomach is
_POOR_WINDOW_S = 10.0
_POOR_FROM_S, _POOR_UNTIL_S = 8.0, 4.0


class PromptCauses:
    """One exam's."""

    def __init__(self, abilities: Abilities, target_s: float | None) -> None:
        """An exam that was not timed from its insertion has no `target_s`."""
        self._abilities, self._target_s, self.reminders = abilities, target_s, Reminders()
        self._unclear = RingBuffer(_POOR_WINDOW_S)
        self._poor_since_s: float | None = None
        self._fault_since_s: float | None = None
        self._lesion: tuple[float, Cause] | None = None

    def of_health(self, now_s: float, fault: str | None, caution: str | None) -> dict[str, Cause]:
        if not fault or self._fault_since_s is None:
            self._fault_since_s = now_s if fault else None
        causes = {"fault": Cause(self._fault_since_s, fault)} if fault else {}
        return causes | ({"caution": Cause(caution, caution)} if caution else {})

    def of_route(self, route: Route, site_states: SiteStates, inside_s: float) -> dict[str, Cause]:
        causes, sites, target_s = {}, site_states.completeness, self._target_s
        if missing := self.reminders.cause(route, sites):
            causes["missing"] = missing
        leaving = route.leg == "leaving_stomach" and route.went_on
        if leaving and not route.passed_pylorus and duodenum_to_see(sites):
            duodenum = sites.protocol.region_words("duodenum")
            causes["duodenum"] = Cause(None, Phrase("Not entered: {sites}", sites=duodenum))
        done = leaving or (route.leg and route.passed_pylorus and route.retroflexed)
        quick = target_s and inside_s < target_s - _OESOPHAGUS_S
        if done and target_s and quick and site_states.exam_type == "diagnostic":
            so_far, target = clock(inside_s), clock(target_s)
            words = Phrase("Quick exam: {time} of {target} so far", time=so_far, target=target)
            causes["hurried"] = Cause(None, words)
        return causes

    def of_view(
        self, seen: Observation, span_s: float, suspended: bool, remedy: str | None
    ) -> dict[str, Cause]:
        # A biopsy or a freeze spoils the view on purpose.
        self._unclear.push(seen.time_s, span_s, not (seen.inspectable or suspended))
        unclear_s = self._unclear.seconds(seen.time_s)[0]
        if unclear_s < _POOR_UNTIL_S:
            self._poor_since_s = None
        elif unclear_s >= _POOR_FROM_S and self._poor_since_s is None:
            self._poor_since_s = seen.time_s
        poor = seen.signal is Signal.LIVE and not (seen.inspectable or suspended)
        if not (poor and remedy) or self._poor_since_s is None:
            return {}
        return {"poor_view": Cause(self._poor_since_s, remedy)}

    def of_lesions(
        self, now_s: float, events: Sequence[Event], pins: Sequence[Pin]
    ) -> dict[str, Cause]:
        for found in events:
            if isinstance(found, FindingConfirmed) and found.label not in self._abilities.silent:
                pin = Pin(found.number, found.label, found.region)
                words = Phrase("New finding: {finding}", finding=pin.words)
                graded = found.label not in self._abilities.experimental
                self._lesion = now_s, Cause(found.number, words, may_sound=graded)
        if self._lesion and now_s - self._lesion[0] < PROMPTS["lesion"].shown_s:
            cause = self._lesion[1]
            return {"lesion": cause} if any(pin.number == cause.occasion for pin in pins) else {}
        return {}
