"""The overlay as an MP4. It is stored, so its pictures come through the privacy gate."""

from collections import deque
from pathlib import Path

from appliance.capture.encoder import Encoder
from appliance.exam.landmarks import confident_place
from appliance.exam.view import Phase
from appliance.geometry import Image
from appliance.overlay.canvas import SIZE
from appliance.overlay.painter import Painter
from appliance.overlay.picture_area import fitted
from appliance.overlay.scene import Scene
from appliance.overlay.setup import Setup
from appliance.privacy.clean import CleanPicture
from appliance.privacy.gate import Candidate


class AnnotatedVideo:
    def __init__(self, path: Path, setup: Setup, rate_hz: float | None) -> None:
        simulated = setup.origin == "simulated"
        self._encoder = Encoder(path, SIZE, rate_hz or 1, simulated, preset="superfast", crf="24")
        self._painter, self._stills = Painter(setup), rate_hz is None
        self._waiting: deque[Scene] = deque()
        self._shown: tuple[Candidate | None, Image | None] = None, None
        self._written = 0

    def add(self, scene: Scene) -> None:
        self._waiting.append(scene)
        while self._waiting:
            if (
                candidate := self._waiting[0].candidate
            ) and not candidate.verdict_without_waiting():
                return
            self._write(self._waiting.popleft())

    def close(self) -> None:
        try:
            while self._waiting:
                self._write(self._waiting.popleft())
        finally:
            self._encoder.close()

    def _write(self, scene: Scene) -> None:
        foreign = scene.view.phase is not Phase.RUNNING and not confident_place(scene.seen)
        candidate = None if foreign else scene.candidate
        if candidate is not self._shown[0]:
            picture = candidate.verdict_without_waiting() if candidate else None
            passed = picture if isinstance(picture, CleanPicture) else None
            self._shown = candidate, passed.pixels(fitted(passed.size)) if passed else None
        scene = scene.for_storing()
        time_s = self._written if self._stills else scene.seen.time_s
        self._encoder.write(self._painter.draw(scene, self._shown[1]).pixels, time_s)
        self._written += 1
