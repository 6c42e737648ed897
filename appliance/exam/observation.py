"""What the exam is told of each frame, and of the pack that looked at it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Literal

from appliance.clinical.anatomy import LESION_REGIONS
from appliance.geometry import Array, Box

MARK_OVERLAP = 0.3  # a mark has to point at its lesion, not measure it

Cue = Literal["dark", "foam", "blurred", "featureless"]


class Signal(Enum):
    LIVE = "live"
    FROZEN = "frozen"
    NONE = "no_signal"
    BARS = "colour_bars"
    LOOPED = "looped"
    UNREAD = "analysis_failed"


class Presence(Enum):
    INSIDE = "inside"
    UNSURE = "unsure"
    OUTSIDE = "outside"


@dataclass(frozen=True)
class Lesion:
    label: str
    score: float
    box: Box
    """In fractions of the picture."""
    trace: Callable[[], tuple[tuple[float, float], ...]] = field(default=tuple, compare=False)
    appearance: Array | None = field(default=None, compare=False)
    """A unit vector that is alike for two views of one lesion. Faint detections have none."""

    @property
    def outline(self) -> tuple[tuple[float, float], ...]:
        """Traced only when asked for, since few are ever drawn."""
        return self.trace()


@dataclass(frozen=True)
class Observation:
    time_s: float
    signal: Signal
    repeat: bool = False
    """The same picture as before, which is no new evidence."""
    cut: bool = False
    """It does not follow from the picture before."""
    steady: bool = False
    presence: Presence = Presence.UNSURE
    probably_inside: bool = False
    """Where presence is unsure: it is more like blood, darkness or blur than like a room."""
    clear: bool = False
    """Inside the body, with mucosa in focus."""
    obscured: bool = False
    """By blur, darkness or foam that may still let a lesion show."""
    cue: Cue | None = None
    """What its pixels suggest is wrong. Healthy mucosa can be featureless too."""
    light: str | None = None
    sharpness: float = 0.0
    regions: Mapping[str, float] = field(default_factory=dict)
    stations: Mapping[str, float] = field(default_factory=dict)
    foreign: float = 0.0
    """The chance that it shows anatomy which the pack does not know."""
    lesions: tuple[Lesion, ...] = ()

    @property
    def inspectable(self) -> bool:
        """Good enough to credit a site."""
        return self.clear and not self.obscured

    @property
    def is_unknown_anatomy(self) -> bool:
        return self.foreign > 0.5

    def in_upper_gi(self) -> "Observation":
        """With its chances as they are if unknown anatomy is ruled out."""
        known = max(1 - self.foreign, sum(self.regions.values()), 1e-9)
        regions, stations = (
            {name: chance / known for name, chance in chances.items()}
            for chances in (self.regions, self.stations)
        )
        return replace(self, regions=regions, stations=stations, foreign=0.0)

    @property
    def has_picture(self) -> bool:
        return self.signal in (Signal.LIVE, Signal.FROZEN)


@dataclass(frozen=True)
class Abilities:
    """What the pack's evidence lets it report, each with its threshold. All else is off."""

    regions: Mapping[str, float]
    stations: Mapping[str, float]
    lesions: Mapping[str, float]
    experimental: frozenset[str] = frozenset()
    """Among `regions`, `stations`, `presence` and the lesion labels."""
    silent: frozenset[str] = frozenset()
    lights: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The light modes that each lesion label was measured in. One left out is marked in all."""
    presence: float | None = None
    """How sure a view must be of the body, if the pack was measured on views outside it."""

    @property
    def all_off(self) -> bool:
        """Presence alone gives nothing to show."""
        return not (self.regions or self.stations or self.lesions)

    def region_of(self, observation: Observation) -> str | None:
        """The region that this one picture shows, if that is sure."""
        return surest(observation.regions, self.regions) if observation.inspectable else None

    def station_of(self, observation: Observation) -> str | None:
        return surest(observation.stations, self.stations) if observation.inspectable else None

    def shows(self, lesion: Lesion, observation: Observation) -> bool:
        """Whether this one picture is enough to mark the lesion."""
        return (
            observation.clear
            and self.looks_for(lesion.label, observation.light, self.region_of(observation))
            and lesion.score >= self.lesions[lesion.label]
        )

    def looks_for(self, label: str, light: str | None, region: str | None = None) -> bool:
        """What is not known of the light or the region rules nothing out."""
        return (
            label in self.lesions
            and (light is None or light in self.lights.get(label, (light,)))
            and (region is None or region in LESION_REGIONS.get(label, (region,)))
        )


def surest(chances: Mapping[str, float], thresholds: Mapping[str, float]) -> str | None:
    """The likeliest of all, if it is on and passes. If it does not, the second is not used."""
    best = max(chances, key=chances.__getitem__, default=None)
    return best if best and best in thresholds and chances[best] >= thresholds[best] else None
