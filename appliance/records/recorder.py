"""The thread that does the record's slow work, so that video never waits for the disk."""

import queue
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial

from appliance.errors import UserError
from appliance.exam.events import Attachment, Event
from appliance.exam.photos import Shot
from appliance.records.writer import RecordWriter
from appliance.settings import StorageSettings

_RETRY_S = _DISK_CHECK_S = 0.5
_LONGEST_PHOTO_QUEUE = 16


class Recorder:
    """Events are never dropped: a write that fails is tried again, and the rest wait in order."""

    def __init__(self, writer: RecordWriter, limits: StorageSettings) -> None:
        self._writer, self._limits = writer, limits
        self._measure_disk()
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="record")
        self._crash: BaseException | None = None
        self._row_fault: str | None = None
        self._photo_fault: str | None = None
        self._thread.start()

    @property
    def fault(self) -> str | None:
        if self._row_fault or self._photo_fault or self._free_gb >= self._limits.clips_gb:
            return self._row_fault or self._photo_fault
        lost = "clips" if self._free_gb >= self._limits.photos_gb else "photos or clips"
        return f"The disk is nearly full: no {lost} are being saved"

    @property
    def warning(self) -> str | None:
        low = self._free_gb < self._limits.warn_gb
        return f"The disk is filling: {self._free_gb:.1f} GB is free" if low else None

    @property
    def has_room(self) -> bool:
        """Photos are large, so none is asked for while the disk is behind."""
        return self._jobs.qsize() < _LONGEST_PHOTO_QUEUE

    def add(self, events: Sequence[Event]) -> None:
        if self._crash:
            raise self._crash
        if events:
            now = datetime.now().astimezone(), time.monotonic()
            self._jobs.put(partial(self._store_events, events, *now))

    def add_photo(self, shot: Shot, develop: Callable[[], bytes]) -> None:
        self._add_file(self._limits.photos_gb, lambda: self._writer.add_photo(shot, develop()))

    def add_attachment(self, attachment: Attachment, develop: Callable[[], bytes]) -> None:
        self._add_file(
            self._limits.clips_gb, lambda: self._writer.add_attachment(attachment, develop())
        )

    def close(self) -> None:
        self._closing.set()
        self._jobs.put(None)
        self._thread.join()
        if self._crash:
            raise self._crash
        if fault := self._row_fault or self._photo_fault:
            raise UserError(f"cannot write to {self._writer.folder}. {fault}; check the disk")

    def _add_file(self, needed_gb: float, store: Callable[[], None]) -> None:
        if self._free_gb >= needed_gb:
            self._jobs.put(partial(self._store_file, store))

    def _measure_disk(self) -> None:
        self._free_gb = shutil.disk_usage(self._writer.folder).free / 1e9

    def _work(self) -> None:
        try:
            while not self._row_fault:
                with suppress(queue.Empty):
                    if not (job := self._jobs.get(timeout=_DISK_CHECK_S)):
                        return
                    job()
                with suppress(OSError):  # a disk that has gone shows when a row fails
                    self._measure_disk()
        except BaseException as error:
            self._crash = error

    def _store_events(self, events: Sequence[Event], wall_time: datetime, steady_s: float) -> None:
        last_try = False
        while not last_try:
            last_try = self._closing.is_set()
            try:
                self._writer.add(events, wall_time, steady_s)
            except sqlite3.OperationalError as error:
                self._row_fault = f"The record is not being saved: {error}"
                self._closing.wait(_RETRY_S)
            else:
                self._row_fault = None
                return

    def _store_file(self, store: Callable[[], None]) -> None:
        """Tried once: a full disk may still have room for the rows that wait behind it."""
        try:
            store()
        except (sqlite3.OperationalError, OSError, UserError) as error:
            self._photo_fault = f"Photos are not being saved: {getattr(error, 'strerror', error)}"
        else:
            self._photo_fault = None
