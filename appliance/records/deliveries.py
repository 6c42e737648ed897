"""Which exams wait to be sent, and which of their objects each peer already has."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from appliance.records.operations_db import open_operations_db
from appliance.records.tables import Row

Destination = Literal["pacs", "fhir"]
TITLES: dict[Destination, str] = {"pacs": "the PACS", "fhir": "the FHIR server"}
_QUEUES = {"pacs": "sends", "fhir": "fhir_sends"}
State = Literal["stored", "committed", "earlier"]
"""An earlier one went with a send that has ended."""


def add_to_queue(folder: Path, to: Destination, exam_id: str) -> None:
    with open_operations_db(folder) as operations:
        operations.execute(f"replace into {_QUEUES[to]} values (?, 0, 0, null)", [exam_id])


def waiting(folder: Path, to: Destination) -> dict[str, Row]:
    with open_operations_db(folder) as operations:
        rows = operations.query(f"select rowid as place, * from {_QUEUES[to]} order by rowid")
        return {row["exam_id"]: row for row in rows}


def note_try(folder: Path, to: Destination, row: Row, error: str | None) -> None:
    """An exam that was queued again meanwhile has a new place, and so stays."""
    which, place = "where exam_id = ? and rowid = ?", [row["exam_id"], row["place"]]
    with open_operations_db(folder) as operations:
        if error:
            change = "set tries = tries + 1, tried_at = ?, error = ?"
            values = [time.time(), error, *place]
            operations.execute(f"update {_QUEUES[to]} {change} {which}", values)
        else:
            operations.execute(f"delete from {_QUEUES[to]} {which}", place)


def forget_deliveries(folder: Path, exam_id: str) -> None:
    with open_operations_db(folder) as operations:
        operations.execute("delete from delivered where exam_id = ?", [exam_id])


def note_commitment(folder: Path, transaction: str, kept: list[str], lost: list[str]) -> bool:
    """Returns whether we asked for it. What the PACS has lost counts as never sent."""
    with open_operations_db(folder) as operations, operations.atomic():
        query = "select exam_id, peer from commitments where transaction_uid = ?"
        if not (asked := operations.execute(query, [transaction]).fetchone()):
            return False
        which = "where exam_id = ? and peer = ? and name = ?"
        for name in kept:
            operations.execute(f"update delivered set state = 'committed' {which}", [*asked, name])
        for name in lost:
            operations.execute(f"delete from delivered {which}", [*asked, name])
    return True


@dataclass(frozen=True)
class Progress:
    """Of one exam at one peer."""

    folder: Path
    exam_id: str
    peer: str

    def states(self) -> dict[str, State]:
        query = "select name, state from delivered where exam_id = ? and peer = ?"
        with open_operations_db(self.folder) as operations:
            return dict(operations.execute(query, [self.exam_id, self.peer]).fetchall())

    def stored(self, *names: str) -> None:
        with open_operations_db(self.folder) as operations, operations.atomic():
            for name in names:
                row = [self.exam_id, self.peer, name]
                operations.execute("replace into delivered values (?, ?, ?, 'stored')", row)

    def asked_to_commit(self, transaction: str) -> None:
        with open_operations_db(self.folder) as operations:
            row = [transaction, self.exam_id, self.peer]
            operations.execute("insert into commitments values (?, ?, ?)", row)

    def finish(self) -> None:
        which, key = "where exam_id = ? and peer = ?", [self.exam_id, self.peer]
        with open_operations_db(self.folder) as operations, operations.atomic():
            operations.execute(f"update delivered set state = 'earlier' {which}", key)
            operations.execute(f"delete from commitments {which}", key)
