"""One finding for each lesion, however often it leaves the picture and comes back."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from appliance.clinical.wording import term
from appliance.exam.events import Event, FindingConfirmed, FindingSighted
from appliance.exam.lesion_tracks import ALIKE, Track, Tracker, likeness
from appliance.exam.observation import Lesion
from appliance.geometry import Array, Box, unit
from appliance.language.phrase import Phrase, joined
from appliance.settings.model import ExamSettings

# The longer a lesion was away, the more alike another must look to be taken for it.
_JUST_LOST_S = 4.0
_VERY_ALIKE = 0.88
_AROUND_A_BIOPSY_S = 10.0
_LOOKS_KEPT = 16


@dataclass(frozen=True)
class Mark:
    number: int | None
    """The finding's, from 1. A mark may show for a moment before it is one."""
    lesion: Lesion
    fresh: bool
    """Detected on this very frame."""
    box: Box
    """Where to draw it."""


@dataclass(frozen=True)
class Pin:
    """A finding that stands, for the map and the thumbnails."""

    number: int
    label: str
    region: str | None

    @property
    def words(self) -> Phrase:
        return joined([term(self.label), str(self.number)], " ")


@dataclass(eq=False)
class _Finding:
    number: int
    label: str
    seen_s: float
    near: str | None = None
    """The region that it was longest seen in, as in the record; until then, the scope's last."""
    frames: Counter[str] = field(default_factory=Counter)
    dismissed: bool = False
    regions: set[str] = field(default_factory=set)
    looks: list[Array] = field(default_factory=list)


@dataclass(frozen=True)
class _Sighting:
    finding: _Finding
    regions: Counter[str] = field(default_factory=Counter)


