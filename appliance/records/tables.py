"""The names that the record's parts share."""

from typing import Any

Row = dict[str, Any]
Rows = dict[str, list[Row]]
"""One exam's, by table, as stored."""

DATABASE = "records.db"
LOCK = "records.lock"
"""Held by the one process that is recording exams."""

TIMED_TABLES = (
    "sites", "traces", "findings", "sightings", "characterisations", "pauses", "attachments",
    "photos", "gaps", "actions", "prompts", "doubts", "faults", "progress", "endings",
)  # fmt: skip
EXAM_TABLES = ("exams", *TIMED_TABLES, "reviews")
MEDIA_TABLES = ("photos", "attachments")
WHOLE_RECORD = ""
"""Stands for an exam's id in the rows of `log`."""


def exam_column(table: str) -> str:
    return "id" if table == "exams" else "exam_id"
