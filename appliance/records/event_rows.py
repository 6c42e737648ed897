"""Turns an exam's events into rows, within a transaction of the journal's."""

import json
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from typing import Any

from appliance import __version__
from appliance.clinical.identity import Identity
from appliance.errors import UserError
from appliance.exam import events
from appliance.records.case_list import filled_in
from appliance.records.clock import is_by_time_server, is_plausible
from appliance.records.journal import Journal
from appliance.records.keys import device_id
from appliance.records.reader import RecordReader
from appliance.records.stored_protocol import protocol_columns
from appliance.records.tables import Row

_CHAINED_EVERY_S = 10.0


@dataclass(frozen=True)
class Provenance:
    origin: str
    pack: str
    backend: str
    precision: str
    grades: Mapping[str, str]
    config: Mapping[str, Any] = field(default_factory=dict)


class EventRows:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._reader = journal, RecordReader(journal.db, recording=False)

    def close_abandoned(self, but: str | None) -> None:
        unended = self._journal.db.execute(
            "select id from exams except select exam_id from endings"
        )
        for (exam_id,) in unended.fetchall():
            if exam_id != but:
                duration_s = self._reader.exam(exam_id).duration_s
                with self._journal.transaction():
                    self.add(exam_id, events.ExamEnded(duration_s, "interrupted", "crash"))

    def add_row(self, table: str, row: Row) -> None:
        self._journal.add(table, row)

    def start(
        self, exam_id: str, started: events.ExamStarted, wall_time: datetime, made: Provenance
    ) -> None:
        started_at = wall_time - timedelta(seconds=started.time_s)
        last_known = None if is_by_time_server(wall_time) else self._reader.last_known_date()
        plausible = is_plausible(wall_time, last_known)
        row = {
            "id": exam_id,
            "started_at": started_at.isoformat(timespec="seconds"),
            "software": __version__,
            "device": device_id(self._journal.key.public),
            **protocol_columns(started.protocol),
            "type": started.type,
            "record_only": started.record_only,
        }
        self._journal.add("exams", row | asdict(made))
        if not plausible:
            self.doubt_date(exam_id)

    def add(self, exam_id: str, event: events.Event) -> None:
        if isinstance(event, events.StillRunning):
            self._add_progress(exam_id, asdict(event))
        elif isinstance(event, events.CaseGiven):
            identity = Identity(accession=event.accession, endoscopist=event.endoscopist)
            with suppress(UserError):  # a damaged list must not cost the exam its number
                identity = filled_in(self._journal.folder, identity)
            private = {"identity": identity.model_dump(mode="json")}
            self._journal.add_review(exam_id, "case", {"confirmed": False}, private)
        elif isinstance(event, events.CodeNoted):
            self._journal.add_review(
                exam_id, "scan", {"time_s": event.time_s}, {"text": event.code}
            )
        else:
            if isinstance(event, events.ExamEnded):
                self._chain_progress(exam_id)
            self._journal.add(event.table, {"exam_id": exam_id, **asdict(event)})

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
        self._journal.db.execute(
            "replace into pending values (?, ?, ?)", [exam_id, since_s, json.dumps(row)]
        )

    def _chain_progress(self, exam_id: str) -> None:
        if pending := self._reader.pending(exam_id):
            self._journal.add("progress", {"exam_id": exam_id, **pending[1]})
            self._journal.db.execute("delete from pending where exam_id = ?", [exam_id])

    def doubt_date(self, exam_id: str) -> None:
        self.add(exam_id, events.BoundaryDoubted(0.0, "date_unreliable"))
