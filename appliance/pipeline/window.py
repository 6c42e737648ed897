"""What the console may see of the live exam. It costs next to nothing until somebody looks."""

import base64
import json
import math
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from appliance import hotline
from appliance.capture.screen import Picture
from appliance.capture.stillness import Escrow
from appliance.exam.events import Press
from appliance.exam.view import Phase
from appliance.geometry import Array
from appliance.overlay.scene import Scene
from appliance.pipeline.controls import Controls
from appliance.signals.device import DeviceThread

_WATCHED_FOR_S = 3.0
_EVERY_S = 0.4
_PATIENCE_S = 1.0
_STALE_S = 1.0
_HEIGHT = 512


class Window:
    def __init__(self, folder: Path, controls: Controls, origin: str, record_only: bool) -> None:
        self._origin = origin
        self._folder, self._controls, self._record_only = folder, controls, record_only
        self._latest: tuple[Scene, float] | None = None
        self._escrow: Escrow[Picture] = Escrow(_PATIENCE_S)
        self._passed: tuple[Picture, Array, int] | None = None
        self._asked_s = self._held_s = -math.inf
        self._device = DeviceThread("console's line", str(folder), self._serve)

    def step(self, scene: Scene) -> None:
        now_s, watch, picture = time.monotonic(), scene.watch, scene.picture
        self._latest = scene, now_s
        showing = scene.view.phase is Phase.RUNNING and watch.inside and not self._record_only
        if not showing or now_s - self._asked_s > _WATCHED_FOR_S:
            self._escrow, self._passed = Escrow(_PATIENCE_S), None
            return
        for held, overlay in self._escrow.release(watch):
            self._passed = None if overlay is None else (held, overlay, watch.stretch)
        if self._passed and self._passed[2] != watch.stretch:
            self._passed = None
        if picture and not picture.repeat and now_s - self._held_s >= _EVERY_S:
            self._escrow.hold(picture, watch)
            self._held_s = now_s

    def close(self) -> None:
        self._device.close()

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
                    with line.makefile("rb") as request:
                        answer = self._answer(json.loads(request.readline(4096)))
                    line.sendall(json.dumps(answer).encode())
        path.unlink()

    def _answer(self, request: dict[str, Any]) -> dict[str, Any]:
        if "notice" in request:
            self._controls.tell(request["notice"], request["seconds"])
        if self._latest is None or time.monotonic() - self._latest[1] > _STALE_S:
            return {"phase": "stalled", "faults": ["Analysis has stopped"]}
        scene, view = self._latest[0], self._latest[0].view
        # A different case would end the exam, which is not for somebody in another room to do.
        if held := "hold" in request and view.phase is not Phase.RUNNING:
            self._controls.press(Press("case", request["hold"]["accession"]))
            self._controls.press(Press("endoscopist", request["hold"]["endoscopist"]))
        status: dict[str, Any] = {
            "phase": view.phase.value,
            "faults": scene.health.faults,
            "origin": self._origin,
            "notice": scene.notice,
            "accession": view.accession,
            "held": held,
        }
        if not self._record_only:
            status["inside_s"], status["findings"] = view.inside_s, view.finding_count
            status["summary"] = view.completeness.summary
            status["missing"] = [site.title for site in view.completeness.having("not_seen")]
        return status | (self._picture() if request.get("picture") else {})

    def _picture(self) -> dict[str, Any]:
        """Masked, but not yet searched for lettering: the console does that slow part."""
        self._asked_s = time.monotonic()
        if not (passed := self._passed):
            return {}
        picture, overlay, _ = passed
        layout = picture.layout.without_rim
        size = round(_HEIGHT * layout.size[0] / layout.size[1]), _HEIGHT
        pixels = base64.b64encode(layout.cut(picture.frame.screen, size).tobytes()).decode()
        return {"picture": {"size": size, "pixels": pixels, "overlay": overlay.tolist()}}
