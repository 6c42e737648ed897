"""Tags: what a data set knows of a picture, as the classes that each head may then give it.

A tag may be vague. `stomach` allows any of the 22 stations, so a set that never names a station
still teaches the site head what is not oesophagus.
"""

import re
from collections.abc import Iterable

from appliance.clinical.anatomy import ORGANS, OTHER, REGIONS, SITE_REGIONS, STATIONS, UNPLACED
from appliance.inference.heads import LIGHTS, VIEWS

OPTIONAL_SITES = ("pharynx", "duodenum")
"""A pack has these classes only if it was shown them."""
CLASSES = {
    "view": VIEWS,
    "light": LIGHTS,
    "site": (*STATIONS, "oesophagus", *OPTIONAL_SITES, UNPLACED, OTHER),
}


def _sites(*regions: str) -> set[str]:
    return {site for site in CLASSES["site"] if SITE_REGIONS.get(site) in regions}


_STOMACH = _sites(*(region for region in REGIONS if ORGANS[region] == "stomach"))

TAGS: dict[str, dict[str, set[str]]] = {
    **{name: {head: {name}} for head, names in CLASSES.items() for name in names},
    **{region: {"site": _sites(region)} for region in REGIONS},
    "colon": {"site": {OTHER}},
    "stomach": {"site": _STOMACH},
    "retroflexed": {"site": _sites("fundus", "body-retroflexed", "incisura")},
    "upper-gi": {"site": _STOMACH | {"oesophagus"}},
    "no-station": {"site": {"oesophagus", *OPTIONAL_SITES, UNPLACED}},
    "not-stomach": {"site": {"oesophagus", *OPTIONAL_SITES, OTHER}},
    "outside": {"view": {"outside"}, "site": {OTHER}},
}


FOLDERS = (*REGIONS, "colon", "poor")
"""The classes that a unit is offered to label with."""
SPELLINGS = {"esophagus": "oesophagus"}


def plain(name: str) -> str:
    """A class name without its case and punctuation, for matching."""
    return re.sub(r"[\W_]", "", name.casefold())


def site_classes(labels: Iterable[frozenset[str]]) -> tuple[str, ...]:
    """The site classes of a pack that learns from pictures which allow these."""
    unseen = set(OPTIONAL_SITES).difference(*(sites for sites in labels if len(sites) == 1))
    return tuple(site for site in CLASSES["site"] if site not in unseen)


def allowed(head: str, tags: Iterable[str]) -> frozenset[str]:
    """The classes that agree with every tag. `a|b` is a tag that allows either's classes."""
    tags = list(tags)
    classes = set(CLASSES[head])
    if head == "view" and "outside" not in tags:
        classes.remove("outside")
    for tag in tags:
        options = [TAGS[option].get(head, set(CLASSES[head])) for option in tag.split("|")]
        classes &= set().union(*options)
    return frozenset(classes)
