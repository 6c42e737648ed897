"""What the console may see of the live exam. It costs next to nothing until somebody looks."""

import json
import math
import socket
import time
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import cv2

from appliance import hotline
from appliance.capture.layout import Layout
from appliance.capture.stillness import Escrow
from appliance.exam.events import Press
from appliance.exam.view import IDLE, Phase
from appliance.geometry import Array, Image, size_of
from appliance.overlay.scene import STALLED, Scene
from appliance.pipeline.controls import Controls
from appliance.pipeline.pace import Pace
from appliance.records.recorder import Recorder
from appliance.records.writer import RecordWriter
from appliance.signals.device import DeviceThread

_WATCHED_FOR_S = 3.0
_EVERY_S = 0.4
_PATIENCE_S = 1.0
_STALE_S = 1.0
_HEIGHT = 512

_Held = tuple[Layout, Image]


class Window:
    def __init__(
        self, writer: RecordWriter, recorder: Recorder, controls: Controls, record_only: bool
    ) -> None:
        self._writer, self._recorder, self._folder = writer, recorder, writer.folder
        self._controls, self._record_only, self._pace = controls, record_only, Pace()
        self._latest: tuple[Scene, float] | None = None
        self._escrow: Escrow[_Held] = Escrow(_PATIENCE_S)
        self._passed: tuple[_Held, Array, int] | None = None
        self._sent: tuple[object, bytes] = None, b""
        self._asked_s = self._held_s = -math.inf
        self._device = DeviceThread("console's line", str(self._folder), self._serve)

    def step(self, scene: Scene, pace: Pace) -> None:
        now_s, watch, picture = time.monotonic(), scene.watch, scene.picture
        self._latest, self._pace = (scene, now_s), pace
        showing = scene.view.phase is Phase.RUNNING and watch.inside and not self._record_only
        if not showing or now_s - self._asked_s > _WATCHED_FOR_S:
            self._escrow, self._passed = Escrow(_PATIENCE_S), None
            return
        for held, overlay in self._escrow.release(watch):
            self._passed = None if overlay is None else (held, overlay, watch.stretch)
        if self._passed and self._passed[2] != watch.stretch:
            self._passed = None
        if picture and not picture.repeat and now_s - self._held_s >= _EVERY_S:
            self._escrow.hold((picture.layout, picture.unmasked(_HEIGHT)), watch)
            self._held_s = now_s

    def close(self) -> None:
        self._device.close()

    @property
    def _stalled(self) -> bool:
        return self._latest is None or time.monotonic() - self._latest[1] > _STALE_S

    def _serve(self, device: DeviceThread) -> None:
        path = self._folder / hotline.SOCKET
        path.unlink(missing_ok=True)  # we hold the record's lock, so it is a dead process's
        with socket.socket(socket.AF_UNIX) as server, hotline.address_in(self._folder) as address:
            server.bind(address)
            path.chmod(0o600)
            server.listen()
            server.settimeout(0.1)
            while not device.stopping.is_set():
                with suppress(OSError, ValueError), server.accept()[0] as line:
                    line.settimeout(hotline.TIMEOUT_S)
                    with line.makefile("rb") as file:
                        asked = json.loads(file.readline(4096))
                    line.sendall(
                        self._picture() if "picture" in asked else _line(self._answer(asked))
                    )
        path.unlink()

    def _answer(self, request: dict[str, Any]) -> dict[str, Any]:
        if "notice" in request:
            self._controls.tell(request["notice"], request["seconds"])
        if self._latest is None or self._stalled:
            return {"phase": "stalled", "faults": [STALLED], "stopping": False}
        scene, view = self._latest[0], self._latest[0].view
        # A different case would end the exam, which is not for somebody in another room to do.
        if held := "hold" in request and view.phase is not Phase.RUNNING:
            self._controls.press(Press("case", request["hold"]["accession"]))
            self._controls.press(Press("endoscopist", request["hold"]["endoscopist"]))
        at_rest = view.phase in IDLE and not (scene.watch.inside or self._recorder.is_stuck)
        if stopping := "stop" in request and at_rest:
            self._controls.stopping.set()
        made = self._writer.provenance
        status: dict[str, Any] = {
            "phase": view.phase.value,
            "faults": scene.health.faults,
            "health": asdict(scene.health),
            "origin": made.origin,
            "backend": made.backend,
            "precision": made.precision,
            "captured_hz": self._pace.captured_hz,
            "analysed_hz": self._pace.analysed_hz,
            "size": size_of(scene.picture.frame.screen) if scene.picture else None,
            "stopping": stopping,
            "notice": scene.notice,
            "accession": view.accession,
            "held": held,
        }
        if not self._record_only:
            status["inside_s"], status["findings"] = view.inside_s, view.finding_count
            status["summary"] = view.completeness.summary
            status["missing"] = [site.title for site in view.completeness.having("not_seen")]
        return status

    def _picture(self) -> bytes:
        """Masked, but not yet searched for lettering: the console does that slow part."""
        self._asked_s = time.monotonic()
        if not (passed := self._passed) or self._stalled:
            return b"{}\n"
        if self._sent[0] is not passed:  # however many are watching, it is cut once
            (whole, pixels), overlay, _ = passed
            layout = whole.without_rim
            size = round(_HEIGHT * layout.size[0] / layout.size[1]), _HEIGHT
            line = _line({"size": size, "overlay": overlay.tolist()})
            self._sent = passed, line + layout.mask(cv2.resize(pixels, size)).tobytes()
        return self._sent[1]


def _line(answer: dict[str, Any]) -> bytes:
    return json.dumps(answer).encode() + b"\n"
