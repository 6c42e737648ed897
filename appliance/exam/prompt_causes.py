"""Works out which prompts are due."""

from collections.abc import Sequence

from appliance.clinical.wording import SHORTEST_EXAM_S, clock, title
from appliance.exam.events import Event, FindingConfirmed
from appliance.exam.observation import Abilities, Observation, Signal
from appliance.exam.prompts import PROMPTS, Cause
from appliance.exam.ring_buffer import RingBuffer
from appliance.exam.route import Route
from appliance.exam.site_states import SiteStates

_OESOPHAGUS_S = 60.0  # what is left of an exam once the stomach is
_POOR_WINDOW_S = 10.0
_POOR_FROM_S, _POOR_UNTIL_S = 8.0, 4.0
_MOST_NAMED = 2


class PromptCauses:
    """One exam's."""

    def __init__(self, abilities: Abilities, timed_from_insertion: bool) -> None:
        self._abilities, self._timed = abilities, timed_from_insertion
        self._unclear = RingBuffer(_POOR_WINDOW_S)
        self._poor_since_s: float | None = None
        self._fault_since_s: float | None = None
        self._lesion: tuple[float, Cause] | None = None

    def of_fault(self, now_s: float, fault: str | None) -> dict[str, Cause]:
        if not fault or self._fault_since_s is None:
            self._fault_since_s = now_s if fault else None
        return {"fault": Cause(self._fault_since_s, fault)} if fault else {}

    def of_route(self, route: Route, site_states: SiteStates, inside_s: float) -> dict[str, Cause]:
        causes, leaving = {}, route.leg == "leaving_stomach"
        ahead = ("pharynx", "oesophagus") if leaving else ("pharynx", "oesophagus", "body")
        unseen = site_states.completeness.having("not_seen") if route.leg else []
        if missing := [site.title for site in unseen if site.region not in ahead]:
            more = f" and {len(missing) - _MOST_NAMED} more" if len(missing) > _MOST_NAMED else ""
            words = f"Not yet seen: {'; '.join(missing[:_MOST_NAMED])}{more}"
            causes["missing"] = Cause((route.leg, route.departures), words)
        quick = inside_s < SHORTEST_EXAM_S - _OESOPHAGUS_S
        if route.leg and quick and self._timed and site_states.exam_type == "diagnostic":
            words = f"Quick exam: {clock(inside_s)} of {clock(SHORTEST_EXAM_S)} so far"
            causes["hurried"] = Cause(None, words)
        return causes

    def of_view(self, seen: Observation, span_s: float, suspended: bool) -> dict[str, Cause]:
        # A biopsy or a freeze spoils the view on purpose.
        self._unclear.push(seen.time_s, span_s, not (seen.inspectable or suspended))
        unclear_s = self._unclear.seconds(seen.time_s)[0]
        if unclear_s < _POOR_UNTIL_S:
            self._poor_since_s = None
        elif unclear_s >= _POOR_FROM_S and self._poor_since_s is None:
            self._poor_since_s = seen.time_s
        poor = seen.signal is Signal.LIVE and not (seen.inspectable or suspended)
        if not poor or self._poor_since_s is None:
            return {}
        return {"poor_view": Cause(self._poor_since_s, "Poor view: no site is being credited")}

    def of_lesions(self, now_s: float, events: Sequence[Event]) -> dict[str, Cause]:
        for found in events:
            if isinstance(found, FindingConfirmed) and found.label not in self._abilities.silent:
                words = f"New finding: {title(found.label)} {found.number}"
                graded = found.label not in self._abilities.experimental
                self._lesion = now_s, Cause(found.number, words, may_sound=graded)
        if self._lesion and now_s - self._lesion[0] < PROMPTS["lesion"].shown_s:
            return {"lesion": self._lesion[1]}
        return {}
