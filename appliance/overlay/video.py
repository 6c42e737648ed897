"""The overlay as an MP4. It is stored, so its pictures pass the same checks as photos."""

from dataclasses import replace
from pathlib import Path

from appliance.capture.redaction import Redactor
from appliance.capture.stillness import Escrow, Watch
from appliance.exam.landmarks import sure_place
from appliance.exam.view import Phase
from appliance.geometry import Image
from appliance.overlay.canvas import SIZE
from appliance.overlay.encoder import Encoder
from appliance.overlay.painter import Painter, Setup
from appliance.overlay.scene import Scene, Verdict
from appliance.overlay.stage import fitted

_PATIENCE_S = 1.0  # bounds the frames held in memory


class AnnotatedVideo:
    def __init__(self, path: Path, setup: Setup, rate_hz: float | None, redactor: Redactor) -> None:
        simulated = setup.origin == "simulated"
        self._encoder = Encoder(path, SIZE, rate_hz or 1, simulated, preset="superfast", crf="24")
        self._painter, self._redactor, self._stills = Painter(setup), redactor, rate_hz is None
        self._escrow: Escrow[Scene] = Escrow(_PATIENCE_S)
        self._watch = Watch()
        self._passed: Image | None = None
        self._written = 0

    def add(self, scene: Scene) -> None:
        self._watch = scene.watch
        self._escrow.hold(scene, scene.watch)
        self._write_released(final=False)

    def close(self) -> None:
        try:
            self._write_released(final=True)
        finally:
            self._encoder.close()

    def _write_released(self, final: bool) -> None:
        for scene, overlay in self._escrow.release(self._watch, final):
            picture = scene.picture
            foreign = scene.view.phase is not Phase.RUNNING and not sure_place(scene.seen)
            if picture is None or overlay is None or foreign:
                self._passed = None
            elif not picture.repeat:  # what is typed over a frozen picture is never looked at
                cut = picture.layout.without_rim.cut(picture.frame.screen, fitted(picture.layout))
                self._passed = self._redactor.redact(cut, overlay)
            # A heat map's picture has not been checked for text.
            verdicts = tuple(Verdict(verdict.said, None) for verdict in scene.verdicts)
            scene = replace(scene, verdicts=verdicts, view=replace(scene.view, accession=""))
            time_s = self._written if self._stills else scene.seen.time_s
            self._encoder.write(self._painter.draw(scene, self._passed).pixels, time_s)
            self._written += 1
