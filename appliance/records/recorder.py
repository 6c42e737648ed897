"""The thread that does the record's slow work, so that video never waits for the disk."""

import math
import queue
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache, partial

from appliance.errors import UserError
from appliance.exam.events import Attachment, Event
from appliance.exam.photos import Shot
from appliance.files import write_synced
from appliance.priority import lower_thread
from appliance.records.writer import RecordWriter
from appliance.settings import StorageSettings

_RETRY_S = _CHECK_S = 0.4
_SILENT_S = 5.0
_DAMAGE_SHOWN_S = 20.0
_LONGEST_PHOTO_QUEUE = 16
_PHOTO_BYTES = 400_000


class Recorder:
    """Events are never dropped: a write that fails is tried again, and the rest wait in order."""

    def __init__(self, writer: RecordWriter, limits: StorageSettings, niceness: int = 0) -> None:
        self._writer, self._limits, self._niceness = writer, limits, niceness
        self._free_gb = math.inf
        self._measure_disk()
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="record")
        self._crash: BaseException | None = None
        self._row_fault: str | None = None
        self._photo_fault: str | None = None
        self._writing_since_s = math.inf
        self._damaged: str | None = None
        self._damaged_s = -math.inf
        self._thread.start()

    @property
    def fault(self) -> str | None:
        now_s = time.monotonic()
        if fault := self._row_fault or self._photo_fault:
            return fault
        if now_s - self._writing_since_s > _SILENT_S:
            return "The record is not being saved: the disk does not answer"
        if now_s - self._damaged_s < _DAMAGE_SHOWN_S:
            return "The record was damaged and is set aside. Recording goes on"
        if self._free_gb < self._limits.clips_gb:
            lost = "clips" if self._free_gb >= self._limits.photos_gb else "photos or clips"
            return f"The disk is nearly full: no {lost} are being saved"
        return None

    @property
    def warning(self) -> str | None:
        if self._writer.damaged:
            return "A damaged record was set aside. Ask for it to be restored"
        low = self._free_gb < self._limits.warn_gb
        return f"The disk is filling: {self._free_gb:.1f} GB is free" if low else None

    @property
    def has_room(self) -> bool:
        """Photos are large, so none is asked for while the disk is behind."""
        return self._jobs.qsize() < _LONGEST_PHOTO_QUEUE

    @property
    def is_stuck(self) -> bool:
        """Rows may be waiting in memory, and would be lost with the process."""
        return self._row_fault is not None

    def add(self, events: Sequence[Event]) -> None:
        if self._crash:
            raise self._crash
        if events:
            now = datetime.now().astimezone(), time.monotonic()
            self._jobs.put(partial(self._insist, partial(self._writer.add, events, *now)))

    def add_photo(self, shot: Shot, develop: Callable[[], bytes]) -> None:
        self._add_file(self._limits.photos_gb, develop, partial(self._writer.add_photo, shot))

    def add_attachment(self, attachment: Attachment, develop: Callable[[], bytes]) -> None:
        store = partial(self._writer.add_attachment, attachment)
        self._add_file(self._limits.clips_gb, develop, store)

    def close(self) -> None:
        self._closing.set()
        self._jobs.put(None)
        self._thread.join()
        if self._crash:
            raise self._crash
        if fault := self._row_fault or self._photo_fault:
            raise UserError(f"cannot write to {self._writer.folder}. {fault}; check the disk")

    def _add_file(
        self, needed_gb: float, develop: Callable[[], bytes], store: Callable[[bytes], None]
    ) -> None:
        if self._free_gb >= needed_gb:
            self._jobs.put(partial(self._store_file, develop, store))

    def _work(self) -> None:
        checked_s = -math.inf
        try:
            lower_thread(self._niceness)
            while not self._row_fault:
                if time.monotonic() - checked_s >= _CHECK_S:
                    self._check()
                    checked_s = time.monotonic()
                    continue
                with suppress(queue.Empty):
                    if not (job := self._jobs.get(timeout=_CHECK_S / 4)):
                        return
                    job()
        except BaseException as error:
            self._crash = error

    def _check(self) -> None:
        """A fault shows, and clears, even while there is nothing to write."""
        self._insist(self._writer.check)
        self._measure_disk()
        if self._writer.damaged not in (None, self._damaged):
            self._damaged_s = time.monotonic()
        self._damaged = self._writer.damaged
        if self._photo_fault:
            with suppress(OSError):
                (trial := self._writer.folder / "photos" / "trial").parent.mkdir(exist_ok=True)
                write_synced(trial, bytes(_PHOTO_BYTES))
                trial.unlink()
                self._photo_fault = None

    def _measure_disk(self) -> None:
        with suppress(OSError):  # a disk that has gone shows when it is checked
            self._free_gb = shutil.disk_usage(self._writer.folder).free / 1e9

    def _insist(self, write: Callable[[], None]) -> None:
        """Until it works, or has failed twice since we began to close."""
        failure: Exception | None = None
        last_tries = 2
        while last_tries:
            last_tries -= self._closing.is_set()
            self._writing_since_s = time.monotonic()
            try:
                if failure:
                    self._writer.reopen(failure)
                write()
            except sqlite3.IntegrityError:
                raise  # no second try would mend it
            except (sqlite3.Error, OSError, UserError) as error:
                failure, self._row_fault = error, f"The record is not being saved: {_cause(error)}"
                self._closing.wait(_RETRY_S)
            else:
                self._row_fault = None
                return
            finally:
                self._writing_since_s = math.inf

    def _store_file(self, develop: Callable[[], bytes], store: Callable[[bytes], None]) -> None:
        """A file that is refused is let go: a full disk may still have room for the rows."""
        developed = cache(develop)

        def write() -> None:
            try:
                store(developed())
            except (OSError, UserError) as error:
                self._photo_fault = f"Photos are not being saved: {_cause(error)}"

        self._insist(write)


def _cause(error: BaseException) -> str:
    """The first cause is the shortest, and has no path in it."""
    if error.__cause__:
        return _cause(error.__cause__)
    return error.strerror or "" if isinstance(error, OSError) else str(error)
