"""Where a protocol's site lies: at a landmark, or on walls of one level of the stomach."""

from typing import Literal, get_args

Landmark = Literal[
    "hypopharynx", "upper-oesophagus", "middle-oesophagus", "lower-oesophagus", "junction",
    "cardia", "fornix", "pylorus", "bulb", "second-duodenum",
]  # fmt: skip
Level = Literal["upper-third", "middle-third", "lower-third", "incisura", "antrum"]
Place = Literal[Landmark, Level]
Wall = Literal["lesser", "anterior", "greater", "posterior"]
"""In their order around the stomach."""
LEVELS: tuple[Level, ...] = get_args(Level)
WALLS: tuple[Wall, ...] = get_args(Wall)

_THIRDS: tuple[Place, ...] = "upper-third", "middle-third", "lower-third"
REGION_PLACES: dict[str, tuple[Place, ...]] = {
    "pharynx": ("hypopharynx",),
    "oesophagus": ("upper-oesophagus", "middle-oesophagus", "lower-oesophagus", "junction"),
    "fundus": ("cardia", "fornix", "upper-third"),
    "body": _THIRDS,
    "body-retroflexed": _THIRDS,
    "incisura": ("incisura",),
    "antrum": ("antrum", "pylorus"),
    "duodenum": ("bulb", "second-duodenum"),
}
# Stations 3 and 5 are the same walls, seen forward and in retroflexion.
_STATION_LEVELS: dict[str, Level] = {
    "1": "antrum", "2": "lower-third", "3": "middle-third", "4": "upper-third",
    "5": "middle-third", "6": "incisura",
}  # fmt: skip

Position = tuple[Place, Wall | None]


def station_position(station: str) -> Position:
    return _STATION_LEVELS[station[1]], next(w for w in WALLS if w[0] == station[0].lower())
