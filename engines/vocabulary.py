"""Tags: what a data set knows of a picture, as the classes that each head may then give it.

A tag may be vague. `stomach` allows any of the 22 stations, so a set that never names a station
still teaches the site head what is not oesophagus.
"""

from collections.abc import Iterable

from appliance.inference.heads import CLASSES, KNOWN_REGIONS, SITE_REGIONS


def _sites(*regions: str) -> set[str]:
    return {site for site, region in SITE_REGIONS.items() if region in regions}


_STOMACH = _sites(*KNOWN_REGIONS) - {"oesophagus"}

TAGS: dict[str, dict[str, set[str]]] = {
    **{name: {head: {name}} for head, names in CLASSES.items() for name in names},
    **{region: {"site": _sites(region)} for region in KNOWN_REGIONS},
    **{organ: {"site": {"other"}} for organ in ("pharynx", "duodenum", "colon")},
    "stomach": {"site": _STOMACH},
    "retroflexed": {"site": _sites("fundus", "body-retroflexed", "incisura")},
    "upper-gi": {"site": _STOMACH | {"oesophagus"}},
    "not-stomach": {"site": {"oesophagus", "other"}},
    "outside": {"view": {"outside"}, "site": {"other"}},
}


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
