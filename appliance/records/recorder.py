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
from appliance.exam.photo_choice import Shot, StripShot
from appliance.files import write_synced
from appliance.language.phrase import Phrase
from appliance.privacy.clean import CleanFile, CleanPicture
from appliance.privacy.withheld import Withheld
from appliance.records.writer import RecordWriter
from appliance.settings.model import StorageSettings
from appliance.system.workers import Worker

_RETRY_S = _CHECK_S = 0.4
_LONGEST_SILENCE_S = 20.0  # systemd waits 30 for a stop
_DAMAGE_SHOWN_S = 20.0
_LONGEST_PHOTO_QUEUE = 16
_PHOTO_BYTES = 400_000
_STRIP_PICTURE_BYTES = 45_000  # so that seven minutes stay within 10 MB


class Recorder:
    """Events are never dropped: a write that fails is tried again, and the rest wait in order."""

    def __init__(self, writer: RecordWriter, limits: StorageSettings, niceness: int = 0) -> None:
        self._writer, self._limits, self._niceness = writer, limits, niceness
        self._free_gb = math.inf
        self._measure_disk()
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._given, self._done, self._counting = 0, 0, threading.Lock()
        self._row_fault: str | None = None
        self._photo_fault: str | None = None
        self._damaged: str | None = None
        self._damaged_s = -math.inf
        self._worker = Worker(Phrase("record's disk"), self._work, heavy=True, niceness=niceness)
        self._worker.start()

    @property
    def fault(self) -> str | None:
        now_s = time.monotonic()
        if fault := self._worker.fault or self._row_fault or self._photo_fault:
            return fault
        if now_s - self._damaged_s < _DAMAGE_SHOWN_S:
            return Phrase("The record was damaged and is set aside. Recording goes on")
        if self._free_gb < self._limits.photos_gb:
            return Phrase("The disk is nearly full: no photos or clips are being saved")
        if self._free_gb < self._limits.clips_gb:
            return Phrase("The disk is nearly full: no clips are being saved")
        return None

    @property
    def warning(self) -> str | None:
        if self._writer.damaged:
            return Phrase("A damaged record was set aside. Ask for it to be restored")
        if self._free_gb < self._limits.warn_gb:
            return Phrase("The disk is filling: {size} GB is free", size=round(self._free_gb, 1))
        return None

    @property
    def has_room(self) -> bool:
        """Photos are large, so none is asked for while the disk is behind."""
        return self._jobs.qsize() < _LONGEST_PHOTO_QUEUE

    @property
    def has_unsaved_rows(self) -> bool:
        """They would be lost with the process."""
        return self._done < self._given

    def add(self, events: Sequence[Event]) -> None:
        if self._worker.error:
            raise self._worker.error
        if events:
            now = datetime.now().astimezone(), time.monotonic()
            self._queue(partial(self._writer.add, events, *now))

    @property
    def takes_photos(self) -> bool:
        return self._free_gb >= self._limits.photos_gb and not self._photo_fault

    def add_photo(
        self,
        shot: Shot,
        picture: CleanPicture,
        stored: Callable[[Shot, CleanFile], None] = lambda shot, jpeg: None,
    ) -> None:
        def store(jpeg: CleanFile) -> None:
            self._writer.add_photo(shot, jpeg)
            stored(shot, jpeg)

        lost = partial(self._writer.add_withheld, shot, Withheld.DISK)
        own = shot.occasion != "automatic"
        self._add_file(self._limits.photos_gb, picture.jpeg, store, lost if own else None)

    def add_withheld(self, shot: Shot, reason: Withheld) -> None:
        self._queue(partial(self._writer.add_withheld, shot, reason))

    def add_attachment(self, attachment: Attachment, encode: Callable[[], CleanFile]) -> None:
        store = partial(self._writer.add_attachment, attachment)
        self._add_file(self._limits.clips_gb, encode, store)

    def add_to_strip(self, shot: StripShot, picture: CleanPicture) -> None:
        encode = partial(picture.small_jpeg, _STRIP_PICTURE_BYTES)
        self._add_file(self._limits.clips_gb, encode, partial(self._writer.add_to_strip, shot))

    def close(self) -> None:
        """Waits for all that is in memory, or says that it is lost. The writer is closed too."""
        self._worker.stopping.set()
        self._jobs.put(None)
        if ended := self._worker.join(_LONGEST_SILENCE_S):  # or it still has the database
            self._writer.close()
        if self._worker.error:
            raise self._worker.error
        if fault := (self._row_fault or self._photo_fault) if ended else self._worker.fault:
            lost = ". The last rows were not saved" * self.has_unsaved_rows
            raise UserError(f"cannot write to {self._writer.folder}. {fault}{lost}; check the disk")

    def _queue(self, write: Callable[[], None]) -> None:
        with self._counting:  # the drawing thread adds a row too, when analysis hangs
            self._given += 1
        self._jobs.put(write)

    def _add_file(
        self,
        needed_gb: float,
        encode: Callable[[], CleanFile],
        store: Callable[[CleanFile], None],
        note_loss: Callable[[], None] | None = None,
    ) -> None:
        """A file that is refused is let go: a full disk may still have room for the rows."""
        developed = cache(encode)

        def write() -> None:
            try:
                store(developed())
            except (OSError, UserError) as error:
                self._photo_fault = Phrase(
                    "Photos are not being saved: {cause}", cause=_cause(error)
                )
                if note_loss:
                    note_loss()

        if job := write if self._free_gb >= needed_gb else note_loss:
            self._queue(job)

    def _work(self, worker: Worker) -> None:
        checked_s = -math.inf
        while not self._row_fault:
            worker.beat()
            if time.monotonic() - checked_s >= _CHECK_S:
                self._check()
                checked_s = time.monotonic()
                continue
            with suppress(queue.Empty):
                with worker.waiting():
                    job = self._jobs.get(timeout=_CHECK_S / 4)
                if not job:
                    return
                self._retry(job)
                self._done += not self._row_fault

    def _check(self) -> None:
        """A fault shows, and clears, even while there is nothing to write."""
        self._retry(self._writer.check)
        self._measure_disk()
        if self._photo_fault:
            with suppress(OSError):
                (trial := self._writer.folder / "photos" / "trial").parent.mkdir(exist_ok=True)
                write_synced(trial, bytes(_PHOTO_BYTES))
                trial.unlink()
                self._photo_fault = None

    def _note_damage(self) -> None:
        if self._writer.damaged not in (None, self._damaged):
            self._damaged_s = time.monotonic()
        self._damaged = self._writer.damaged

    def _measure_disk(self) -> None:
        with suppress(OSError):  # a disk that has gone shows when it is checked
            self._free_gb = shutil.disk_usage(self._writer.folder).free / 1e9

    def _retry(self, write: Callable[[], None]) -> None:
        """Until it works, or has failed twice since we began to close."""
        failure: Exception | None = None
        last_tries = 2
        while last_tries:
            last_tries -= self._worker.stopping.is_set()
            try:
                if failure:
                    self._writer.reopen(failure)
                write()
            except sqlite3.IntegrityError:
                raise  # no second try would mend it
            except (sqlite3.Error, OSError, UserError) as error:
                failure, cause = error, _cause(error)
                self._row_fault = Phrase("The record is not being saved: {cause}", cause=cause)
                self._worker.rest(_RETRY_S)
            else:
                self._note_damage()  # first, or the record would look healthy in between
                self._row_fault = None
                return


def _cause(error: BaseException) -> str:
    """The first cause is the shortest, and has no path in it."""
    if error.__cause__:
        return _cause(error.__cause__)
    return error.strerror or "" if isinstance(error, OSError) else str(error)
