"""The database of what is not in the record: logins, case lists, queues and the access log."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlite_utils import Database

from appliance.records.schema import explaining
from appliance.records.tables import OPERATIONS_DB

_TABLES = """
create table if not exists listed (accession text primary key, source, listed_at, identity);
create table if not exists users (name text primary key, role, password, failures, failed_at);
create table if not exists sessions (token text primary key, name, used_at);
create table if not exists access (id integer primary key, at, user, address, request, status);
create table if not exists accesses (
    chain, number, at, user, address, action, exams, status, previous, primary key (chain, number)
);
create index if not exists accesses_by_time on accesses (at);
create table if not exists access_heads (chain text primary key, number, hash, signature);
create table if not exists next_case (accession, endoscopist, given_at);
create table if not exists sends (exam_id text primary key, tries, tried_at, error);
create table if not exists fhir_sends (exam_id text primary key, tries, tried_at, error);
create table if not exists delivered (
    exam_id, peer, name, state, primary key (exam_id, peer, name)
);
create table if not exists commitments (transaction_uid text primary key, exam_id, peer);
create table if not exists sticks (id text primary key, enrolled_at, identified);
create table if not exists tallies (exam_id text primary key, tally);
create table if not exists backups (place text primary key, fault);
create table if not exists checked (folder, exam_id, listing, turn, primary key (folder, exam_id));
create table if not exists marks (name text primary key, value);
"""


@contextmanager
def open_operations_db(folder: Path) -> Iterator[Database]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / OPERATIONS_DB
    with explaining(path, sqlite3.Error), closing(sqlite3.connect(path, timeout=20)) as connection:
        connection.executescript(f"pragma secure_delete = on; {_TABLES}")
        yield Database(connection, execute_plugins=False)


def read_marks(folder: Path) -> dict[str, str | None]:
    with open_operations_db(folder) as operations:
        return dict(operations.execute("select name, value from marks").fetchall())
