"""Names of the places and lesions of the upper GI tract."""

REGIONS = (
    "pharynx",
    "oesophagus",
    "fundus",
    "body",
    "body-retroflexed",
    "incisura",
    "antrum",
    "duodenum",
)

# Yao's systematic screening protocol: a wall (anterior, lesser, posterior, greater) and a level.
_LEVELS = {
    "1": ("antrum", "ALPG"),
    "2": ("body", "ALPG"),
    "3": ("body", "ALPG"),
    "4": ("fundus", "ALPG"),
    "5": ("body-retroflexed", "ALP"),
    "6": ("incisura", "ALP"),
}
STATION_REGIONS = {
    wall + level: region for level, (region, walls) in _LEVELS.items() for wall in walls
}
STATIONS = tuple(STATION_REGIONS)

SITE_REGIONS = STATION_REGIONS | {region: region for region in REGIONS}
UNPLACED = "unplaced"
"""The site class for a view of the upper GI tract that shows no site, such as a close-up."""
OTHER = "other"
"""The site class for anatomy that a pack has no class of its own for, such as the colon."""

ORGANS = {region: region for region in REGIONS} | dict.fromkeys(STATION_REGIONS.values(), "stomach")

RETROFLEXED = frozenset({"fundus", "body-retroflexed", "incisura"})

# What the scope can pass between without showing anything else.
_PASSAGES = (
    {"pharynx", "oesophagus"},
    {"oesophagus", "body"},
    {"body", "antrum", "incisura"},
    {"body", *RETROFLEXED},
    {"antrum", "duodenum"},
)


def adjoin(first: str, second: str) -> bool:
    """For two regions, or two stations. The protocol's levels run in a loop."""
    if first in STATIONS:
        return (int(first[1]) - int(second[1])) % len(_LEVELS) in (0, 1, len(_LEVELS) - 1)
    return any({first, second} <= passage for passage in _PASSAGES)


LESION_LABELS = ("polyp", "neoplasia", "barretts")
LESION_REGIONS = {"barretts": ("oesophagus", "fundus")}
"""Where a lesion can be seen, if not everywhere. The junction also shows from the fundus."""
