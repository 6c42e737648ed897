"""The record's tables. Rows are only ever added: a later row for the same thing supersedes."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from sqlite_utils import Database, Migrations

from appliance.errors import UserError
from appliance.records import chain
from appliance.records.damage import is_damage
from appliance.records.keys import DeviceKey
from appliance.records.tables import OPERATIONS_DB, exam_column

migrations = Migrations("records")

ADDITIVE = "_additive"
"""Ends the name of a migration that earlier releases can live with, so that it can be rolled back.

It may add indexes, columns that allow null, and tables by `_add_tables`, and changes no row.
"""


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


@migrations()
def m004_audit(db: Database) -> None:
    earlier = [
        name
        for name in db.table_names()
        if name == "exams" or "exam_id" in db.table(name).columns_dict
    ]
    for name in ("device", "config"):
        db.table("exams").add_column(name, str)
    db.table("exams").create_index(["started_at"])
    _add_tables(db, {"faults": {"part": str, "message": str}})
    for statement in _AUDIT_TABLES.split(";"):
        db.execute(statement)
    for table in ("reviews", "links", "log"):
        _forbid_changes(db, table)
    for table in (*earlier, "faults", "reviews"):
        _allow_removal(db, table)
    _start_chain(db)


@migrations()
def m005_withheld_additive(db: Database) -> None:
    _add_tables(db, {"withheld": {"occasion": str, "site": str, "reason": str}})


@migrations()
def m006_room_additive(db: Database) -> None:
    db.table("exams").add_column("places", str)
    tables: dict[str, dict[str, type]] = {
        "biopsies": {"jar": int, "region": str, "finding": int},
        "dismissals": {"number": int},
        "undos": {"action": str, "since_s": float},
    }
    _add_tables(db, tables)


@migrations()
def m007_strip_additive(db: Database) -> None:
    db.table("attachments").add_column("since_s", float).add_column("region", str)


@migrations()
def m008_imports_additive(db: Database) -> None:
    db.table("exams").add_column("imported", str)


_AUDIT_TABLES = """
create table reviews (
    id integer primary key, exam_id text not null references exams(id), at text, kind text,
    detail text, commitment text
);
create index reviews_of_exam on reviews (exam_id);
create index reviews_of_kind on reviews (kind, exam_id);
create table private (commitment text primary key, exam_id text, salt text, value text);
create index private_of_exam on private (exam_id);
create table pending (exam_id text primary key, since_s real, progress text);
create table links (
    id integer primary key, exam_id text, previous text, entries text, signature text
);
create index links_of_exam on links (exam_id);
create table log (
    id integer primary key, exam_id text, at text, kind text, subject text, detail text
);
create index log_of_subject on log (subject)
"""


def _start_chain(db: Database) -> None:
    folder = Path(db.execute("pragma database_list").fetchone()[2]).parent
    # A seal that is already there belongs to a chain that was lost, and the gap must show.
    if not chain.read_seal(folder):
        chain.write_seal(folder, DeviceKey(folder), (0, ""))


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
        if db.table("log").exists():
            _allow_removal(db, name)


def _allow_removal(db: Database, table: str) -> None:
    """An exam with a tombstone may be deleted."""
    db.execute(f"drop trigger {table}_no_delete")
    db.execute(
        f"create trigger {table}_no_delete before delete on {table} when not exists "
        f"(select 1 from log where kind = 'removed' and subject = old.{exam_column(table)}) "
        "begin select raise(abort, 'the record is append-only'); end"
    )


def _forbid_changes(db: Database, table: str) -> None:
    for change in ("update", "delete"):
        db.execute(
            f"create trigger {table}_no_{change} before {change} on {table} "
            "begin select raise(abort, 'the record is append-only'); end"
        )


@cache
def _known_migrations() -> set[str]:
    return {migration.name for migration in migrations.pending(Database(memory=True))}


def refuse_unchained(db: Database, path: Path) -> None:
    """Migrating such exams would leave them outside the chain, where they look like tampering."""
    if db.table("exams").exists() and not db.table("links").exists() and db.table("exams").count:
        raise UserError(
            f"{path} has exams and no chain, so it is damaged or too old to read; "
            "give another --data-dir, or `restore` a backup into one"
        )


def refuse_newer(db: Database, path: Path) -> None:
    applied = db.query("select name from _sqlite_migrations where migration_set = 'records'")
    later = {row["name"] for row in applied} - _known_migrations()
    if not all(name.endswith(ADDITIVE) for name in later):
        raise UserError(f"{path} was written by a newer gastrowatch; update this one")


@contextmanager
def explaining(path: Path, *kinds: type[Exception]) -> Iterator[None]:
    caught = kinds or (sqlite3.Error, OSError)
    try:
        yield
    except caught as error:
        cause = error.strerror if isinstance(error, OSError) else error
        remedy = "check the disk, or give another --data-dir"
        if is_damage(error) and path.name != OPERATIONS_DB:
            remedy = "the service sets it aside when next started, and then `restore` mends it"
        raise UserError(f"cannot use the record at {path}: {cause}; {remedy}") from error
