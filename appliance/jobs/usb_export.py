"""USB sticks that the box exports to when they are inserted."""

import json
import secrets
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from appliance.control.client import show_notice
from appliance.errors import UserError
from appliance.export.bundle import own_folder
from appliance.export.erasing import finish_erasures
from appliance.export.exporter import Exporter, Outcome
from appliance.files import sha256, write_synced
from appliance.jobs.scheduler import note_trouble
from appliance.language.phrase import Phrase
from appliance.records.journal import now
from appliance.records.keys import DeviceKey
from appliance.records.operations_db import open_operations_db

_LARGEST_TOKEN_BYTES = 200


class StickWatcher:
    """Exports once to each enrolled stick, each time that it is inserted."""

    def __init__(self, data_dir: Path, roots: Sequence[str]) -> None:
        self._data_dir, self._roots = data_dir, roots
        self._served: set[str] = set()

    def export_to_new(self) -> None:
        folder = self._data_dir
        present = list(enrolled_in(folder, self._roots))
        self._served &= {name for _, name, _ in present}
        for mount, name, identified in present:
            if name in self._served:
                continue
            self._served.add(name)
            show_notice(folder, Phrase("Exporting to the USB stick. Leave it in"), 3600)
            said = Phrase("The USB export failed. See the console")
            try:
                export_to(folder, mount, identified).raise_problems()
                said = Phrase("The USB export is done. Take the stick out")
                note_trouble(folder, "the last stick", None)
            except UserError as error:
                note_trouble(folder, "the last stick", f"USB export: {error}")
            finally:
                show_notice(folder, said, 120)


def enrol(data_dir: Path, mount: Path, identified: bool) -> str:
    """Returns the stick's id. The box keeps only that, which is a hash of the stick's token."""
    if not mount.is_dir():
        raise UserError(f"there is no folder at {mount}; mount the stick")
    token = json.dumps({"token": secrets.token_hex(32)}).encode()
    with open_operations_db(data_dir) as operations:
        write_synced(mount / _token_name(data_dir), token)
        operations.execute(
            "insert into sticks values (?, ?, ?)", [_id_of(token), now(), identified]
        )
    return _id_of(token)


def revoke(data_dir: Path, stick_id: str) -> None:
    with open_operations_db(data_dir) as operations:
        if not operations.execute("delete from sticks where id = ?", [stick_id]).rowcount:
            raise UserError(f"no stick {stick_id} is enrolled; see `sticks list`")


def enrolled(data_dir: Path) -> list[tuple[str, str, bool]]:
    """Each stick's id, when it was enrolled, and whether it may hold identities."""
    with open_operations_db(data_dir) as operations:
        rows = operations.execute("select id, enrolled_at, identified from sticks")
        return [(name, enrolled_at, bool(identified)) for name, enrolled_at, identified in rows]


def enrolled_in(data_dir: Path, roots: Iterable[str]) -> Iterator[tuple[Path, str, bool]]:
    """Each enrolled stick that is mounted: where, its id, and whether it may hold identities."""
    sticks = {name: identified for name, _, identified in enrolled(data_dir)}
    if not sticks:
        return
    name = _token_name(data_dir)
    for root in map(Path, roots):
        for path in (*root.glob(f"*/{name}"), *root.glob(f"*/*/{name}")):
            small = path.is_file() and path.stat().st_size <= _LARGEST_TOKEN_BYTES
            if small and (stick := _id_of(path.read_bytes())) in sticks:
                yield path.parent, stick, sticks[stick]


def export_to(data_dir: Path, mount: Path, identified: bool) -> Outcome:
    outcome = Exporter(data_dir, identified).export_all(mount)
    if identified:  # the stick may hold exams that retention has since removed from the box
        outcome.problems += finish_erasures(data_dir, [mount])
    if not (mount / _token_name(data_dir)).exists():  # its mount point can outlast it
        raise UserError("the stick was taken out too soon; insert it again")
    return outcome


def _token_name(data_dir: Path) -> str:
    return f"{own_folder(Path(), DeviceKey(data_dir))}.stick"


def _id_of(token: bytes) -> str:
    return sha256(token)[:24]
