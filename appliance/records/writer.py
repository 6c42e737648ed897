"""Adds to the record. One process at a time may, and every addition is synced."""

import fcntl
import hashlib
import os
import sqlite3
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, BinaryIO

from sqlite_utils import Database

from appliance import __version__
from appliance.errors import UserError
from appliance.exam import events
from appliance.exam.photos import Shot
from appliance.records.reader import RecordReader
from appliance.records.schema import DATABASE, LOCK, explaining, migrations, refuse_newer

_TABLES = {
    events.SiteChanged: "sites",
    events.CreditTraced: "traces",
    events.FindingConfirmed: "findings",
    events.FindingSighted: "sightings",
    events.MarksPaused: "pauses",
    events.Characterised: "characterisations",
    events.AnalysisMissed: "gaps",
    events.StillRunning: "progress",
    events.Acted: "actions",
    events.Prompted: "prompts",
    events.BoundaryDoubted: "doubts",
    events.ExamEnded: "endings",
}


@dataclass(frozen=True)
class Provenance:
    origin: str
    pack: str
    backend: str
    precision: str
    grades: Mapping[str, str]


class RecordWriter:
    def __init__(self, folder: Path, provenance: Provenance) -> None:
        self.folder, self._provenance = folder, provenance
        self.exam_ids: list[str] = []
        with explaining(folder), ExitStack() as opened:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _lock(opened.enter_context((folder / LOCK).open("wb")), folder)
            self.db = Database(sqlite3.connect(folder / DATABASE, check_same_thread=False))
            opened.callback(self.db.close)
            self.db.enable_wal()
            self.db.execute("pragma synchronous = full")
            self.db.execute("pragma foreign_keys = on")
            migrations.apply(self.db)
            refuse_newer(self.db, folder)
            self._close_abandoned()
            self._opened = opened.pop_all()

    def add(self, batch: Sequence[events.Event], wall_time: datetime) -> None:
        """All of the batch is stored, or none."""
        exam_ids = self.exam_ids[-1:]
        with self.db.atomic():
            for event in batch:
                if isinstance(event, events.ExamStarted):
                    exam_ids.append(self._start(event, wall_time))
                else:
                    self._insert(_TABLES[type(event)], exam_ids[-1], asdict(event))
        self.exam_ids[-1:] = exam_ids

    def add_photo(self, shot: Shot, jpeg: bytes) -> None:
        row = asdict(shot)
        del row["quality"]
        subject = shot.station or shot.region or events.finding_subject(shot.finding)
        stem = subject if shot.occasion == "automatic" else shot.occasion
        self._add_file("photos", row, stem, ".jpg", jpeg)

    def add_attachment(self, attachment: events.Attachment, content: bytes) -> None:
        stem = f"{attachment.subject}-{attachment.task or attachment.kind}"
        suffix = ".mp4" if attachment.kind == "clip" else ".jpg"
        self._add_file("attachments", asdict(attachment), stem, suffix, content)

    def close(self) -> None:
        self._opened.close()

    def _start(self, started: events.ExamStarted, wall_time: datetime) -> str:
        exam_id, started_at = str(uuid.uuid4()), wall_time - timedelta(seconds=started.time_s)
        row = {
            "id": exam_id,
            "started_at": started_at.isoformat(timespec="seconds"),
            "software": __version__,
            "protocol": started.protocol.model_dump_json(),
            "type": started.type,
            "record_only": started.record_only,
        }
        self.db.table("exams").insert(row | asdict(self._provenance))
        return exam_id

    def _add_file(
        self, table: str, row: dict[str, Any], stem: str, suffix: str, content: bytes
    ) -> None:
        digest = hashlib.sha256(content).hexdigest()
        file = Path("photos", self.exam_ids[-1], f"{stem}-{digest[:8]}{suffix}")
        self._write_synced(file, content)  # first, so that no row ever names a missing file
        self._insert(table, self.exam_ids[-1], row | {"file": file.as_posix(), "sha256": digest})

    def _insert(self, table: str, exam_id: str, row: dict[str, Any]) -> None:
        self.db.table(table).insert({"exam_id": exam_id, **row})

    def _close_abandoned(self) -> None:
        reader = RecordReader(self.db, writing=False)
        for row in list(self.db.query("select id from exams except select exam_id from endings")):
            ending = events.ExamEnded(reader.exam(row["id"])["duration_s"], "interrupted", "crash")
            self._insert("endings", row["id"], asdict(ending))

    def _write_synced(self, file: Path, content: bytes) -> None:
        path = self.folder / file
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists() or path.read_bytes() != content:  # two presses may keep one picture
            path.write_bytes(content)
        for part in (file, *file.parents):
            descriptor = os.open(self.folder / part, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _lock(file: BinaryIO, folder: Path) -> None:
    for _ in range(10):  # a reader takes the lock for an instant, to learn if anyone is writing
        try:
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.02)
    raise UserError(
        f"another gastrowatch is writing to {folder}; stop it, or give another --data-dir"
    )
