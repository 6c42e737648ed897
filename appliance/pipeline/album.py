"""Takes photos from the choice of a frame to the record, by way of the checks for text."""

from functools import partial

import cv2

from appliance.capture.redaction import Redactor
from appliance.capture.screen import Picture
from appliance.capture.stillness import Escrow, Watch
from appliance.exam.exam import View
from appliance.exam.observation import Observation
from appliance.exam.photos import PhotoChoice, Shot
from appliance.geometry import Array
from appliance.records.recorder import Recorder


class Album:
    """One exam's photos. Those still waiting when it ends are never stored."""

    def __init__(self, recorder: Recorder, redactor: Redactor, simulated: bool) -> None:
        self._recorder, self._redactor, self._simulated = recorder, redactor, simulated
        self._choice = PhotoChoice()
        self._escrow: Escrow[tuple[Shot, Picture]] = Escrow()

    def step(self, view: View, seen: Observation, picture: Picture | None, watch: Watch) -> None:
        for (shot, held), overlay in self._escrow.release(watch):
            self._choice.settle(shot, kept=overlay is not None)
            if overlay is not None:
                self._recorder.add_photo(shot, partial(self._develop, held, overlay))
        if picture and self._recorder.has_room:
            for shot in self._choice.propose(view, seen):
                self._escrow.hold((shot, picture), watch)

    def _develop(self, picture: Picture, overlay: Array) -> bytes:
        cut = picture.layout.without_rim.cut(picture.frame.screen)
        photo = self._redactor.redact(cut, overlay)
        if self._simulated:
            at = photo.shape[1] // 2 - 75, photo.shape[0] - 16
            cv2.putText(
                photo, "SIMULATED", at, cv2.FONT_HERSHEY_SIMPLEX, 0.9, (255,) * 3, 2, cv2.LINE_AA
            )
        return cv2.imencode(".jpg", photo, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
