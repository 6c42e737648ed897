"""An exam as it leaves the box: under keyed pseudonyms, unless identities were asked for."""

from pathlib import Path

from appliance.records.keys import Pseudonyms
from appliance.records.reader import RecordReader
from appliance.records.review_state import case_of, opened
from appliance.records.tables import Row
from appliance.wording import notices

FORMAT = 1


def outward(record: RecordReader, exam_id: str, pseudonyms: Pseudonyms, identified: bool) -> Row:
    """A pseudonymous exam is built without its private rows, so nothing of them can slip out."""
    exam = record.exam(exam_id, identified)
    case = case_of(opened(record.table("reviews", exam_id), record.private(exam_id))) or {}
    return {
        "format": FORMAT,
        "notices": notices(exam["origin"], exam["grades"]),
        **exam,
        "pseudonyms": {
            kind: pseudonyms.of(kind, case.get(kind, ""))
            for kind in ("accession", "endoscopist", "patient_id")
        },
    }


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
