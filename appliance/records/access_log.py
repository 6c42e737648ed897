"""Who did what in the console. Each row holds the hash of the last, and the newest is signed.

A log that was restored from a backup is a chain of its own, beside this box's.
"""

import json
import re
import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path

from sqlite_utils import Database

from appliance.files import sha256
from appliance.records.journal import now
from appliance.records.keys import DeviceKey, canonical, is_signed
from appliance.records.operations_db import open_operations_db
from appliance.records.tables import OPERATIONS_DB, Row, day_bounds

COLUMNS = "chain", "number", "at", "user", "address", "action", "exams", "status", "previous"
_ONE_VISIT = timedelta(minutes=10)
_EXAM_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_INSERT = f"insert or ignore into accesses values ({', '.join(f':{name}' for name in COLUMNS)})"


@dataclass(frozen=True)
class Search:
    exam: str = ""
    """The start of its id."""
    person: str = ""
    first_day: date | None = None
    last_day: date | None = None


def log_access(
    folder: Path,
    user: str | None,
    address: str | None,
    action: str,
    exams: Sequence[str] = (),
    status: int = 200,
    once_a_visit: bool = False,
) -> None:
    """`action` is in our own words, and never in any that were typed."""
    row = {"user": user, "address": address, "action": action, "exams": json.dumps(exams)}
    with open_operations_db(folder) as operations:
        if not (once_a_visit and _was_just_logged(operations, row | {"status": status})):
            _append(operations, DeviceKey(folder), [row | {"status": status, "at": now()}])


def search_log(folder: Path, search: Search, skipped: int = 0, most: int = -1) -> list[Row]:
    """The newest first."""
    query = """
        select * from accesses where at >= ? and at < ? || '~' and instr(exams, ?)
            and instr(coalesce(user, ''), ?)
        order by at desc, rowid desc limit ? offset ?
    """
    days = day_bounds(search.first_day, search.last_day)
    names = search.exam and f'"{search.exam.lower()}', search.person.casefold()
    with open_operations_db(folder) as operations:
        _append(operations, DeviceKey(folder), [])
        found = operations.query(query, [*days, *names, most, skipped])
        return [row | {"exams": json.loads(row["exams"])} for row in found]


def all_rows(folder: Path) -> Iterator[Row]:
    with open_operations_db(folder) as operations:
        _append(operations, DeviceKey(folder), [])
        return _in_order(operations.conn)


def take_rows(folder: Path, rows: Sequence[Row]) -> None:
    """From a backup, in order. The end of each chain is signed anew, unless ours is longer."""
    key = DeviceKey(folder)
    with open_operations_db(folder) as operations, operations.atomic():
        operations.conn.executemany(_INSERT, rows)
        known = dict(operations.execute("select chain, number from access_heads").fetchall())
        for last in {row["chain"]: row for row in rows}.values():
            if last["number"] > known.get(last["chain"], 0):
                _sign_head(operations, key, last)


def log_problems(folder: Path, signer: str) -> Iterator[str]:
    if not (path := folder / OPERATIONS_DB).is_file():
        return
    try:
        # Not read-only, since a write that was killed must first be rolled back.
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True)) as db:
            db.execute("begin")  # one snapshot, while the console goes on adding
            if not db.execute("select 1 from sqlite_master where name glob 'access?*'").fetchone():
                return  # an earlier release's
            heads = db.execute("select * from access_heads").fetchall()
            rows = _in_order(db)
    except sqlite3.Error as error:
        yield f"the access log: it cannot be read ({error})"
        return
    ends: dict[str, tuple[int, str]] = {}
    yield from breaks_in(rows, ends)
    signed = {h[0]: h[1:3] for h in heads if is_signed(signer, "access", h[:3], h[3])}
    if signed != ends or len(signed) < len(heads):
        yield "the access log: its newest rows were edited, added or removed"


def breaks_in(rows: Iterable[Row], ends: dict[str, tuple[int, str]]) -> Iterator[str]:
    """Fills `ends` with each chain's last number and hash."""
    for row in rows:
        number, hashed = ends.get(row["chain"], (0, ""))
        if row["number"] != number + 1:
            yield f"the access log: the rows after row {number} were removed or renumbered"
        elif row["previous"] != hashed:
            yield f"the access log: row {number} or the next was edited"
        ends[row["chain"]] = row["number"] if isinstance(row["number"], int) else 0, _hash(row)


def _in_order(db: sqlite3.Connection) -> Iterator[Row]:
    """All are read at once, so the database may then be closed."""
    rows = db.execute("select * from accesses order by chain, number").fetchall()
    return (dict(zip(COLUMNS, row, strict=True)) for row in rows)


def _was_just_logged(operations: Database, row: Row) -> bool:
    query = """
        select 1 from accesses where at between :since and :now and user is :user
            and address is :address and action = :action and exams = :exams and status = :status
    """
    since = (datetime.fromisoformat(at := now()) - _ONE_VISIT).isoformat()
    return bool(operations.execute(query, row | {"since": since, "now": at}).fetchone())


def _append(operations: Database, key: DeviceKey, rows: list[Row]) -> None:
    """Rows that an earlier release left in its own table join the chain first."""
    if not (rows or operations.execute("select 1 from access limit 1").fetchone()):
        return
    with operations.atomic():
        operations.execute(
            "insert or ignore into marks values ('access_chain', ?)", [secrets.token_hex(4)]
        )
        (chain,) = operations.execute(
            "select value from marks where name = 'access_chain'"
        ).fetchone()
        query = "select number, hash, signature from access_heads where chain = ?"
        number, hashed, signature = operations.execute(query, [chain]).fetchone() or (0, "", "")
        if number and not is_signed(key.public, "access", [chain, number, hashed], signature):
            hashed = "unsigned"  # or this would put a good signature on a forged end
        rows = [*map(_from_a_request, operations.query("select * from access order by id")), *rows]
        for row in rows:
            row |= {"chain": chain, "number": (number := number + 1), "previous": hashed}
            hashed = _hash(row)
        operations.conn.executemany(_INSERT, rows)
        operations.execute("delete from access")
        if rows:
            _sign_head(operations, key, rows[-1])


def _from_a_request(row: Row) -> Row:
    exams = list(dict.fromkeys(_EXAM_ID.findall(row["request"])))
    return row | {"action": row["request"], "exams": json.dumps(exams)}


def _sign_head(operations: Database, key: DeviceKey, last: Row) -> None:
    head = [last["chain"], last["number"], _hash(last)]
    query = "replace into access_heads values (?, ?, ?, ?)"
    operations.execute(query, [*head, key.sign("access", head)])


def _hash(row: Row) -> str:
    return sha256(canonical([row[name] for name in COLUMNS]))
