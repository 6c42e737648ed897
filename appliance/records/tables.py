"""The names that the record's parts share."""

from datetime import date
from typing import TYPE_CHECKING, Any

from appliance.exam.events import Event

if TYPE_CHECKING:
    from sqlite_utils import Database

Row = dict[str, Any]
Rows = dict[str, list[Row]]
"""One exam's, by table, as stored."""

DATABASE = "records.db"
OPERATIONS_DB = "desk.db"
LOCK = "records.lock"
"""Held by the one process that is recording exams."""

_EVENT_TABLES = [kind.table for kind in Event.__subclasses__()]
TIMED_TABLES = (*(t for t in _EVENT_TABLES if t not in ("exams", "reviews")), "photos", "withheld")
EXAM_TABLES = ("exams", *TIMED_TABLES, "reviews")
MEDIA_TABLES = ("photos", "attachments")
WHOLE_RECORD = ""
"""Stands for an exam's id in the rows of `log`."""


_UNCHAINED_TABLES = ("private", "pending", "links", "log")


def day_bounds(first_day: date | None, last_day: date | None) -> tuple[str, str]:
    """As days are stored. An end that is not given leaves nothing out."""
    return (first_day or date.min).isoformat(), (last_day or date.max).isoformat()


def exam_tables(db: "Database") -> tuple[str, ...]:
    """Ours, then any that a later release added before it was rolled back."""
    found = db.execute(
        "select tables.name from sqlite_master as tables, pragma_table_info(tables.name) as columns"
        " where tables.type = 'table' and columns.name = 'exam_id' order by 1"
    )
    known = *EXAM_TABLES, *_UNCHAINED_TABLES
    return *EXAM_TABLES, *(name for (name,) in found if name not in known)


def exam_column(table: str) -> str:
    return "id" if table == "exams" else "exam_id"
