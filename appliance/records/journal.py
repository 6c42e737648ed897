"""The one way to add to the record: under a lock, in a transaction, chained, signed and synced."""

import fcntl
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from appliance.errors import UserError
from appliance.files import sha256, sync_folder, write_synced
from appliance.records import chain
from appliance.records.disk_reserve import keep_reserve
from appliance.records.keys import DeviceKey, canonical
from appliance.records.schema import explaining, migrations, refuse_newer, refuse_unchained
from appliance.records.tables import DATABASE, WHOLE_RECORD, Row, exam_column

# Older SQLite can corrupt a database that two connections write or checkpoint together.
_TURN = "records.turn"


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def commitment_to(salt: str, value: str) -> str:
    return sha256(canonical([salt, value]))


@contextmanager
def write_lock(folder: Path) -> Iterator[None]:
    with (folder / _TURN).open("ab") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        yield


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._entries: list[chain.Entry] = []
        with explaining(folder), ExitStack() as opened:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with write_lock(folder):
                _create(folder / DATABASE)
                connection = sqlite3.connect(folder / DATABASE, check_same_thread=False)
                self.db = Database(opened.enter_context(closing(connection)), execute_plugins=False)
                self.db.enable_wal()
                for pragma in ("synchronous = full", "foreign_keys = on", "secure_delete = on"):
                    self.db.execute(f"pragma {pragma}")
                self.key = DeviceKey(folder)
                refuse_unchained(self.db, folder)
                if migrations.pending(self.db):
                    migrations.apply(self.db)
                refuse_newer(self.db, folder)
                keep_reserve(folder)
            opened.pop_all()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All that is added within it is stored, or none."""
        with write_lock(self.folder):
            self._entries = []
            with self.db.atomic():
                yield
                if not self._entries:
                    return
                head = self._head()
                head = chain.extend(self.db, self.key, head, self._entries)
            with suppress(OSError):  # the rows are safe, and the next commit brings the seal up
                chain.write_seal(self.folder, self.key, head)

    def add(self, table: str, row: Row) -> None:
        values = [json.dumps(v) if isinstance(v, dict | list | tuple) else v for v in row.values()]
        columns, marks = ", ".join(f"[{name}]" for name in row), ", ".join("?" * len(row))
        added = self.db.execute(f"insert into {table} ({columns}) values ({marks})", values)
        # As SQLite gives it back, which is how it will be checked.
        (stored,) = self.db.query(f"select * from {table} where rowid = ?", [added.lastrowid])
        self._entries.append((row[exam_column(table)], table, chain.row_digest(table, stored)))

    def add_review(
        self, exam_id: str, kind: str, detail: Row, private: Row | None = None, at: str = ""
    ) -> None:
        """What is private stays outside the chain, which holds only a salted hash of it."""
        commitment = None
        if private:
            salt, value = os.urandom(16).hex(), json.dumps(private, ensure_ascii=False)
            commitment = commitment_to(salt, value)
            self.keep_private(
                {"commitment": commitment, "exam_id": exam_id, "salt": salt, "value": value}
            )
        row = {"exam_id": exam_id, "at": at or now(), "kind": kind, "detail": detail}
        self.add("reviews", row | {"commitment": commitment})

    def keep_private(self, row: Row) -> None:
        self.db.execute("replace into private values (:commitment, :exam_id, :salt, :value)", row)

    def log(self, kind: str, subject: str | None = None, **detail: Any) -> None:
        row = {"exam_id": WHOLE_RECORD, "at": now(), "kind": kind, "subject": subject}
        self.add("log", row | {"detail": detail})

    def store_file(self, file: str, content: bytes) -> None:
        """Before its row, so that no row ever names a missing file."""
        path = self.folder / file
        if not path.parent.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            sync_folder(path.parent.parent)
            sync_folder(self.folder)
        write_synced(path, content)

    def empty_wal(self) -> None:
        """Deleted text lingers in the write-ahead log until that is emptied."""
        with write_lock(self.folder):
            if self.db.execute("pragma wal_checkpoint(truncate)").fetchone()[0]:
                raise UserError(
                    "a long reading keeps a copy in records.db-wal; do this again later"
                )

    def close(self) -> None:
        with closing(self.db), suppress(OSError), write_lock(self.folder):
            self.db.close()  # closing may checkpoint

    def _head(self) -> tuple[int, str]:
        """The link to build on. After tampering it is the seal's, so that the gap still shows."""
        head, seal = chain.last_link(self.db), chain.read_seal(self.folder)
        if seal is None or seal["signer"] != self.key.public:
            self.log("seal_lost")
        elif seal["link"] >= head[0]:
            return seal["link"], seal["hash"]
        return head


def _create(path: Path) -> None:
    """Atomically, so that a kill at the first start leaves nothing half made."""
    if not path.exists():
        draft = path.with_name(f".{path.name}.new")
        with closing(sqlite3.connect(draft)) as connection:
            migrations.apply(Database(connection))
        draft.replace(path)
        sync_folder(path.parent)


@contextmanager
def open_journal(folder: Path) -> Iterator[Journal]:
    """For adding to a record that already exists."""
    if not (folder / DATABASE).is_file():
        raise UserError(f"there is no record in {folder}; check --data-dir")
    with closing(Journal(folder)) as journal, explaining(folder, sqlite3.Error):
        yield journal
