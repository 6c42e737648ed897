"""Which frames are worth keeping as the photo of a region or a finding."""

from dataclasses import dataclass

from appliance.exam.exam import Phase, View
from appliance.exam.observation import Observation
from appliance.geometry import Box

BETTER_BY = 1.25  # the record keeps every photo, so a new one must be clearly better


@dataclass(frozen=True)
class Shot:
    time_s: float
    quality: float
    region: str | None = None
    finding: int | None = None
    box: Box | None = None

    @property
    def subject(self) -> str | int | None:
        return self.region or self.finding


class PhotoChoice:
    """A shot is proposed, and later kept or lost. Each subject has one proposal open at most."""

    def __init__(self) -> None:
        self._best: dict[str | int | None, float] = {}
        self._open: set[str | int | None] = set()

    def propose(self, view: View, seen: Observation) -> list[Shot]:
        if view.phase is not Phase.RUNNING or seen.repeat or not seen.clear:
            return []
        shots = [
            Shot(view.elapsed_s, seen.sharpness * m.lesion.score**2, None, m.number, m.lesion.box)
            for m in view.marks
            if m.fresh and m.number
        ]
        region = view.region
        if region and view.regions[region] == "seen" and seen.regions[region] > 0.5:
            shots.append(Shot(view.elapsed_s, seen.sharpness * seen.regions[region] ** 2, region))
        wanted = [
            shot
            for shot in shots
            if shot.subject not in self._open
            and shot.quality > BETTER_BY * self._best.get(shot.subject, 0.0)
        ]
        self._open.update(shot.subject for shot in wanted)
        return wanted

    def settle(self, shot: Shot, kept: bool) -> None:
        self._open.discard(shot.subject)
        if kept:
            self._best[shot.subject] = shot.quality
