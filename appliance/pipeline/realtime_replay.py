"""Plays a recording as a capture card would deliver it: each frame at its time, ready or not."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from appliance.capture.frame import Frame
from appliance.system import priority
from appliance.system.slot import Slot, SlotClosedError
from appliance.system.workers import Worker

_TICK_S = 0.1


def paced(
    frames: Iterator[Frame | None], warm: threading.Event, stopping: threading.Event
) -> Iterator[Frame | None]:
    """The clock starts once the first frame has gone right through, and `warm` says so."""
    ahead: Slot[Frame] = Slot(queue_size=1)

    def read(_: Worker) -> None:
        try:
            for frame in frames:
                if frame:
                    ahead.put(frame)
                elif stopping.is_set():
                    return
        finally:
            ahead.close()

    reader = Worker("reading", read, heavy=True, niceness=priority.READ_AHEAD).start()
    started_s = None
    try:
        with suppress(SlotClosedError):
            while True:
                if not (frame := ahead.take(_TICK_S)):
                    yield None
                    continue
                if started_s is not None:
                    stopping.wait(started_s + frame.time_s - time.perf_counter())
                yield replace(frame, received_s=time.perf_counter())
                if started_s is None:
                    warm.wait(1.0)
                    started_s = time.perf_counter() - frame.time_s
    finally:
        ahead.close()
        reader.beat()
        reader.join(1.0)
    if reader.error and not isinstance(reader.error, SlotClosedError):
        raise reader.error
