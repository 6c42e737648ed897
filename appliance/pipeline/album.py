"""Takes photos, heat maps and clips to the record, by way of the checks for text."""

from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np

from appliance.capture.redaction import Redactor
from appliance.capture.screen import Picture
from appliance.capture.stillness import Escrow, Watch
from appliance.exam.coverage import DWELL_WINDOW_S
from appliance.exam.events import Acted, Attachment, Event
from appliance.exam.observation import Abilities, Observation
from appliance.exam.photos import BETTER_BY, PhotoChoice, Shot
from appliance.exam.view import Phase, View
from appliance.geometry import Array, Image
from appliance.inference.characteriser import crop
from appliance.overlay.heat import with_heat
from appliance.pipeline.clips import Clips
from appliance.pipeline.consultant import Answer
from appliance.records.recorder import Recorder

_HEAT_MAP_HEIGHT = 512


class Album:
    """One exam's pictures. Those still waiting when it ends are never stored."""

    def __init__(
        self, recorder: Recorder, redactor: Redactor, abilities: Abilities, simulated: bool
    ) -> None:
        self._abilities = abilities
        self._latest: tuple[Picture, Observation, Watch] | None = None
        self._recorder, self._redactor, self._simulated = recorder, redactor, simulated
        self._choice = PhotoChoice()
        self._photos: Escrow[tuple[Shot, Picture]] = Escrow()
        self._uncredited: dict[str, tuple[Shot, Callable[[], bytes]]] = {}
        self._heat_maps: Escrow[Answer] = Escrow()
        self._explained: dict[tuple[str, str], tuple[str, float]] = {}
        self._clips = Clips(recorder, self._clean, simulated)

    def step(
        self,
        view: View,
        seen: Observation,
        picture: Picture | None,
        watch: Watch,
        events: Sequence[Event],
    ) -> None:
        for (shot, held), overlay in self._photos.release(watch):
            self._choice.settle(shot, kept=overlay is not None)
            if overlay is None:
                continue
            develop = partial(self._develop_photo, held, overlay)
            if shot.occasion == "automatic" and (site := shot.station or shot.region):
                self._uncredited[site] = shot, develop
            else:
                self._recorder.add_photo(shot, develop)
        self._store_credited(view)
        for answer, overlay in self._heat_maps.release(watch):
            said = answer.event
            if overlay is None:
                self._explained.pop((said.task, said.subject), None)
            else:
                heat_map = Attachment(
                    said.time_s, "heat_map", said.subject, said.task, said.likeliest
                )
                self._recorder.add_attachment(heat_map, partial(self._develop_map, answer, overlay))
        if picture and self._recorder.has_room:
            for shot in self._choice.propose(view, seen):
                self._photos.hold((shot, picture), watch)
        picture = picture if view.phase is Phase.RUNNING else None
        if picture is None or not picture.repeat:  # a name may be typed over a frozen picture
            self._latest = (picture, seen, watch) if picture else None
        for event in events:
            if isinstance(event, Acted):
                self._take_for(event)
        self._clips.step(view, picture, watch)

    def add_checked(self, shot: Shot, picture: Picture, overlay: Array) -> None:
        """A photo that has already waited for the checks for text."""
        if self._recorder.has_room:
            self._recorder.add_photo(shot, partial(self._develop_photo, picture, overlay))

    def offer(self, answer: Answer) -> None:
        """Keep its heat map if it explains another class than the last, or is clearly sharper."""
        said, sharpness = answer.event, answer.sample.sharpness
        explained, best = self._explained.get((said.task, said.subject), (None, 0.0))
        if self._recorder.has_room and (
            explained != said.likeliest or sharpness > BETTER_BY * best
        ):
            self._explained[said.task, said.subject] = said.likeliest, sharpness
            self._heat_maps.hold(answer, answer.sample.watch)

    def close(self) -> None:
        """Its clips refer back to it, so its pictures would linger until a full collection."""
        self._clips.close()
        self._latest, self._uncredited = None, {}
        self._photos, self._heat_maps = Escrow(), Escrow()

    def _store_credited(self, view: View) -> None:
        """A site's best frame may come before its credit, so it waits while dwell counts."""
        for site, (shot, develop) in list(self._uncredited.items()):
            if view.completeness.outputs[site] == "seen":
                self._recorder.add_photo(shot, develop)
            elif view.elapsed_s - shot.time_s > DWELL_WINDOW_S:
                self._choice.forget(shot)
            else:
                continue
            del self._uncredited[site]

    def _take_for(self, acted: Acted) -> None:
        """The endoscopist's own pictures are kept however poor, and however busy the disk."""
        occasion, abilities = acted.action, self._abilities
        if self._latest and occasion in ("freeze", "bookmark", "confirm"):
            picture, seen, watch = self._latest
            shot = Shot(
                acted.time_s,
                seen.sharpness,
                abilities.region_of(seen),
                station=abilities.station_of(seen),
                occasion=occasion,
                site=acted.value,
            )
            self._photos.hold((shot, picture), watch)

    def _develop_photo(self, picture: Picture, overlay: Array) -> bytes:
        return _jpeg(self._clean(_storable(picture), overlay))

    def _develop_map(self, answer: Answer, overlay: Array) -> bytes:
        """What the network saw, and beside it the same under its heat map."""
        part = crop(self._redactor.redact(_storable(answer.sample.picture), overlay), answer.box)
        scale = _HEAT_MAP_HEIGHT / len(part)
        part = cv2.resize(part, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return _jpeg(self._stamped(np.hstack([part, with_heat(part, answer.heat)])))

    def _clean(self, picture: Image, overlay: Array) -> Image:
        return self._stamped(self._redactor.redact(picture, overlay))

    def _stamped(self, picture: Image) -> Image:
        if self._simulated:
            at = picture.shape[1] // 2 - 75, picture.shape[0] - 16
            cv2.putText(
                picture, "SIMULATED", at, cv2.FONT_HERSHEY_SIMPLEX, 0.9, (255,) * 3, 2, cv2.LINE_AA
            )
        return picture


def _storable(picture: Picture) -> Image:
    return picture.layout.without_rim.cut(picture.frame.screen)


def _jpeg(picture: Image) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
