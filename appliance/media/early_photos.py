"""Photos of sites seen before the organ was known. They wait in memory for their credit."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from appliance.clinical.anatomy import STATIONS
from appliance.exam.events import Event, SiteChanged
from appliance.exam.observation import Observation
from appliance.exam.photo_choice import Shot, site_quality
from appliance.privacy.clean import CleanPicture
from appliance.privacy.gate import Candidate, decided


class EarlyPhotos:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._checking: list[tuple[Shot, Candidate]] = []
        self._taken: set[str] = set()
        self._checked: dict[str, tuple[Shot, CleanPicture]] = {}
        self._credited_s: dict[str, float] = {}

    def step(
        self,
        waiting: Collection[str],
        seen: Observation,
        candidate: Candidate | None,
        events: Sequence[Event],
    ) -> Iterator[tuple[Shot, CleanPicture]]:
        """Gives the photos whose sites have been credited. `waiting` are the sites that may be."""
        if not (waiting or self._taken):
            return
        for event in events:
            if isinstance(event, SiteChanged) and event.state == "seen":
                self._credited_s[event.name] = event.time_s
        if self._taken.difference(waiting, self._credited_s):
            self.forget()  # what was waiting may have been another patient's
        for shot, picture in decided(self._checking):
            if picture:
                self._checked[str(shot.subject)] = shot, picture
            else:
                self._taken.discard(str(shot.subject))
        for site in self._checked.keys() & self._credited_s.keys():
            shot, passed = self._checked.pop(site)
            self._taken.discard(site)
            yield replace(shot, time_s=self._credited_s.pop(site)), passed
        for site in set(waiting) - self._taken:
            if candidate and (quality := site_quality(seen, site)):
                shot = (
                    Shot(0, quality, station=site) if site in STATIONS else Shot(0, quality, site)
                )
                self._taken.add(site)
                self._checking.append((shot, candidate))
