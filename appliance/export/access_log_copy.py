"""The access log in a backup: a signed file for each thousand rows."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from appliance.files import sha256, write_synced
from appliance.records import access_log
from appliance.records.keys import DeviceKey, device_id, read_signed
from appliance.records.tables import Row

_FOLDER, _PURPOSE = "access-log", "access rows"
_ROWS_A_FILE = 1000


def copy_access_log(data_dir: Path, backup: Path) -> None:
    """A file only ever gains rows, so damage on the box never spreads."""
    key = DeviceKey(data_dir)
    rows = (row for row in access_log.all_rows(data_dir) if isinstance(row["number"], int))
    for name, own in groupby(rows, _file_of):
        path = backup / _FOLDER / name
        there = (read_signed(path, _PURPOSE) or {}).get("rows", [])
        if more := [row for row in own if not there or row["number"] > there[-1]["number"]]:
            path.parent.mkdir(exist_ok=True)
            write_synced(path, key.signed(_PURPOSE, {"rows": there + more}))


def restore_access_log(data_dir: Path, backup: Path, box: str) -> list[str]:
    problems = list[str]()
    if rows := list(_rows_in(backup, box, problems)):
        access_log.take_rows(data_dir, rows)
    return problems


def access_log_problems(backup: Path, box: str) -> list[str]:
    problems = list[str]()
    breaks = list(access_log.breaks_in(_rows_in(backup, box, problems), {}))
    return problems + [f"{backup}: {problem}" for problem in breaks]


def _file_of(row: Row) -> str:
    return f"{sha256(str(row['chain']).encode())[:8]}-{row['number'] // _ROWS_A_FILE:06}.json"


def _rows_in(backup: Path, box: str, problems: list[str]) -> Iterator[Row]:
    for path in sorted(backup.glob(f"{_FOLDER}/[!.]*.json")):
        if (found := read_signed(path, _PURPOSE)) and device_id(found["signer"]) == box:
            yield from found["rows"]
        else:
            problems.append(f"{path} was changed")
