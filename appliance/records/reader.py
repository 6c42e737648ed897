"""Finds exams in the record and reads their rows."""

import fcntl
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from pathlib import Path

from sqlite_utils import Database

from appliance.errors import UserError
from appliance.privacy.clean import CleanFile, read_back
from appliance.records.chain import link_hash
from appliance.records.damage import read_only
from appliance.records.entries import up_to_version, with_private_parts
from appliance.records.exam_model import Attachment, Photo, RecordedExam, StripPicture
from appliance.records.folding import fold_exam
from appliance.records.schema import explaining, refuse_newer, refuse_unchained
from appliance.records.tables import (
    DATABASE,
    LOCK,
    WHOLE_RECORD,
    Row,
    Rows,
    exam_column,
    exam_tables,
)

DATE_CONFIRMED, LOST, RESTORED = "date_confirmed", "lost", "restored"
"""Kinds of row in the log."""

# A case that was erased, or taken off, has no accession number.
_LATEST_CASES = """
    select reviews.exam_id, json_extract(value, '$.identity.accession') as accession,
        json_extract(value, '$.identity') as identity
    from reviews join private using (commitment)
    where reviews.id in (select max(id) from reviews where kind = 'case' group by exam_id)
"""
_REPLACED = """
    select exam_id from reviews where json_array_length(detail, '$.exams')
        and id in (select max(id) from reviews where kind = 'replaced' group by exam_id)
"""
_UNASSIGNED = f"""id not in (
    select exam_id from ({_LATEST_CASES}) where accession != ''
    union all {_REPLACED}
    union all select exam_id from reviews where kind = 'erase'
    union all select exam_id from reviews where json_extract(detail, '$.void')
        and id in (select max(id) from reviews where kind = 'void' group by exam_id)
)"""


@dataclass(frozen=True)
class Selection:
    """Days are the box's own, and both ends count."""

    first_day: date | None = None
    last_day: date | None = None
    unassigned: bool = False
    accession: str = ""


@contextmanager
def read_record(folder: Path) -> Iterator["RecordReader"]:
    path = folder / DATABASE
    if not path.is_file():
        raise UserError(f"there is no record in {folder}; check --data-dir")
    with explaining(path, sqlite3.Error), closing(read_only(folder)) as connection:
        db = Database(connection, execute_plugins=False)
        connection.execute("begin")  # one snapshot, however long the reading takes
        refuse_newer(db, path)
        refuse_unchained(db, path)
        yield RecordReader(db, is_being_recorded(folder))


