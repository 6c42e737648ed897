"""The thread that does the record's slow work, so that video never waits for the disk."""

import queue
import sqlite3
import threading
from collections.abc import Callable, Sequence
from datetime import datetime

from appliance.errors import UserError
from appliance.exam.events import Event
from appliance.exam.photos import Shot
from appliance.records.writer import RecordWriter

_RETRY_S = 0.5
_LONGEST_PHOTO_QUEUE = 16


class Recorder:
    """Events are never dropped: when a write fails it is tried again, and the rest wait in order."""

    def __init__(self, writer: RecordWriter) -> None:
        self._writer = writer
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="record")
        self._crash: BaseException | None = None
        self.fault: str | None = None
        self._thread.start()

    @property
    def has_room(self) -> bool:
        """Photos are large, so none is asked for while the disk is behind."""
        return self._jobs.qsize() < _LONGEST_PHOTO_QUEUE

    def add(self, events: Sequence[Event]) -> None:
        if self._crash:
            raise self._crash
        if events:
            now = datetime.now().astimezone()
            self._jobs.put(lambda: self._writer.add(events, now))

    def add_photo(self, shot: Shot, develop: Callable[[], bytes]) -> None:
        self._jobs.put(lambda: self._writer.add_photo(shot, develop()))

    def close(self) -> None:
        self._closing.set()
        self._jobs.put(None)
        self._thread.join()
        if self._crash:
            raise self._crash

    def _work(self) -> None:
        try:
            while job := self._jobs.get():
                self._persist(job)
        except BaseException as error:
            self._crash = error

    def _persist(self, job: Callable[[], None]) -> None:
        while True:
            last_try = self._closing.is_set()
            try:
                job()
            except (sqlite3.OperationalError, OSError) as error:
                cause = error.strerror if isinstance(error, OSError) else error
                self.fault = f"The record is not being saved: {cause}"
                if last_try:
                    raise UserError(
                        f"cannot write the record in {self._writer.folder}: {cause}; check the disk"
                    ) from error
                self._closing.wait(_RETRY_S)
            else:
                self.fault = None
                return
