"""Notes in the exam when each part's fault begins and clears."""

import threading
from dataclasses import asdict, replace

from appliance.exam.events import Faulted
from appliance.exam.health import STALLED, Health
from appliance.records.recorder import Recorder


class FaultLog:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._lock = recorder, threading.RLock()
        self._logged = Health()
        self._time_s: float | None = None

    def note(self, health: Health, time_s: float) -> None:
        with self._lock:
            before, self._logged, self._time_s = self._logged, health, time_s
            if health != before:
                changes = [i for i in asdict(health).items() if i[1] != getattr(before, i[0])]
                self._recorder.add([Faulted(time_s, part, fault) for part, fault in changes])

    def note_stall(self) -> None:
        """From the drawing thread, since a backend that hangs may never let go of the other."""
        with self._lock:
            if self._time_s is not None:
                self.note(replace(self._logged, analysis=STALLED), self._time_s)

    def end_exam(self) -> None:
        with self._lock:
            self._logged, self._time_s = Health(), None