class RecordReader:
    def __init__(self, db: Database, recording: bool) -> None:
        self.db, self._recording = db, recording
        self._tables = set(db.table_names())  # a reader never migrates, so some may be missing
        self._exam_tables = exam_tables(db)

    @cached_property
    def _imported_at(self) -> str:
        """In SQL. It is null for an exam that the box's own clock dated."""
        migrated = "imported" in self.db.table("exams").columns_dict
        return "json_extract(imported, '$.at')" if migrated else "null"

    def ids(self, chosen: Selection | None = None) -> list[str]:
        """In the order of recording, whatever the clock said."""
        chosen, tests, values = chosen or Selection(), ["true"], []
        if chosen.first_day:
            tests.append("started_at >= ?")
            values.append(chosen.first_day.isoformat())
        if chosen.last_day and chosen.last_day < date.max:
            tests.append("started_at < ?")
            values.append((chosen.last_day + timedelta(days=1)).isoformat())
        if chosen.unassigned:
            tests.append(_UNASSIGNED)
        if chosen.accession:
            tests.append(f"id in (select exam_id from ({_LATEST_CASES}) where accession = ?)")
            values.append(chosen.accession)
        query = f"select id from exams where {' and '.join(tests)} order by rowid"
        return [exam_id for (exam_id,) in self.db.execute(query, values)]

    def find(self, start_of_id: str) -> str:
        start = start_of_id.lower()
        found = self.db.execute("select id from exams where id >= ? and id < ? || '~'", [start] * 2)
        if len(ids := [exam_id for (exam_id,) in found]) != 1:
            raise UserError(f"{len(ids)} exams have an id that starts {start_of_id!r}; see `exams`")
        return str(ids[0])

    def exam(self, exam_id: str, identified: bool = True, version: int = 0) -> RecordedExam:
        """As it stands, or as it stood when that version was signed."""
        rows = self.rows(exam_id, without="traces")
        rows["reviews"] = up_to_version(rows["reviews"], version)
        if pending := self.pending(exam_id):
            tallies = {name: json.dumps(pending[1][name]) for name in ("dwell_s", "organ_s")}
            rows["progress"].append(pending[1] | tallies)
        return fold_exam(rows, self.private(exam_id) if identified else [], self._recording)

    def rows(self, exam_id: str, without: str = "") -> Rows:
        return {name: self.table(name, exam_id) for name in self._exam_tables if name != without}

    def table(self, table: str, exam_id: str) -> list[Row]:
        if table not in self._tables:
            return []
        found = self.db.conn.execute(
            f"select * from {table} where {exam_column(table)} = ? order by rowid", [exam_id]
        )
        columns = [column[0] for column in found.description]
        return [dict(zip(columns, row, strict=False)) for row in found.fetchall()]

    def entries(self, exam_id: str, version: int = 0) -> list[Row]:
        reviews = up_to_version(self.table("reviews", exam_id), version)
        return with_private_parts(reviews, self.private(exam_id))

    def private(self, exam_id: str) -> list[Row]:
        return self.table("private", exam_id)

    def links(self, exam_id: str) -> list[Row]:
        """Those since its last tombstone, for an exam that was removed and then restored."""
        removed = self.db.execute(
            "select max(json_extract(detail, '$.last_link')) from log"
            " where kind = 'removed' and subject = ? and json_valid(detail)",
            [exam_id],
        ).fetchone()[0]
        since = removed if isinstance(removed, int) else 0
        return [link for link in self.table("links", exam_id) if link["id"] > since]

    def pending(self, exam_id: str) -> tuple[float, Row] | None:
        """The progress that has not yet joined the chain, and since when."""
        rows = self.table("pending", exam_id)
        return (rows[0]["since_s"], json.loads(rows[0]["progress"])) if rows else None

    def last_known_date(self) -> datetime | None:
        """Of the last exam recorded here with no doubt of its date, or a person's later word."""
        exam = self.db.execute(
            f"select rowid, started_at from exams where {self._imported_at} is null and id not in"
            " (select exam_id from reviews where kind in ('derived', 'restored')"
            " union all select exam_id from doubts where cause = 'date_unreliable')"
            " order by rowid desc limit 1"
        ).fetchone()
        confirmed = self.db.execute(
            "select json_extract(detail, '$.after_exam'), at from log"
            " where subject = ? and json_valid(detail) order by id desc limit 1",
            [DATE_CONFIRMED],
        ).fetchone()
        found = max(filter(None, (confirmed, exam)), key=lambda row: row[0], default=None)
        return datetime.fromisoformat(found[1]) if found else None

    def all_stored_at(self) -> list[datetime]:
        """When every exam that is here, or has been, joined the record."""
        here = self.db.execute(f"select coalesce({self._imported_at}, started_at) from exams")
        gone = (t.get("imported_at") or t["started_at"] for t in self.tombstones(True).values())
        return list(map(datetime.fromisoformat, [*(moment for (moment,) in here), *gone]))

    def tombstones(self, lost_too: bool = False) -> dict[str, Row]:
        """The exams that retention has removed, each with the hash of its last link as `head`."""
        found: dict[str, Row] = {}
        for row in self.table("log", WHOLE_RECORD):
            if row["kind"] == "removed" and not self.table("exams", row["subject"]):
                tombstone = found[row["subject"]] = json.loads(row["detail"])
                link = self.db.query("select * from links where id = ?", [tombstone["last_link"]])
                tombstone["head"] = next(map(link_hash, link), None)
            elif row["kind"] == LOST and not lost_too:
                found.pop(row["subject"], None)
        return found

    def restored_from(self) -> set[str]:
        """The boxes whose backups have been restored here, or into those."""
        found = self.db.execute(
            "select json_extract(detail, '$.device') from reviews where kind = 'restored'"
            " union select subject from log where kind = ?",
            [RESTORED],
        )
        return {device for (device,) in found}

    def neighbours(self, exam_id: str) -> list[Row]:
        """The exams just before and after it that have not been replaced."""
        query = f"""
            select other.id, other.started_at from exams as other, exams as this
            where this.id = ? and other.started_at {{0}}= this.started_at and other.id != this.id
                and other.id not in ({_REPLACED})
            order by other.started_at {{1}} limit 1
        """
        ways = ("<", "desc"), (">", "asc")
        found = (row for way in ways for row in self.db.query(query.format(*way), [exam_id]))
        return list({row["id"]: row for row in found}.values())

    def identities(self) -> dict[str, Row]:
        """Of every exam that has a case."""
        found = self.db.execute(
            f"select json_group_object(exam_id, json(identity)) from ({_LATEST_CASES})"
        )
        return dict(json.loads(found.fetchone()[0]))

    def traces(self, exam_id: str) -> list[Row]:
        return [
            {key: row[key] for key in ("name", "threshold")}
            | {"time_s": round(row["time_s"], 3), "points": json.loads(row["points"])}
            for row in self.table("traces", exam_id)
        ]

    def appearances_up_to(self, exam_id: str) -> Iterator[tuple[str, int, list[float]]]:
        """Each sighting's exam, finding and look, in this exam and in earlier ones like it.

        Two packs' looks cannot be compared, and a phantom is no precedent for a patient.
        """
        for other, number, appearance in self.db.execute(
            "select other.id, number, appearance from sightings"
            " join exams as other on other.id = exam_id join exams as this on this.id = ?"
            " where appearance is not null and other.rowid <= this.rowid"
            " and other.pack = this.pack"
            " and (other.origin = 'simulated') = (this.origin = 'simulated')",
            [exam_id],
        ):
            yield other, number, json.loads(appearance)


def stored_file(row: Row, folder: Path) -> CleanFile | None:
    """The content of a row of `photos` or `attachments`, unless it is lost or has been changed."""
    return read_back(folder / str(row["file"]), row["sha256"])


def read_media(
    items: Iterable[Photo | Attachment | StripPicture], folder: Path
) -> dict[str, CleanFile]:
    """Those that are on record and intact, by their names in it."""
    found = ((item.file, stored_file(vars(item), folder)) for item in items if item.file)
    return {file: content for file, content in found if content}


def is_being_recorded(folder: Path) -> bool:
    try:
        with (folder / LOCK).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
