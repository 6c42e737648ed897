"""A database that can no longer be used is set aside whole, and recording goes on in a new one."""

import sqlite3
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

from sqlite_utils import Database

from appliance.files import sync_folder
from appliance.records.chain import SEAL
from appliance.records.tables import DATABASE

SET_ASIDE, MENDED = "set_aside", "mended"
"""Kinds of row in the log."""
_PREFIX = "damaged-"
_FOUND = "records.damaged"


def is_damage(error: BaseException | None) -> bool:
    """Python gives a narrower class to all that SQLite reports but a corrupt or foreign file."""
    return error is not None and (
        type(error) is sqlite3.DatabaseError or is_damage(error.__cause__)
    )


def read_afresh(folder: Path, exam_id: str | None) -> None:
    """Raises if the file is unfit. An open connection reads its cache, and would not notice."""
    if (folder / _FOUND).exists():
        raise sqlite3.DatabaseError(f"{DATABASE} is damaged")
    try:
        with closing(read_only(folder)) as connection:
            connection.execute("select max(id) from links").fetchone()
            if exam_id and not has_exam(connection, exam_id):
                raise sqlite3.DatabaseError(f"{DATABASE} was replaced")
    except sqlite3.OperationalError:
        if (folder / DATABASE).exists():  # asked afterwards, since it may go at any moment
            raise
        raise sqlite3.DatabaseError(f"{DATABASE} has gone") from None


def look_for_damage(folder: Path) -> None:
    """Reads every page, which recording never does. Whoever records next acts on what it finds."""
    earlier = set_aside_in(folder)
    try:
        with closing(read_only(folder)) as connection:
            sound = connection.execute("pragma quick_check(1)").fetchone()[0] == "ok"
    except sqlite3.Error as error:
        sound = not is_damage(error)
    if not sound and set_aside_in(folder) == earlier:  # or it is already done
        (folder / _FOUND).touch()


def read_only(folder: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{(folder / DATABASE).resolve().as_uri()}?mode=ro", uri=True)


def has_exam(connection: sqlite3.Connection, exam_id: str) -> bool:
    return bool(connection.execute("select 1 from exams where id = ?", [exam_id]).fetchone())


def set_aside(folder: Path) -> None:
    """The database moves last, so that this can be done again after a power cut. Photos stay."""
    places = (folder / f"{_PREFIX}{number}" for number in count(1))
    place = next(place for place in places if not (place / DATABASE).exists())
    place.mkdir(exist_ok=True)
    for name in (SEAL, f"{DATABASE}-wal", f"{DATABASE}-shm", DATABASE):
        with suppress(FileNotFoundError):
            (folder / name).rename(place / name)
    (place / DATABASE).touch()
    (folder / _FOUND).unlink(missing_ok=True)
    sync_folder(place)
    sync_folder(folder)


def set_aside_in(folder: Path) -> list[Path]:
    return sorted(path.parent for path in folder.glob(f"{_PREFIX}*/{DATABASE}"))


def unmended(db: Database) -> str | None:
    """The folder last set aside, unless something has been restored since."""
    last = db.execute(
        "select kind, json_extract(detail, '$.folder') from log"
        " where subject = ? and json_valid(detail) order by id desc limit 1",
        [DATABASE],
    ).fetchone()
    return str(last[1]) if last and last[0] == SET_ASIDE else None
