"""Holds the record open for the one process that may record exams, and reopens it after faults."""

import fcntl
import os
import sqlite3
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from datetime import datetime
from operator import methodcaller
from pathlib import Path
from typing import BinaryIO

from appliance.errors import UserError
from appliance.exam import events
from appliance.exam.photo_choice import Shot, StripShot
from appliance.files import sha256
from appliance.privacy.clean import CleanFile
from appliance.privacy.withheld import Withheld
from appliance.records import damage
from appliance.records.clock import LARGEST_STEP_S
from appliance.records.event_rows import EventRows, Provenance
from appliance.records.journal import Journal, write_lock
from appliance.records.schema import explaining
from appliance.records.tables import DATABASE, LOCK, Row

_Step = Callable[[EventRows], None]


class RecordWriter:
    def __init__(self, folder: Path, provenance: Provenance, may_wait: bool = False) -> None:
        """With `may_wait`, a disk that refuses it is no error, and `reopen` tries again."""
        self.folder, self.provenance = folder, provenance
        self.exam_ids: list[str] = []
        self.damaged: str | None = None
        """The folder of a record that was set aside, until that is seen to."""
        self._clock_offset_s: float | None = None
        self._so_far: list[_Step] = []  # the open exam, to write again if the database is lost
        self._lock, self._opened = ExitStack(), ExitStack()
        self._locked = self._is_open = False
        try:
            self.reopen()
        except UserError as error:
            if not (may_wait and isinstance(error.__cause__, OSError | sqlite3.Error)):
                self.close()
                raise

    def reopen(self, after: BaseException | None = None) -> None:
        """Start again on whatever is on the disk now, `after` an error."""
        self._is_open = False
        self._opened.close()
        with explaining(self.folder):
            self._take_lock()
            if damage.is_damage(after):
                with write_lock(self.folder):
                    damage.set_aside(self.folder)
            try:
                self._open()
            except (UserError, sqlite3.Error) as error:
                self._opened.close()
                if damage.is_damage(after) or not damage.is_damage(error):
                    raise
                self.reopen(error)

    def check(self) -> None:
        """Raises if the next row could not be kept."""
        if not (self._is_open and os.access(self.folder, os.W_OK)):
            raise sqlite3.OperationalError("the disk is read-only, full or gone")
        damage.read_afresh(self.folder, self._open_exam)
        self.damaged = self.damaged and damage.unmended(self.db)

    def add(self, batch: Sequence[events.Event], wall_time: datetime, steady_s: float = 0) -> None:
        """All of the batch is stored, or none. `steady_s` is the monotonic clock at `wall_time`."""
        exam_ids, offset_s = self.exam_ids[-1:], wall_time.timestamp() - steady_s
        steps: list[_Step] = []
        known_s, so_far = self._clock_offset_s, self._so_far
        if exam_ids and known_s is not None and abs(offset_s - known_s) > LARGEST_STEP_S:
            steps.append(methodcaller("doubt_date", exam_ids[-1]))
        open_from = 0
        for event in batch:
            if isinstance(event, events.ExamStarted):
                exam_ids.append(str(uuid.uuid4()))
                so_far, open_from = [], len(steps)
                steps.append(methodcaller("start", exam_ids[-1], event, wall_time, self.provenance))
            else:
                steps.append(methodcaller("add", exam_ids[-1], event))
        ended = isinstance(batch[-1], events.ExamEnded)
        if not self._is_open or any(isinstance(event, events.ExamEnded) for event in batch):
            self.check()  # the last chance to write the exam again
        self._write(steps)
        so_far += steps[open_from:]
        self._so_far, self._clock_offset_s = ([], None) if ended else (so_far, offset_s)
        self.exam_ids[-1:] = exam_ids

    def add_photo(self, shot: Shot, jpeg: CleanFile) -> None:
        row = asdict(shot)
        del row["quality"]
        subject = shot.station or shot.region or events.finding_subject(shot.finding)
        stem = subject if shot.occasion == "automatic" else shot.occasion
        self._add_file("photos", row, stem, ".jpg", jpeg)

    def add_withheld(self, shot: Shot, reason: Withheld) -> None:
        about = {"time_s": shot.time_s, "occasion": shot.occasion, "site": shot.site}
        self._add_row("withheld", about | {"reason": reason.value})

    def add_attachment(self, attachment: events.Attachment, content: CleanFile) -> None:
        stem = f"{attachment.subject}-{attachment.task or attachment.kind}"
        suffix = ".mp4" if attachment.kind == "clip" else ".jpg"
        self._add_file("attachments", asdict(attachment), stem, suffix, content)

    def add_to_strip(self, shot: StripShot, jpeg: CleanFile) -> None:
        """As an attachment, which a release from before the strip would also back up."""
        row = asdict(shot) | {"kind": "strip", "subject": "strip"}
        self._add_file("attachments", row, f"strip-{int(shot.time_s):04}", ".jpg", jpeg)

    def close(self) -> None:
        with self._lock:
            self._opened.close()

    @property
    def _open_exam(self) -> str | None:
        return self.exam_ids[-1] if self._so_far else None

    def _take_lock(self) -> None:
        if not self._locked:
            self._lock.close()
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _lock(self._lock.enter_context((self.folder / LOCK).open("wb")), self.folder)
            self._locked = True

    def _open(self) -> None:
        self._journal = self._opened.enter_context(closing(Journal(self.folder)))
        self.db = self._journal.db
        self._entries = EventRows(self._journal)
        damage.read_afresh(self.folder, None)
        self._log_damage()
        self._entries.close_abandoned(but=self._open_exam)
        if self._open_exam and not damage.has_exam(self.db.conn, self._open_exam):
            self._write(self._so_far)
        self.damaged, self._is_open = damage.unmended(self.db), True

    def _log_damage(self) -> None:
        query = "select json_extract(detail, '$.folder') from log where subject = ?"
        known = {name for (name,) in self.db.execute(query, [DATABASE])}
        for place in damage.set_aside_in(self.folder):
            if place.name not in known:
                with self._journal.transaction():
                    self._journal.log(damage.SET_ASIDE, DATABASE, folder=place.name)

    def _write(self, steps: Sequence[_Step]) -> None:
        with self._journal.transaction():
            for step in steps:
                step(self._entries)

    def _add_file(self, table: str, row: Row, stem: str, suffix: str, content: CleanFile) -> None:
        exam_id, hashed = self.exam_ids[-1], sha256(content)
        file = f"photos/{exam_id}/{stem}-{hashed[:8]}{suffix}"
        self.check()
        self._journal.store_file(file, content)
        self._add_row(table, row | {"file": file, "sha256": hashed})

    def _add_row(self, table: str, row: Row) -> None:
        row = {"exam_id": self.exam_ids[-1], **row}
        self._write([step := methodcaller("add_row", table, row)])
        if self._so_far:
            self._so_far.append(step)


def _lock(file: BinaryIO, folder: Path) -> None:
    for _ in range(10):  # a reader takes the lock for an instant, to learn if anyone is recording
        try:
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.02)
    raise UserError(
        f"another gastrowatch is writing to {folder}; stop it, or give another --data-dir"
    )
