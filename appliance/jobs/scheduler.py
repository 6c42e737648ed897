"""Repeats each background job, and keeps what went wrong with it for the console."""

import math
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from appliance.control.client import show_notice
from appliance.errors import UserError
from appliance.records.operations_db import open_operations_db, read_marks
from appliance.system.workers import Worker

_WATCH_EVERY_S = 0.25
_RETRY_S = 600
TROUBLE = "trouble with "


@dataclass(frozen=True)
class Job:
    name: str
    work: Callable[[], object]
    every_s: float
    longest_s: float
    """After this it counts as hung."""
    enabled: bool = True
    notice: str | None = None
    """What the idle monitor says while the job fails."""


class Scheduler:
    def __init__(self, folder: Path, jobs: Sequence[Job]) -> None:
        self._folder, self._jobs = folder, jobs
        self._workers: dict[Job, Worker] = {}
        self._troubles: dict[Job, str | None] = {}
        self._watcher = Worker("watch on the jobs", self._watch)

    def start(self) -> "Scheduler":
        """A thread each, so that a silent PACS does not hold up a USB export."""
        for job in self._jobs:
            note_trouble(self._folder, job.name, None)
            if job.enabled:
                repeat = partial(self._repeat, job)
                self._workers[job] = Worker(f"job {job.name!r}", repeat, hung_s=job.longest_s)
        for worker in (*self._workers.values(), self._watcher):
            worker.start()
        return self

    def close(self) -> None:
        for worker in (self._watcher, *self._workers.values()):
            worker.close()

    def _repeat(self, job: Job, worker: Worker) -> None:
        while True:
            try:
                job.work()
                trouble = None
            except (UserError, OSError) as error:
                trouble = f"{job.name}: {error}"
            except Exception as error:  # one bad exam must not end the job for good
                traceback.print_tb(error.__traceback__)
                trouble = f"{job.name}: failed with {type(error).__name__}"
            self._troubles[job] = trouble
            if not worker.rest(min(job.every_s, _RETRY_S if trouble else math.inf)):
                return

    def _watch(self, watcher: Worker) -> None:
        noted: dict[Job, str | None] = {}
        shown_s = -math.inf
        while watcher.rest(_WATCH_EVERY_S):
            for job, worker in self._workers.items():
                if (trouble := worker.fault or self._troubles.get(job)) != noted.get(job):
                    note_trouble(self._folder, job.name, trouble)
                    noted[job] = trouble
                if trouble and job.notice and time.monotonic() - shown_s >= _RETRY_S:
                    show_notice(self._folder, job.notice, _RETRY_S)
                    shown_s = time.monotonic()


def note_trouble(folder: Path, name: str, trouble: str | None) -> None:
    with suppress(UserError), open_operations_db(folder) as operations:
        operations.execute("replace into marks values (?, ?)", [TROUBLE + name, trouble])


def noted_troubles(folder: Path) -> list[str]:
    marks = read_marks(folder).items()
    return [trouble for name, trouble in marks if trouble and name.startswith(TROUBLE)]
