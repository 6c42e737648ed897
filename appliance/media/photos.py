"""Stores an exam's photos, heat maps and clips, once the privacy gate has passed them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from appliance.exam.coverage import DWELL_WINDOW_S
from appliance.exam.events import Acted, Attachment, Biopsied, Event
from appliance.exam.observation import Abilities, Observation
from appliance.exam.photo_choice import BETTER_BY, Occasion, PhotoChoice, Shot
from appliance.exam.view import Phase, View
from appliance.geometry import Image
from appliance.inference.characterisation import Answer
from appliance.inference.heat_maps import with_heat
from appliance.inference.task_network import crop
from appliance.language.phrase import Phrase
from appliance.media.clips import Clips
from appliance.media.gallery import Gallery
from appliance.privacy.clean import CleanPicture
from appliance.privacy.gate import Candidate, decided
from appliance.privacy.withheld import Withheld
from appliance.records.recorder import Recorder

_HEAT_MAP_HEIGHT = 512
_EARLIER_S = 0.15
_NO_PHOTO = {
    Withheld.OUTSIDE: Phrase("No photo: the view is not inside the body"),
    Withheld.UNSURE: Phrase("No photo: the view may not be inside the body"),
    Withheld.UNCHECKED: Phrase("No photo: it could not be checked in time"),
    Withheld.COVERED: Phrase("No photo: text or an inset covers the view"),
    Withheld.NO_PICTURE: Phrase("No photo: there is no picture"),
    Withheld.DISK: Phrase("No photo: the disk is full or failing"),
}


@dataclass(frozen=True)
class _Moment:
    """What was in view at a press."""

    region: str | None = None
    station: str | None = None
    pictures: Sequence[Candidate] = ()
    """That one, then some from just before."""
    lack: Withheld = Withheld.UNCHECKED
    """Why there are none."""


class ExamPhotos:
    """One exam's pictures. Those still waiting when it ends are never stored."""

    def __init__(
        self, recorder: Recorder, abilities: Abilities, refuse: Callable[[str], None]
    ) -> None:
        """`refuse` tells the endoscopist that a picture of theirs was not kept."""
        self._recorder, self._abilities, self._refuse = recorder, abilities, refuse
        self.gallery, self._choosing = Gallery(), list[_Moment]()
        self._choice, self._clips = PhotoChoice(), Clips(recorder)
        self._automatic: list[tuple[Shot, Candidate]] = []
        self._uncredited: dict[str, tuple[Shot, CleanPicture]] = {}
        self._own: list[tuple[Shot, list[Candidate]]] = []
        """Those that a person took, each with its pictures in order of preference."""
        self._earlier: list[tuple[float, Candidate]] = []
        self._heat_maps: list[tuple[Answer, Candidate]] = []
        self._explained: dict[tuple[str, str], tuple[str, float]] = {}

    def step(
        self, view: View, seen: Observation, candidate: Candidate | None, events: Sequence[Event]
    ) -> None:
        self._store_automatic(view)
        self._store_heat_maps()
        if candidate and self._recorder.has_room:
            self._automatic += [(shot, candidate) for shot in self._choice.propose(view, seen)]
        if view.choosing and not self._choosing:
            self._choosing = [self._moment(view, seen, candidate)]
        for event in filter(_occasion, events):
            chosen = self._choosing if _occasion(event) == "confirm" else []
            moment = chosen[0] if chosen else self._moment(view, seen, candidate)
            self._take_photo_for(event, moment, view)
        self._choosing = self._choosing if view.choosing else []
        self._store_own(final=False)
        if not candidate or view.phase is not Phase.RUNNING:
            candidate, self._earlier = None, []
        elif not self._earlier or seen.time_s - self._earlier[0][0] >= _EARLIER_S:
            self._earlier = [(seen.time_s, candidate), *self._earlier[:2]]
        self._clips.step(view, seen, candidate)

    def store(self, shot: Shot, picture: CleanPicture) -> None:
        self._recorder.add_photo(shot, picture, self.gallery.add)

    def offer(self, answer: Answer) -> None:
        """Keep its heat map if it explains another class than the last, or is clearly sharper."""
        said, sample = answer.event, answer.sample
        explained, best = self._explained.get((said.task, said.subject), (None, 0.0))
        better = explained != said.likeliest or sample.sharpness > BETTER_BY * best
        if better and self._recorder.has_room:
            self._explained[said.task, said.subject] = said.likeliest, sample.sharpness
            self._heat_maps.append((answer, sample.candidate))

    def close(self, last_events: Sequence[Event] = ()) -> None:
        self._refuse = lambda why: None  # the screen may now be another patient's
        for event in filter(_occasion, last_events):  # pressed as the exam ended
            self._take_photo_for(event, _Moment(), None)
        self._clips.close()
        self._store_own(final=True)
        self._automatic, self._uncredited, self._earlier, self._heat_maps = [], {}, [], []
        self._choosing = []

    def _store_automatic(self, view: View) -> None:
        for shot, picture in decided(self._automatic):
            self._choice.settle(shot, kept=picture is not None)
            if picture and (site := shot.station or shot.region):
                self._uncredited[site] = shot, picture
            elif picture:
                self.store(shot, picture)
        # A site's best frame may come before its credit, so it waits while dwell counts.
        for site, (shot, passed) in list(self._uncredited.items()):
            if view.completeness.outputs[site] == "seen":
                self.store(shot, passed)
            elif view.elapsed_s - shot.time_s > DWELL_WINDOW_S:
                self._choice.forget(shot)
            else:
                continue
            del self._uncredited[site]

    def _store_heat_maps(self) -> None:
        for answer, picture in decided(self._heat_maps):
            said = answer.event
            if picture:
                about = Attachment(said.time_s, "heat_map", said.subject, said.task, said.likeliest)
                encode = partial(picture.jpeg, partial(_beside_heat_map, answer))
                self._recorder.add_attachment(about, encode)
            else:
                self._explained.pop((said.task, said.subject), None)

    def _moment(self, view: View, seen: Observation, candidate: Candidate | None) -> _Moment:
        if not candidate:
            return _Moment(lack=Withheld.NO_PICTURE)
        if view.phase is not Phase.RUNNING:  # what is in view now may be another patient
            return _Moment(lack=Withheld.OUTSIDE)
        pictures = [candidate, *(picture for _, picture in self._earlier)]
        return _Moment(self._abilities.region_of(seen), self._abilities.station_of(seen), pictures)

    def _take_photo_for(self, event: Event, moment: _Moment, view: View | None) -> None:
        """The endoscopist's own pictures are kept however poor, and however busy the disk."""
        occasion = _occasion(event)
        assert occasion
        site = event.value if isinstance(event, Acted) else None
        here = view.completeness.protocol.within(moment.region or "") if view else []
        if moment.region and all(other.name != site for other in here):
            site = None  # the picture surely shows somewhere else
        shot = Shot(event.time_s, 0.0, moment.region, None, None, moment.station, occasion, site)
        if moment.pictures:
            # A press comes late, so it may use an earlier picture. A freeze may not.
            self._own.append((shot, list(moment.pictures[: 1 if occasion == "freeze" else None])))
        else:
            self._withhold(shot, moment.lack)

    def _store_own(self, final: bool) -> None:
        waiting, self._own = self._own, []
        for shot, candidates in waiting:
            verdicts = [candidate.verdict() for candidate in candidates]
            verdicts = (
                [verdict or Withheld.UNCHECKED for verdict in verdicts] if final else verdicts
            )
            best = next((v for v in verdicts if not isinstance(v, Withheld)), verdicts[0])
            if best is None:
                self._own.append((shot, candidates))
            elif isinstance(best, Withheld):
                self._withhold(shot, best)
            else:
                self.store(shot, best)
                if not self._recorder.takes_photos:
                    self._refuse(_NO_PHOTO[Withheld.DISK])

    def _withhold(self, shot: Shot, reason: Withheld) -> None:
        self._recorder.add_withheld(shot, reason)
        self._refuse(_NO_PHOTO[reason])


def _occasion(event: Event) -> Occasion | None:
    if isinstance(event, Acted) and event.action in ("freeze", "bookmark", "confirm"):
        return event.action
    return "biopsy" if isinstance(event, Biopsied) else None


def _beside_heat_map(answer: Answer, pixels: Image) -> Image:
    """What the network saw, and beside it the same under its heat map."""
    part = crop(pixels, answer.box)
    scale = _HEAT_MAP_HEIGHT / len(part)
    part = cv2.resize(part, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.hstack([part, with_heat(part, answer.heat)])
