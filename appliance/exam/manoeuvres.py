"""What is still to see, put as the thing to do next."""

from collections.abc import Collection, Mapping, Sequence

from appliance.clinical.anatomy import ORGANS, RETROFLEXED
from appliance.exam.completeness import Completeness
from appliance.exam.route import Route
from appliance.language.phrase import Phrase, joined

_MOST_NAMED = 3
ToSee = Mapping[str, Sequence[Phrase]]


def gastric_to_see(sites: Completeness, but: Collection[str] = ()) -> ToSee:
    return {r: own for r, own in sites.to_see.items() if ORGANS[r] == "stomach" and r not in but}


def duodenum_to_see(sites: Completeness) -> bool:
    """The protocol asks for it, and neither the pack nor the endoscopist has vouched for any."""
    states = {sites.sites[site.name] for site in sites.protocol.within("duodenum")}
    return bool(states) and states <= {"not_seen", "not_assessed"}


def next_step(route: Route, sites: Completeness) -> str | None:
    """For the status line, which interrupts nobody."""
    duodenum, here = sites.protocol.region_words("duodenum"), route.last_region or ""
    if route.beyond_pylorus:
        return Phrase("Confirm: {sites}", sites=duodenum) if duodenum_to_see(sites) else None
    if route.organ != "stomach":
        return None
    # The body is looked at on the way back, and a site in view is about to be credited.
    if len(to_see := gastric_to_see(sites)) > 1:
        to_see = gastric_to_see(sites, but=["body"])
    if here in to_see and not sites.protocol.whole(here) and here not in sites.owed:
        return Phrase("Look at: {sites}", sites=_named({here: to_see[here]}, sites))
    if to_see:
        return manoeuvre(to_see, sites, retroflexed=here in RETROFLEXED)
    if duodenum_to_see(sites) and not route.passed_pylorus:
        return Phrase("Pass the pylorus: {sites}", sites=duodenum)
    return None


def manoeuvre(
    to_see: ToSee, sites: Completeness, retroflexed: bool = False, leaving: bool = False
) -> Phrase:
    """The first of those that it takes: the antrum, then retroflexion, then the body."""
    behind = {region: own for region, own in to_see.items() if region in RETROFLEXED}
    if "antrum" in to_see and not (retroflexed and behind):
        return Phrase("Advance: {sites}", sites=_named({"antrum": to_see["antrum"]}, sites))
    if not behind:
        return Phrase("Pull back slowly: {sites}", sites=_named(to_see, sites))
    if not leaving:
        return Phrase("Retroflex: {sites}", sites=_named(behind, sites))
    if len(behind) == len(RETROFLEXED):
        return Phrase("Retroflex before leaving")
    return Phrase("Retroflex before leaving: {sites}", sites=_named(behind, sites))


def way_back(to_see: ToSee, sites: Completeness) -> Phrase:
    """From the oesophagus."""
    if to_see.keys() == RETROFLEXED:
        return Phrase("Go back and retroflex")
    if to_see.keys() <= RETROFLEXED:
        return Phrase("Go back and retroflex: {sites}", sites=_named(to_see, sites))
    return Phrase("Go back: {sites}", sites=_named(to_see, sites))


def _named(to_see: ToSee, sites: Completeness) -> Phrase:
    """Sites if they are few, or else their regions."""
    names = [name for own in to_see.values() for name in own]
    if len(names) > 2:
        names = list(map(sites.protocol.region_words, to_see))
    if len(names) > _MOST_NAMED:
        return Phrase("{count} regions of the stomach", count=len(names))
    if len(names) == 2:
        return Phrase("{first} and {second}", first=names[0], second=names[1])
    return joined(names)
