"""Turns the live exam's events into rows. One process at a time may record exams."""

import fcntl
import json
import time
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, BinaryIO

from appliance import __version__
from appliance.errors import UserError
from appliance.exam import events
from appliance.exam.photos import Shot
from appliance.files import sha256
from appliance.identity import Identity
from appliance.records.clock import LARGEST_STEP_S, is_plausible
from appliance.records.journal import Journal
from appliance.records.keys import device_id
from appliance.records.listing import filled_in
from appliance.records.reader import RecordReader
from appliance.records.schema import explaining
from appliance.records.tables import LOCK, Row

_TABLES = {
    events.SiteChanged: "sites",
    events.CreditTraced: "traces",
    events.FindingConfirmed: "findings",
    events.FindingSighted: "sightings",
    events.MarksPaused: "pauses",
    events.Characterised: "characterisations",
    events.AnalysisMissed: "gaps",
    events.Acted: "actions",
    events.Prompted: "prompts",
    events.BoundaryDoubted: "doubts",
    events.Faulted: "faults",
    events.ExamEnded: "endings",
}
_CHAINED_EVERY_S = 10.0


@dataclass(frozen=True)
class Provenance:
    origin: str
    pack: str
    backend: str
    precision: str
    grades: Mapping[str, str]
    config: Mapping[str, Any] = field(default_factory=dict)


class RecordWriter:
    def __init__(self, folder: Path, provenance: Provenance) -> None:
        self.folder, self._provenance = folder, provenance
        self.exam_ids: list[str] = []
        self._clock_offset_s: float | None = None
        with explaining(folder), ExitStack() as opened:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _lock(opened.enter_context((folder / LOCK).open("wb")), folder)
            self._journal = opened.enter_context(closing(Journal(folder)))
            self.db = self._journal.db
            self._reader = RecordReader(self.db, recording=False)
            self._close_abandoned()
            self._opened = opened.pop_all()

    def add(self, batch: Sequence[events.Event], wall_time: datetime, steady_s: float = 0) -> None:
        """All of the batch is stored, or none. `steady_s` is the monotonic clock at `wall_time`."""
        exam_ids, offset_s = self.exam_ids[-1:], wall_time.timestamp() - steady_s
        with self._journal.transaction():
            known_s = self._clock_offset_s
            if exam_ids and known_s is not None and abs(offset_s - known_s) > LARGEST_STEP_S:
                self._doubt_date(exam_ids[-1])
            for event in batch:
                if isinstance(event, events.ExamStarted):
                    exam_ids.append(self._start(event, wall_time))
                else:
                    self._add(exam_ids[-1], event)
        self.exam_ids[-1:] = exam_ids
        self._clock_offset_s = None if isinstance(batch[-1], events.ExamEnded) else offset_s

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
        plausible = is_plausible(wall_time, self._reader.last_start())
        row = {
            "id": exam_id,
            "started_at": started_at.isoformat(timespec="seconds"),
            "software": __version__,
            "device": device_id(self._journal.key.public),
            "protocol": started.protocol.model_dump_json(),
            "type": started.type,
            "record_only": started.record_only,
        }
        self._journal.add("exams", row | asdict(self._provenance))
        if not plausible:
            self._doubt_date(exam_id)
        return exam_id

    def _add(self, exam_id: str, event: events.Event) -> None:
        if isinstance(event, events.StillRunning):
            self._add_progress(exam_id, asdict(event))
        elif isinstance(event, events.CaseGiven):
            identity = Identity(accession=event.accession, endoscopist=event.endoscopist)
            with suppress(UserError):  # a damaged list must not cost the exam its number
                identity = filled_in(self.folder, identity)
            private = {"identity": identity.model_dump(mode="json")}
            self._journal.add_review(exam_id, "case", {"confirmed": False}, private)
        else:
            if isinstance(event, events.ExamEnded):
                self._chain_progress(exam_id)
            self._journal.add(_TABLES[type(event)], {"exam_id": exam_id, **asdict(event)})

    def _add_progress(self, exam_id: str, row: Row) -> None:
        """It comes twice a second, so it gathers in one row that joins the chain now and then."""
        since_s, gathered = self._reader.pending(exam_id) or (row["time_s"], None)
        if gathered and row["time_s"] - since_s >= _CHAINED_EVERY_S:
            self._chain_progress(exam_id)
            since_s = row["time_s"]
        elif gathered:
            row["clear_s"] += gathered["clear_s"]
            for tally in ("dwell_s", "organ_s"):
                summed = Counter[str](row[tally]) + Counter[str](gathered[tally])
                row[tally] = {name: round(seconds, 3) for name, seconds in summed.items()}
        self.db.execute(
            "replace into pending values (?, ?, ?)", [exam_id, since_s, json.dumps(row)]
        )

    def _chain_progress(self, exam_id: str) -> None:
        if pending := self._reader.pending(exam_id):
            self._journal.add("progress", {"exam_id": exam_id, **pending[1]})
            self.db.execute("delete from pending where exam_id = ?", [exam_id])

    def _doubt_date(self, exam_id: str) -> None:
        self._add(exam_id, events.BoundaryDoubted(0.0, "date_unreliable"))

    def _add_file(self, table: str, row: Row, stem: str, suffix: str, content: bytes) -> None:
        exam_id, hashed = self.exam_ids[-1], sha256(content)
        file = f"photos/{exam_id}/{stem}-{hashed[:8]}{suffix}"
        self._journal.store_file(file, content)
        with self._journal.transaction():
            self._journal.add(table, {"exam_id": exam_id, **row, "file": file, "sha256": hashed})

    def _close_abandoned(self) -> None:
        for row in list(self.db.query("select id from exams except select exam_id from endings")):
            duration_s = self._reader.exam(row["id"])["duration_s"]
            with self._journal.transaction():
                self._add(row["id"], events.ExamEnded(duration_s, "interrupted", "crash"))


def _lock(file: BinaryIO, folder: Path) -> None:
    for _ in range(10):  # a reader takes the lock for an instant, to learn if anyone is recording
        try:
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.02)
    raise UserError(
        f"another gastrowatch is writing to {folder}; stop it, or give another --data-dir"
    )