class Findings:
    def __init__(self, thresholds: Mapping[str, float], settings: ExamSettings) -> None:
        self._tracker = Tracker(thresholds, min(settings.mark_after_s, settings.lesion_confirm_s))
        self._confirm_s = settings.lesion_confirm_s
        self._findings: list[_Finding] = []
        self._sightings: dict[Track, _Sighting] = {}
        self._biopsied: set[_Finding] = set()
        self._suspended_s = -math.inf
        self._now_s, self._pinned, self.count = 0.0, 0, 0
        self.marks: tuple[Mark, ...] = ()
        self.pins: tuple[Pin, ...] = ()

    @property
    def lately_seen(self) -> int | None:
        """The finding that a biopsy now would be from."""
        standing = (f for f in self._findings if not f.dismissed)
        last = max(standing, key=lambda finding: finding.seen_s, default=None)
        return last.number if last and self._now_s - last.seen_s <= _AROUND_A_BIOPSY_S else None

    def set_dismissed(self, number: int, dismissed: bool) -> None:
        """It is still followed, so that it does not come back under a new number."""
        self._findings[number - 1].dismissed = dismissed
        self._biopsied.discard(self._findings[number - 1])
        self._update_pins()

    def step(
        self,
        time_s: float,
        span_s: float,
        lesions: Sequence[Lesion],
        region: str | None,
        suspended: bool = False,
        near: str | None = None,
    ) -> list[Event]:
        """While suspended nothing is followed, since forceps and blood pass for lesions."""
        self._now_s = time_s
        self._note_biopsy(time_s, suspended)
        self._tracker.step(time_s, span_s, () if suspended else lesions)
        events, tracks = self._close_lost(), self._tracker.tracks
        for track in tracks:
            if track in self._sightings and track.seen_s == time_s:
                self._sightings[track].finding.seen_s = time_s
                self._sightings[track].regions.update(filter(None, [region]))
                self._sightings[track].finding.frames.update(filter(None, [region]))
        for track in list(tracks):
            due = track.seen_s == time_s and track.in_view_s(time_s) >= self._confirm_s
            if due and track not in self._sightings:
                events += self._identify(track, region)
        for finding in (sighting.finding for sighting in self._sightings.values()):
            place = max(
                finding.frames, key=finding.frames.__getitem__, default=finding.near or near
            )
            if finding.number > self._pinned or place != finding.near:
                finding.near = place
                self._update_pins()
        hidden = [track for track, seen in self._sightings.items() if seen.finding.dismissed]
        self.marks = tuple(
            Mark(self._number(track), track.lesion, track.seen_s == time_s, track.box)
            for track in tracks
            if track.is_lit(time_s) and not suspended and track not in hidden
        )
        return events

    def step_still(self, lesions: Sequence[Lesion], region: str | None) -> list[Event]:
        events: list[Event] = []
        self.marks = ()
        for lesion in lesions:
            self.count += 1
            self.marks += (Mark(self.count, lesion, True, lesion.box),)
            self.pins += (Pin(self.count, lesion.label, region),)
            events += [
                FindingConfirmed(0.0, self.count, lesion.label, lesion.score, lesion.box, region),
                FindingSighted(
                    0.0, self.count, 0.0, lesion.score, region, _listed(lesion.appearance)
                ),
            ]
        return events

    def end_sightings(self) -> list[Event]:
        """After a cut, a lesion in the same place need not be the same lesion."""
        self._tracker.lose_all()
        return self._close_lost()

    def _update_pins(self) -> None:
        self._pinned = self.count
        self.pins = tuple(Pin(f.number, f.label, f.near) for f in self._findings if not f.dismissed)

    def _number(self, track: Track) -> int | None:
        return self._sightings[track].finding.number if track in self._sightings else None

    def _note_biopsy(self, time_s: float, suspended: bool) -> None:
        if suspended:
            recent = [f for f in self._findings if time_s - f.seen_s <= _AROUND_A_BIOPSY_S]
            self._biopsied.update(finding for finding in recent if not finding.dismissed)
            self._suspended_s = time_s
        elif time_s - self._suspended_s > _AROUND_A_BIOPSY_S:
            self._biopsied.clear()

    def _identify(self, track: Track, region: str | None) -> list[Event]:
        lesion, events = track.lesion, list[Event]()
        if finding := self._recognise(track, region):
            for old in [t for t, seen in self._sightings.items() if seen.finding is finding]:
                self._tracker.tracks.remove(old)
            events += self._close_lost()
        else:
            self.count += 1
            finding = _Finding(self.count, lesion.label, track.seen_s)
            self._findings.append(finding)
            events.append(
                FindingConfirmed(
                    track.seen_s, self.count, lesion.label, lesion.score, lesion.box, region
                )
            )
        finding.seen_s = track.seen_s
        self._sightings[track] = _Sighting(finding, Counter(filter(None, [region])))
        return events

    def _recognise(self, track: Track, region: str | None) -> _Finding | None:
        """Never one that was in view at the same time as this track, or in another region."""
        best, best_margin = None, 0.0
        for finding in self._findings:
            regions, looks = set(finding.regions), list(finding.looks)
            for other, sighting in self._sightings.items():
                if sighting.finding is finding:
                    regions.update(sighting.regions)
                    looks += [] if other.appearance is None else [unit(other.appearance)]
            if finding.label != track.lesion.label or finding.seen_s >= track.first_s:
                continue
            if region and regions and region not in regions:
                continue
            if finding in self._biopsied:
                needed = -1.0  # bitten and bleeding, it may look nothing like itself
            else:
                just_lost = track.first_s - finding.seen_s <= _JUST_LOST_S
                needed = ALIKE if just_lost else _VERY_ALIKE
            if (margin := likeness(track.appearance, looks) - needed) >= best_margin:
                best, best_margin = finding, margin
        return best

    def _close_lost(self) -> list[Event]:
        events: list[Event] = []
        for track in [track for track in self._sightings if track not in self._tracker.tracks]:
            sighting = self._sightings.pop(track)
            finding, votes = sighting.finding, sighting.regions
            finding.regions.update(votes)
            if track.appearance is not None:
                finding.looks = [*finding.looks, unit(track.appearance)][-_LOOKS_KEPT:]
            events.append(
                FindingSighted(
                    track.first_s,
                    finding.number,
                    track.seen_s - track.first_s,
                    track.best_score,
                    max(votes, key=votes.__getitem__, default=None),
                    _listed(track.appearance),
                )
            )
        return events


def _listed(appearance: Array | None) -> list[float] | None:
    return None if appearance is None else [round(x, 3) for x in unit(appearance).tolist()]
