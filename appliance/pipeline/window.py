"""What the console may see of the live exam. It costs next to nothing until somebody looks."""

import json
import math
import socket
import time
from collections import deque
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from appliance import hotline
from appliance.exam.events import Press
from appliance.exam.observation import Presence
from appliance.exam.view import IDLE, Phase
from appliance.geometry import size_of
from appliance.overlay.scene import STALLED, Scene
from appliance.pipeline.controls import Controls
from appliance.pipeline.pace import Pace
from appliance.privacy.clean import CleanPicture
from appliance.privacy.gate import Candidate
from appliance.records.recorder import Recorder
from appliance.records.writer import RecordWriter
from appliance.signals.device import DeviceThread

_WATCHED_FOR_S = 3.0
_EVERY_S = 0.4
_STALE_S = 1.0
_CALLER_S = 0.5  # a slow caller must not pass for a hang here
_HEIGHT = 512


class Window:
    def __init__(
        self, writer: RecordWriter, recorder: Recorder, controls: Controls, record_only: bool
    ) -> None:
        self._writer, self._recorder, self._folder = writer, recorder, writer.folder
        self._controls, self._record_only, self._pace = controls, record_only, Pace()
        self._latest: tuple[Scene, float] | None = None
        self._waiting: deque[Candidate] = deque()
        self._passed: CleanPicture | None = None
        self._sent: tuple[object, bytes] = None, b""
        self._asked_s = self._held_s = -math.inf
        self.device = DeviceThread("console's line", str(self._folder), self._serve)

    def step(self, scene: Scene, pace: Pace) -> None:
        now_s, candidate = time.monotonic(), scene.candidate
        self._latest, self._pace = (scene, now_s), pace
        showing = scene.view.phase is Phase.RUNNING and not self._record_only
        if not (candidate and showing) or now_s - self._asked_s > _WATCHED_FOR_S:
            self._waiting, self._passed = deque(), None
            return
        while self._waiting and (verdict := self._waiting[0].prompt_verdict()):
            self._waiting.popleft()
            self._passed = verdict if isinstance(verdict, CleanPicture) else None
        if now_s - self._held_s >= _EVERY_S:
            self._waiting.append(candidate.smaller(_HEIGHT))
            self._held_s = now_s

    def close(self) -> None:
        self.device.close()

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
                device.works()
                with suppress(OSError, ValueError), server.accept()[0] as line:
                    line.settimeout(_CALLER_S)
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
        if held := request.get("hold"):
            self._controls.press(Press("hold", held["accession"], held["endoscopist"]))
        unsaved = self._recorder.has_unsaved_rows
        at_rest = view.phase in IDLE and scene.seen.presence is not Presence.INSIDE
        if stopping := "stop" in request and at_rest and not unsaved:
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
            "held": bool(held),
            "unsaved": unsaved,
        }
        if not self._record_only:
            status["inside_s"], status["findings"] = view.inside_s, view.finding_count
            status["summary"] = view.completeness.summary
            status["missing"] = [site.title for site in view.completeness.having("not_seen")]
        return status

    def _picture(self) -> bytes:
        self._asked_s = time.monotonic()
        if not (passed := self._passed) or self._stalled:
            return b"{}\n"
        if self._sent[0] is not passed:  # however many are watching, it is developed once
            self._sent = passed, b"{}\n" + passed.jpeg()
        return self._sent[1]


def _line(answer: dict[str, Any]) -> bytes:
    return json.dumps(answer).encode() + b"\n"
