"""Which frames are worth keeping as the photo of a site or a finding."""

from dataclasses import dataclass
from typing import Literal

from appliance.exam.observation import Observation
from appliance.exam.view import Phase, View
from appliance.geometry import Box

BETTER_BY = 1.25  # the record keeps every photo, so a new one must be clearly better
STRIP_EVERY_S = 2.0

Occasion = Literal["automatic", "freeze", "bookmark", "confirm", "biopsy"]


@dataclass(frozen=True)
class Shot:
    time_s: float
    quality: float
    region: str | None = None
    finding: int | None = None
    box: Box | None = None
    station: str | None = None
    occasion: Occasion = "automatic"
    site: str | None = None
    """The protocol's site that a person confirmed with it."""

    @property
    def subject(self) -> str | int | None:
        return self.station or self.region or self.finding


@dataclass(frozen=True)
class StripShot:
    time_s: float
    since_s: float
    """When the interval that it stands for began."""
    region: str | None


def site_quality(seen: Observation, site: str | None) -> float:
    """How good a photo of this region or station the frame would be."""
    chance = seen.regions.get(site or "") or seen.stations.get(site or "", 0)
    return seen.sharpness * chance**2 if chance > 0.5 and seen.inspectable else 0.0


class PhotoChoice:
    """A shot is proposed, and later kept or lost. Each subject has one proposal open at most."""

    def __init__(self) -> None:
        self._best: dict[str | int | None, float] = {}
        self._open: set[str | int | None] = set()

    def propose(self, view: View, seen: Observation) -> list[Shot]:
        if view.phase is not Phase.RUNNING or seen.repeat or not seen.clear:
            return []
        time_s, region, station = view.elapsed_s, view.region, view.station
        shots = [
            Shot(time_s, seen.sharpness * m.lesion.score**2, None, m.number, m.lesion.box)
            for m in view.marks
            if m.fresh and m.number
        ]
        shots.append(Shot(time_s, site_quality(seen, region), region))
        shots.append(Shot(time_s, site_quality(seen, station), station=station))
        wanted = [
            shot
            for shot in shots
            if shot.subject not in self._open
            and shot.quality > BETTER_BY * self._best.get(shot.subject, 0.0)
        ]
        self._open.update(shot.subject for shot in wanted)
        return wanted

    def settle(self, shot: Shot, kept: bool) -> None:
        if shot.occasion == "automatic":
            self._open.discard(shot.subject)
            if kept:
                self._best[shot.subject] = shot.quality

    def forget(self, shot: Shot) -> None:
        self._best.pop(shot.subject, None)
