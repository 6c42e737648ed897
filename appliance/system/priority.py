"""CPU priorities, so that the frame loop goes first. On Linux each thread has its own."""

import os
import threading
from contextlib import suppress
from pathlib import Path

# Niceness, from the work that most needs the CPU to the work that least does.
READ_AHEAD = 8
"""A replay's decoder works ahead, so it gives way to the frame in hand."""
RECORD = 12
"""Encoding a clip must cost no frame, yet rows must not starve."""
LOWEST = 19


def at_lowest(*command: str | Path) -> list[str | Path]:
    """A command line that is low from its first import."""
    return ["nice", f"-n{LOWEST}", *command]


def lower_thread(niceness: int = LOWEST) -> None:
    thread = threading.get_native_id()
    # Only root may raise a priority, so one that is lower already is left.
    os.setpriority(os.PRIO_PROCESS, thread, max(niceness, os.getpriority(os.PRIO_PROCESS, thread)))


def lower_process() -> None:
    """It then runs only on a core that would be idle."""
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # it may have ended since
            os.setpriority(os.PRIO_PROCESS, int(task.name), LOWEST)
            os.sched_setscheduler(int(task.name), os.SCHED_IDLE, os.sched_param(0))
