"""Answers other processes' requests from the latest scene. It is nearly free until one asks."""

import math
import time
from collections import deque
from collections.abc import Callable

from appliance.control.inputs import Controls
from appliance.control.messages import STALLED_PHASE, Counts, Request, Status
from appliance.control.server import start_server
from appliance.exam.events import Press
from appliance.exam.health import STALLED
from appliance.exam.observation import Presence
from appliance.exam.view import IDLE, Phase
from appliance.geometry import size_of
from appliance.language.phrase import Phrase
from appliance.overlay.scene import Scene
from appliance.privacy.clean import CleanPicture
from appliance.privacy.gate import Candidate
from appliance.records.recorder import Recorder
from appliance.records.writer import RecordWriter

_WATCHED_FOR_S = 3.0
_EVERY_S = 0.4
_STALE_S = 1.0
_HEIGHT = 512
_BEFORE_AN_EXAM = Phase.READY, Phase.STANDING_BY


class LiveStatus:
    def __init__(
        self, writer: RecordWriter, recorder: Recorder, controls: Controls, record_only: bool
    ) -> None:
        self._writer, self._recorder = writer, recorder
        self._controls, self._record_only = controls, record_only
        self._captured_hz = self._analysed_hz = 0.0
        self._latest: tuple[Scene, float] | None = None
        self._waiting: deque[Candidate] = deque()
        self._passed: CleanPicture | None = None
        self._sent: tuple[object, bytes] = None, b""
        self._asked_s = self._held_s = -math.inf
        self.counts: Callable[[], Counts | None] = lambda: None
        self.device = start_server(writer.folder, self._answer, self._picture)

    def step(self, scene: Scene, captured_hz: float, analysed_hz: float) -> None:
        now_s, candidate = time.monotonic(), scene.candidate
        self._latest = scene, now_s
        self._captured_hz, self._analysed_hz = captured_hz, analysed_hz
        showing = scene.view.phase is Phase.RUNNING and not self._record_only
        if not (candidate and showing) or now_s - self._asked_s > _WATCHED_FOR_S:
            self._waiting, self._passed = deque(), None
            return
        while self._waiting and (verdict := self._waiting[0].verdict_without_waiting()):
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

    def _answer(self, request: Request) -> Status:
        if request.notice is not None:
            self._controls.tell(Phrase(request.notice), request.seconds)
        if self._latest is None or self._stalled:
            return Status(phase=STALLED_PHASE, faults=[STALLED], stopping=False)
        scene, view = self._latest[0], self._latest[0].view
        if held := request.hold:
            self._controls.press(Press("hold", held.accession, held.endoscopist))
        if pressed := request.press:  # a button that names its value is no slip
            self._controls.press(
                Press(pressed.action, pressed.value, may_be_a_slip=not pressed.value)
            )
        unsaved = self._recorder.has_unsaved_rows
        at_rest = view.phase in IDLE and scene.seen.presence is not Presence.INSIDE
        if stopping := bool(request.stop) and at_rest and not unsaved:
            self._controls.stopping.set()
        made, guided = self._writer.provenance, not self._record_only
        sites = view.completeness
        missing = [str(name) for own in sites.to_see.values() for name in own]
        return Status(
            phase=view.phase.value,
            faults=scene.health.faults,
            health=scene.health,
            origin=made.origin,
            backend=made.backend,
            precision=made.precision,
            captured_hz=self._captured_hz,
            analysed_hz=self._analysed_hz,
            counts=self.counts(),
            size=size_of(scene.picture.frame.screen) if scene.picture else None,
            notice=scene.notice,
            accession=view.next_accession if view.phase in IDLE else view.accession,
            next_accession=view.next_accession,
            shown_accession=None if view.phase in _BEFORE_AN_EXAM else view.accession,
            unsaved=unsaved,
            stopping=stopping,
            held=bool(held),
            pressed=bool(pressed),
            reply=view.reply.words if view.reply else None,
            count=f"{sites.seen} of {len(sites.sites)}" if guided else None,
            inside_s=view.inside_s if guided else None,
            findings=view.finding_count if guided else None,
            summary=sites.summary if guided else None,
            missing=missing if guided else None,
        )

    def _picture(self) -> bytes:
        self._asked_s = time.monotonic()
        if not (passed := self._passed) or self._stalled:
            return b""
        if self._sent[0] is not passed:  # however many are watching, it is encoded once
            self._sent = passed, passed.jpeg()
        return self._sent[1]
