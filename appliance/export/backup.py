"""A backup is a bundle with identities. Each run checks what is there, and mends what it can."""

import math
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from appliance.export import backup_places, bundle
from appliance.export.access_log_copy import copy_access_log
from appliance.export.erasing import finish_erasures
from appliance.export.exporter import Exporter, Outcome
from appliance.files import sha256
from appliance.records.disk_reserve import use_reserve
from appliance.records.journal import now, open_journal
from appliance.records.keys import DeviceKey, canonical
from appliance.records.operations_db import open_operations_db
from appliance.records.reader import LOST, read_record
from appliance.records.tables import Row

_RUNS_TO_HASH_ALL = 30


def back_up(
    data_dir: Path, place: Path, by_hand: bool = True, accept_loss: bool = False
) -> Outcome:
    """The daily run is not `by_hand`: it starts no new backup, and hashes only some files again."""
    use_reserve(data_dir)
    exporter = Exporter(data_dir, identified=True, formats=(), backup=True)
    own = backup_places.claim(data_dir, place, by_hand)
    with read_record(data_dir) as record:
        exam_ids, pruned = record.ids(), record.tombstones()
    with bundle.locked(own, private=True):
        bundle.tidy(own)
        due = {*exam_ids, *pruned} if by_hand else _due(data_dir, own, [*exam_ids, *pruned])
        lost = list(_lost(data_dir, own, {name: pruned[name] for name in due if name in pruned}))
    if accept_loss:
        _accept_loss(data_dir, lost)
        lost = []
    # Its manifest goes on listing what is lost, so that `verify` shows the loss too.
    outcome = exporter.export(exam_ids, own, due, {name: pruned[name]["bundle"] for name in lost})
    outcome.problems += finish_erasures(data_dir)
    outcome.problems += _copy_log(data_dir, own)
    outcome.problems[:0] = [
        f"exam {name} is no longer on the box, and is missing or damaged in {place}; mount another "
        "backup that has it and back up again, or else add --accept-loss"
        for name in lost
    ]
    _note_checked(data_dir, own, due, unsound={*lost, *outcome.unsound})
    backup_places.note_fault(data_dir, place, next(iter(outcome.problems), None))
    if not outcome.problems:
        with open_operations_db(data_dir) as operations:
            operations.execute("replace into marks values ('backed_up_at', ?)", [now()])
    return outcome


def _copy_log(data_dir: Path, own: Path) -> list[str]:
    try:
        with bundle.locked(own, private=True):
            copy_access_log(data_dir, own)
    except OSError as error:
        return [f"cannot copy the access log to {own}: {error.strerror}"]
    return []


def _due(data_dir: Path, own: Path, exam_ids: Sequence[str]) -> set[str]:
    """Those with a file that has gone or changed in size, and those hashed longest ago."""
    with open_operations_db(data_dir) as operations:
        query = "select exam_id, listing from checked where folder = ? order by turn"
        known = dict(operations.execute(query, [str(own.resolve())]).fetchall())
    due = {name for name in exam_ids if known.get(name) != _listing(own / name)}
    unchanged = {*exam_ids} - due
    in_turn = [name for name in known if name in unchanged]
    return due.union(in_turn[: math.ceil(len(exam_ids) / _RUNS_TO_HASH_ALL)])


def _note_checked(data_dir: Path, own: Path, due: Collection[str], unsound: set[str]) -> None:
    with open_operations_db(data_dir) as operations, operations.atomic():
        (last,) = operations.execute("select coalesce(max(turn), 0) from checked").fetchone()
        for name in due:
            listing = None if name in unsound else _listing(own / name)
            row = [str(own.resolve()), name, listing, last + 1]
            operations.execute("replace into checked values (?, ?, ?, ?)", row)


def _listing(folder: Path) -> str:
    sizes = {name: (folder / name).stat().st_size for name in bundle.files_in(folder)}
    return sha256(canonical(sizes))[:24]


def _lost(data_dir: Path, own: Path, pruned: dict[str, Row]) -> Iterator[str]:
    """Pruned exams that are not whole here, and could not be copied from another backup."""
    key = DeviceKey(data_dir)
    others = [bundle.own_folder(place, key) for place in backup_places.known_places(data_dir)]
    for name, tombstone in pruned.items():
        copies = (folder / name for folder in (own, *others))
        sound = next((copy for copy in copies if _is_as_pruned(copy, key, tombstone)), None)
        if sound is None:
            yield name
        elif sound != own / name:
            files = {file: (sound / file).read_bytes() for file in bundle.files_in(sound)}
            bundle.replace_folder(own / name, files)


def _is_as_pruned(folder: Path, key: DeviceKey, tombstone: Row) -> bool:
    """Each backup has a manifest of its own, so the exam's last link is what must agree."""
    manifest = bundle.read_manifest(folder) or {}
    same = manifest.get("whole") and manifest.get("head") == tombstone["head"]
    return bool(same and manifest["identified"]) and not bundle.folder_problems(folder, key.public)


def _accept_loss(data_dir: Path, exam_ids: Sequence[str]) -> None:
    with open_journal(data_dir) as journal, journal.transaction():
        for exam_id in exam_ids:
            journal.log(LOST, exam_id)
