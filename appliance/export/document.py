"""An exam as it leaves the box: under keyed pseudonyms, unless identities were asked for."""

from pathlib import Path

from appliance.records.document import document_of
from appliance.records.keys import Pseudonyms
from appliance.records.reader import RecordReader
from appliance.records.review_state import case_of, opened
from appliance.records.tables import MEDIA_TABLES, Row
from appliance.wording import notices

FORMAT = 1


def outward(record: RecordReader, exam_id: str, pseudonyms: Pseudonyms, identified: bool) -> Row:
    """A pseudonymous exam is built without its private rows, so nothing of them can slip out."""
    exam = record.exam(exam_id, identified)
    reviews = opened(record.table("reviews", exam_id), record.private(exam_id))
    case, pseudonyms = case_of(reviews) or {}, pseudonyms.for_exam(reviews)
    return {
        "format": FORMAT,
        "notices": notices(exam["origin"], exam["grades"]),
        **exam,
        "pseudonyms": {
            kind: pseudonyms.of(kind, case.get(kind, ""))
            for kind in ("accession", "endoscopist", "patient_id")
        },
    }


def without_private(exported: Row, saved: Row) -> Row:
    """An exported exam again, from rows that have since lost some of their private parts."""
    exam = document_of(saved["rows"], saved["private"])
    named = {row["file"] for table in MEDIA_TABLES for row in exported[table]}
    files = {row["file"] for table in MEDIA_TABLES for row in exam[table] if row["file"]}
    present = {file for file in files if Path(file).name in named}
    pseudonyms = (
        exported["pseudonyms"] if exam["case"] else dict.fromkeys(exported["pseudonyms"], "")
    )
    return with_file_names(exported | exam | {"pseudonyms": pseudonyms}, present)


def with_file_names(exam: Row, present: set[str]) -> Row:
    """Files are named from the exam's own folder. One that is not `present` is null."""

    def renamed(rows: list[Row], *keys: str) -> list[Row]:
        return [
            row | {key: Path(row[key]).name if row[key] in present else None for key in keys}
            for row in rows
        ]

    return exam | {
        "photos": renamed(exam["photos"], "file"),
        "attachments": renamed(exam["attachments"], "file"),
        "findings": renamed(exam["findings"], "photo", "clip"),
        "characterisations": renamed(exam["characterisations"], "heat_map"),
        "protocol": exam["protocol"] | {"sites": renamed(exam["protocol"]["sites"], "photo")},
    }
