"""USB sticks that the box exports to when they are inserted."""

import json
import secrets
from collections.abc import Iterable, Iterator
from pathlib import Path

from appliance.errors import UserError
from appliance.export.bundle import own_folder
from appliance.export.erasing import finish_erasures
from appliance.export.exporter import Exporter, Outcome
from appliance.files import sha256, write_synced
from appliance.records.desk import open_desk
from appliance.records.journal import now
from appliance.records.keys import DeviceKey

_LARGEST_TOKEN_BYTES = 200


def enrol(data_dir: Path, mount: Path, identified: bool) -> str:
    """Returns the stick's id. The box keeps only that, which is a hash of the stick's token."""
    if not mount.is_dir():
        raise UserError(f"there is no folder at {mount}; mount the stick")
    token = json.dumps({"token": secrets.token_hex(32)}).encode()
    with open_desk(data_dir) as desk:
        write_synced(mount / _token_name(data_dir), token)
        desk.execute("insert into sticks values (?, ?, ?)", [_id_of(token), now(), identified])
    return _id_of(token)


def enrolled_in(data_dir: Path, roots: Iterable[str]) -> Iterator[tuple[Path, str, bool]]:
    """Each enrolled stick that is mounted: where, its id, and whether it may hold identities."""
    with open_desk(data_dir) as desk:
        sticks = {row["id"]: bool(row["identified"]) for row in desk.query("select * from sticks")}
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
