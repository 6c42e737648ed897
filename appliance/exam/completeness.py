"""An exam against its protocol. The live screen and the record's reader both use this."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from appliance.clinical.anatomy import ORGANS, REGIONS, STATION_REGIONS
from appliance.clinical.protocol import Protocol, Site, SiteState
from appliance.language.phrase import Phrase
from appliance.settings.model import ExamType

LONG_ENOUGH_TO_SEE_A_SITE_S = 2.0

# The box cannot know what an operation left, so it asks nothing beyond the oesophagus.
_EXCUSED_ORGANS: dict[ExamType, Collection[str]] = {
    "diagnostic": (),
    "altered-anatomy": ("stomach", "duodenum"),
    "therapeutic": set(ORGANS.values()),
    "aborted": set(ORGANS.values()),
}


@dataclass(frozen=True)
class Completeness:
    protocol: Protocol
    outputs: Mapping[str, SiteState]
    """Each region and station, as the pack alone has it."""
    sites: Mapping[str, SiteState]
    confirmed: frozenset[str]
    unjudged: frozenset[str] = frozenset()
    """Sites that the pack knows, which are `not_assessed` only because it was blind for a while."""

    def having(self, *states: SiteState) -> list[Site]:
        return [site for site in self.protocol.sites if self.sites[site.name] in states]

    @cached_property
    def to_see(self) -> dict[str, list[Phrase]]:
        """By region, the titles of the sites not seen. A region in `owed` has its own."""
        found = {}
        for region in REGIONS:
            if own := [site.words for site in self.having("not_seen") if site.region == region]:
                found[region] = own
            elif region in self.owed:
                found[region] = [self.protocol.region_words(region)]
        return found

    @cached_property
    def owed(self) -> frozenset[str]:
        return owed_regions(self.protocol, self.outputs, self.sites)

    @property
    def seen(self) -> int:
        return len(self.having("seen"))

    @property
    def assessable(self) -> int:
        """A gap takes nothing from this, or it would improve the score."""
        return len(self.having("seen", "not_seen")) + len(self.unjudged)

    @property
    def complete(self) -> bool:
        return self.seen == len(self.sites)

    @property
    def summary(self) -> str:
        parts = [f"{self.seen} of {self.assessable} assessable"]
        if self.confirmed:
            parts.append(f"{len(self.confirmed)} confirmed by the endoscopist")
        if self.unjudged:
            parts.append(f"{len(self.unjudged)} not assessed because of a gap")
        if unknown := [s for s in self.having("not_assessed") if s.name not in self.unjudged]:
            first = unknown[0].title
            named = first[0].lower() + first[1:] if first[1:].islower() else first
            parts.append(f"{named if len(unknown) == 1 else f'{len(unknown)} sites'} not assessed")
        if excused := len(self.having("not_applicable")):
            parts.append(f"{excused} not applicable")
        return "; ".join(parts)


def owed_regions(
    protocol: Protocol, outputs: Mapping[str, SiteState], sites: Mapping[str, SiteState]
) -> frozenset[str]:
    """Those that the pack has not seen, and whose sites are all too fine for it to judge."""
    return frozenset(
        region
        for region in REGIONS
        if outputs.get(region) == "not_seen"
        and {sites[site.name] for site in protocol.within(region)} == {"not_assessed"}
    )


def assess(
    protocol: Protocol,
    outputs: Mapping[str, SiteState],
    confirmed: Collection[str] = (),
    exam_type: ExamType = "diagnostic",
    blind: bool = False,
    unwatched: Collection[str] = (),
) -> Completeness:
    """If the box was `blind` for a while, the endoscopist may have seen what it did not.

    `unwatched` are outputs that the pack has, but that are `not_assessed` in this exam.
    """

    def settled(state: SiteState, region: str) -> SiteState:
        if state == "seen":
            return state
        if ORGANS[region] in _EXCUSED_ORGANS[exam_type]:
            return "not_applicable"
        return "not_assessed" if blind else state

    def state_of(site: Site) -> SiteState:
        states = [outputs.get(output, "not_assessed") for output in site.shown_by]
        if site.name in confirmed or "seen" in states:
            return "seen"
        # One output that is off could have been the view that showed it.
        return "not_seen" if set(states) == {"not_seen"} else "not_assessed"

    def is_unjudged(site: Site) -> bool:
        known = all(o in unwatched or outputs.get(o) == "not_seen" for o in site.shown_by)
        return bool(site.shown_by) and known and sites[site.name] == "not_assessed"

    sites = {site.name: settled(state_of(site), site.region) for site in protocol.sites}
    return Completeness(
        protocol,
        {name: settled(state, STATION_REGIONS.get(name, name)) for name, state in outputs.items()},
        sites,
        frozenset(confirmed),
        frozenset(site.name for site in protocol.sites if is_unjudged(site)),
    )
