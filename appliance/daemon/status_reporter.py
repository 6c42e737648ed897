"""Tells systemd how the frame loop stands, from a thread of its own so that video never waits.

It reads only the phase and the faults, so nothing of a patient can reach the journal.
"""

import time
from contextlib import suppress
from dataclasses import asdict

from appliance.daemon.systemd_link import log, notify
from appliance.exam.health import Health
from appliance.exam.view import Phase
from appliance.language.phrase import Phrase
from appliance.overlay.scene import Scene
from appliance.pipeline.loop import Loop
from appliance.system.workers import Worker

_TICK_S = 0.1
_FEED_EVERY_S = 0.5
_GRACE_US = 30_000_000
_LONGEST_START_S = 1800.0  # a first TensorRT plan takes minutes


class StatusReporter:
    def __init__(self) -> None:
        self.loop: Loop | None = None
        self._phase: Phase | None = None
        self._health = Health()
        notify(status="Starting")
        self.worker = Worker(Phrase("line to systemd"), self._work).start()

    def close(self) -> None:
        self.worker.close()
        with suppress(OSError):
            notify(stopping=1, status="Stopping")

    def _work(self, worker: Worker) -> None:
        started_s = fed_s = time.monotonic()
        while worker.rest(_TICK_S):
            now_s, loop = time.monotonic(), self.loop
            with suppress(OSError):  # systemd may be reloading
                if loop and (scene := loop.scene):
                    self._report(scene)
                if now_s - fed_s < _FEED_EVERY_S:
                    continue
                if self._phase is None and now_s - started_s < _LONGEST_START_S:
                    notify(extend_timeout_usec=_GRACE_US)
                    fed_s = now_s
                elif loop and loop.has_progressed():
                    notify(watchdog=1)
                    fed_s = now_s

    def _report(self, scene: Scene) -> None:
        phase, health = scene.view.phase, scene.health
        if (phase, health) == (self._phase, self._health):
            return
        words = phase.value.replace("_", " ").capitalize()
        status = "; ".join([words, *health.faults])
        notify(status=status, **{"ready": 1} if self._phase is None else {})
        if phase is not self._phase:
            log.info(words, extra={"EVENT": "phase", "PHASE": phase.value})
        for part, fault in asdict(health).items():
            if fault and fault != getattr(self._health, part):
                log.warning("Fault: %s", fault, extra={"EVENT": "fault", "PART": part})
            elif not fault and getattr(self._health, part):
                log.info("The %s fault has cleared", part, extra={"EVENT": "cleared", "PART": part})
        self._phase, self._health = phase, health
