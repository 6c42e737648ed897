"""What the endoscopist does during one exam, each with its reply and the way to take it back."""

import math
from collections.abc import Callable, Sequence

from appliance.clinical.anatomy import REGIONS
from appliance.clinical.protocol import Site
from appliance.exam.biopsies import MOST_JARS
from appliance.exam.events import Acted, Biopsied, Dismissed, Event, Press, Undone
from appliance.exam.findings import Findings
from appliance.exam.lifecycle import Lifecycle
from appliance.exam.mark_pauses import MarkPauses
from appliance.exam.observation import Observation
from appliance.exam.replies import Replies
from appliance.exam.route import Route
from appliance.exam.site_choice import SETTLES_S, SiteChoice
from appliance.exam.site_states import SiteStates
from appliance.exam.view import Phase
from appliance.language.phrase import Phrase

_APART_S = 0.002
Reversal = Callable[[], Sequence[Event]]


class DoctorActions:
    def __init__(
        self,
        lifecycle: Lifecycle,
        site_states: SiteStates,
        route: Route,
        findings: Findings,
        pauses: MarkPauses,
        replies: Replies,
        record_only: bool,
    ) -> None:
        self._life, self._site_states, self._route = lifecycle, site_states, route
        self._findings, self._pauses, self._replies = findings, pauses, replies
        self._record_only = record_only
        self.choice = SiteChoice()
        self.biopsies: tuple[Biopsied, ...] = ()
        self._reversals: list[tuple[str, Reversal]] = []
        self._acted_s = self._chosen_s = -math.inf

    @property
    def last_action(self) -> str | None:
        """What `undo` would take back."""
        return self._reversals[-1][0] if self._reversals else None

    def next_time_s(self) -> float:
        """The exam's clock stands still in a freeze, and an undo names its action by its time."""
        self._acted_s = max(self._life.elapsed_s, self._acted_s + _APART_S)
        return self._acted_s

    def done(self, words: str, reversal: Reversal, with_picture: bool = False) -> None:
        self._reversals.append((words, reversal))
        self._replies.done(words, with_picture)

    def press(self, press: Press) -> list[Event]:
        if press.action == "bookmark":
            self._replies.done(Phrase("Bookmark"), with_picture=True)
            return [Acted(self.next_time_s(), "bookmark")]
        if press.action == "undo":
            return self._undo()
        if press.action == "suspend":
            return self._suspend(press.value)
        if self._record_only and press.action in ("confirm", "dismiss"):
            return self._refuse(Phrase("Record only"))
        if press.action == "dismiss":
            return self._dismiss(press.value)
        if press.action == "confirm":
            return self._choose(press.value)
        return self._biopsy(press.value, new_jar=press.action == "biopsy")

    def step(self, seen: Observation, span_s: float) -> list[Event]:
        choice = self.choice
        choice.step(seen, span_s, self._route, self._site_states.completeness)
        if not choice.choices or seen.time_s < choice.settles_s:
            return []
        site, choice.choices = choice.choices[0], []
        if site:
            return self._confirm(site, self._chosen_s)
        return self._refuse(Phrase("No site was confirmed"))

    def _refuse(self, why: str) -> list[Event]:
        self._replies.refuse(why)
        return []

    def _undo(self) -> list[Event]:
        if self.choice.choices:
            self.choice.choices = []
            return self._refuse(Phrase("No site was confirmed"))
        if not self._reversals:
            return self._refuse(Phrase("There is nothing to undo"))
        words, reversal = self._reversals.pop()
        self._replies.done(Phrase("Undone: {action}", action=words))
        return list(reversal())

    def _suspend(self, value: str | None) -> list[Event]:
        pauses, replies = self._pauses, self._replies
        on = value == "on" if value else not pauses.is_suspended(replies.now_s)
        pauses.suspend(replies.now_s, on)

        def reverse() -> list[Event]:
            pauses.suspend(replies.now_s, not on)
            return []

        if not value:  # a replay's --suspend comes with every frame
            self.done(Phrase("Marks suspended") if on else Phrase("Marks resumed"), reverse)
        return []

    def _choose(self, name: str | None) -> list[Event]:
        choice, sites = self.choice, self._site_states.completeness
        still_open = sites.having("not_seen", "not_assessed")
        if name:
            choice.choices = []
            site = next((site for site in still_open if site.name == name), None)
            if site:
                return self._confirm(site, self.next_time_s())
            return self._refuse(Phrase("That site is not open"))
        if not still_open:
            return self._refuse(Phrase("No site is left to confirm"))
        if not choice.choices:
            self._chosen_s = self.next_time_s()
        choice.press(self._replies.now_s)
        words = Phrase("Press again to choose a site")
        if choice.choices and (site := choice.choices[0]):
            words = Phrase("Confirming: {site}. Press for another", site=site.words)
        self._replies.wait(words, SETTLES_S)
        return []

    def _confirm(self, site: Site, time_s: float) -> list[Event]:
        def reverse() -> list[Event]:
            self._site_states.unconfirm(site.name)
            return [Undone(self.next_time_s(), "confirm", time_s)]

        self.done(Phrase("Confirmed: {site}", site=site.words), reverse)
        return [self._site_states.confirm(time_s, site.name)]

    def _dismiss(self, given: str | None) -> list[Event]:
        findings = self._findings
        standing = {str(pin.number): pin for pin in findings.pins}
        in_view = [mark.number for mark in findings.marks if mark.number]
        latest = max(in_view or [pin.number for pin in findings.pins], default=None)
        if not (pin := standing.get(given or str(latest))):
            return self._refuse(Phrase("There is no such finding"))
        time_s = self.next_time_s()

        def reverse() -> list[Event]:
            findings.set_dismissed(pin.number, False)
            return [Undone(self.next_time_s(), "dismiss", time_s)]

        findings.set_dismissed(pin.number, True)
        self.done(Phrase("Dismissed: {finding}", finding=pin.words), reverse)
        return [Dismissed(time_s, pin.number)]

    def _biopsy(self, given: str | None, new_jar: bool) -> list[Event]:
        now_s, earlier = self._replies.now_s, self.biopsies
        jar = (earlier[-1].jar if earlier else 0) + (new_jar or not earlier)
        if jar > MOST_JARS:
            return self._refuse(Phrase("There is no jar left"))
        inside = self._life.phase is Phase.RUNNING
        region = given if given in REGIONS else self._region_in_view() if inside else None
        finding = self._findings.lately_seen if inside and not given else None
        taken = Biopsied(self.next_time_s(), jar, region, finding)
        self.biopsies += (taken,)
        self._pauses.suspend(now_s, True)

        def reverse() -> list[Event]:
            self.biopsies = earlier
            self._pauses.suspend(self._replies.now_s, False)
            return [Undone(self.next_time_s(), "biopsy", taken.time_s)]

        protocol = self._site_states.completeness.protocol
        site = protocol.region_words(region) if region else Phrase("Site unknown")
        pieces = sum(piece.jar == jar for piece in self.biopsies)
        words = Phrase("Jar {jar}, piece {piece}", jar=jar, piece=pieces)
        if not self._record_only:
            words = Phrase("{piece}: {site}", piece=words, site=site)
        self.done(words, reverse, with_picture=inside)
        return [taken]

    def _region_in_view(self) -> str | None:
        """Past the pylorus is the duodenum only once the pack or the endoscopist has said so."""
        route, sites = self._route, self._site_states.completeness
        if route.beyond_pylorus and any(site.region == "duodenum" for site in sites.having("seen")):
            return "duodenum"
        return route.last_region and route.last_region.removesuffix("-retroflexed")
