"""The record's tables. Rows are only ever added: a later row for the same thing supersedes."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlite_utils import Database, Migrations

from appliance.errors import UserError

Row = dict[str, Any]

DATABASE = "records.db"
LOCK = "records.lock"

migrations = Migrations("records")


@migrations()
def m001_exams(db: Database) -> None:
    db.table("exams").create(
        {
            "id": str, "started_at": str, "origin": str, "software": str, "pack": str,
            "backend": str, "precision": str, "grades": str,
        },
        pk="id",
    )  # fmt: skip
    tables: dict[str, dict[str, type]] = {
        "sites": {"level": str, "name": str, "state": str},
        "findings": {"number": int, "label": str, "score": float, "box": str, "region": str},
        "photos": {"region": str, "finding": int, "box": str, "file": str, "sha256": str},
        "gaps": {"duration_s": float, "cause": str},
        "progress": {},
        "endings": {"status": str, "reason": str},
    }
    _forbid_changes(db, "exams")
    _add_tables(db, tables)


@migrations()
def m002_lesions_over_time(db: Database) -> None:
    tables: dict[str, dict[str, type]] = {
        "traces": {"name": str, "threshold": float, "points": str},
        "sightings": {
            "number": int, "duration_s": float, "score": float, "region": str, "appearance": str,
        },
        "pauses": {"duration_s": float, "cause": str},
        "characterisations": {
            "task": str, "grade": str, "subject": str, "finding": int, "region": str,
            "answer": str, "likeliest": str, "confidence": float, "frames": int,
        },
        "attachments": {
            "kind": str, "subject": str, "task": str, "explains": str, "duration_s": float,
            "file": str, "sha256": str,
        },
    }  # fmt: skip
    _add_tables(db, tables)


@migrations()
def m003_completeness(db: Database) -> None:
    added: dict[str, dict[str, type]] = {
        "exams": {"protocol": str, "type": str, "record_only": bool},
        "sites": {"since_s": float, "still": int},
        "photos": {"station": str, "occasion": str, "site": str},
        "progress": {"inside_s": float, "clear_s": float, "dwell_s": str, "organ_s": str},
    }
    for table, columns in added.items():
        for name, kind in columns.items():
            db.table(table).add_column(name, kind)
    tables: dict[str, dict[str, type]] = {
        "actions": {"action": str, "value": str},
        "prompts": {"kind": str, "words": str, "audible": bool},
        "doubts": {"cause": str},
    }
    _add_tables(db, tables)


def _add_tables(db: Database, tables: dict[str, dict[str, type]]) -> None:
    """Each row belongs to a moment of an exam."""
    for name, columns in tables.items():
        table = db.table(name).create(
            {"id": int, "exam_id": str, "time_s": float, **columns},
            pk="id",
            not_null=("exam_id", "time_s"),
            foreign_keys=[("exam_id", "exams", "id")],
        )
        table.create_index(["exam_id"])
        _forbid_changes(db, name)


def _forbid_changes(db: Database, table: str) -> None:
    for change in ("update", "delete"):
        db.execute(
            f"create trigger {table}_no_{change} before {change} on {table} "
            "begin select raise(abort, 'the record is append-only'); end"
        )


def refuse_newer(db: Database, path: Path) -> None:
    known = {m.name for m in migrations.pending(Database(memory=True))}
    applied = db.query("select name from _sqlite_migrations where migration_set = 'records'")
    if {row["name"] for row in applied} - known:
        raise UserError(f"{path} was written by a newer gastrowatch; update this one")


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise UserError(
            f"cannot use the record at {path}: {cause}; check the disk, or give another --data-dir"
        ) from error
