"""An exam as it leaves the box: under keyed pseudonyms, unless identities were asked for."""

import json
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict

from appliance.clinical.wording import notices
from appliance.export import bundle
from appliance.records.exam_model import RecordedExam
from appliance.records.folding import UnreadableExamError, fold_exam
from appliance.records.keys import Pseudonyms
from appliance.records.reader import RecordReader
from appliance.records.review_model import Case, Model
from appliance.records.review_state import case_of
from appliance.records.tables import Row


class PseudonymousCase(Model):
    """Each is empty where the exam has no such identity."""

    accession: str
    endoscopist: str
    patient_id: str


class ExportedExam(RecordedExam):
    """Later versions may add keys. Times are seconds from insertion."""

    model_config = ConfigDict(title="A gastrowatch exam")

    format: Literal[1]
    notices: list[str]
    pseudonyms: PseudonymousCase

    @property
    def known_as(self) -> Case | PseudonymousCase:
        return self.case or self.pseudonyms

    def as_file(self, present: Container[str | None]) -> bytes:
        """Files are named from the exam's own folder. One that is not `present` is null."""
        exam = self.as_json()
        for rows, keys in (
            (exam["photos"] + exam["attachments"] + exam["strip"], ["file"]),
            (exam["findings"] + exam["review"]["findings"], ["photo", "clip"]),
            (exam["characterisations"], ["heat_map"]),
            (exam["protocol"]["sites"], ["photo"]),
            (exam["review"]["jars"], ["photo"]),
        ):
            for row in rows:
                row |= {key: Path(row[key]).name if row[key] in present else None for key in keys}
        return bundle.as_json(exam, indent=2)


def exam_schema() -> bytes:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | ExportedExam.model_json_schema(), indent=2).encode() + b"\n"


def exported_exam(
    record: RecordReader, exam_id: str, pseudonyms: Pseudonyms, identified: bool, version: int = 0
) -> ExportedExam:
    """A pseudonymous exam is built without its private rows, so nothing of them can slip out."""
    reviews = record.entries(exam_id, version)
    case, key = case_of(reviews) or {}, pseudonyms.for_exam(reviews)
    names = {kind: key.of(kind, case.get(kind, "")) for kind in PseudonymousCase.model_fields}
    return _exported(record.exam(exam_id, identified, version), PseudonymousCase(**names))


def read_exported(folder: Path) -> ExportedExam:
    """One that an earlier release wrote is worked out again from its rows, to have every key."""
    exam = ExportedExam.model_validate_json((folder / bundle.EXAM).read_bytes())
    if exam.review.seen is None:
        with suppress(OSError, ValueError, LookupError, UnreadableExamError):  # `verify` names it
            saved = json.loads((folder / bundle.RECORD).read_bytes())
            again = _exported(fold_exam(saved["rows"], saved["private"] or ()), exam.pseudonyms)
            return ExportedExam.model_validate_json(again.as_file(_still_there(exam, again)))
    return exam


def _still_there(was: ExportedExam, exam: RecordedExam) -> set[str]:
    named = {item.file for item in was.media}
    return {item.file for item in exam.media if item.file and Path(item.file).name in named}


def without_private(file: bytes, saved: Row) -> bytes:
    """An exam.json again, from rows that have since lost some of their private parts."""
    was, exam = ExportedExam.model_validate_json(file), fold_exam(saved["rows"], saved["private"])
    nobody = PseudonymousCase(accession="", endoscopist="", patient_id="")
    return _exported(exam, was.pseudonyms if exam.case else nobody).as_file(_still_there(was, exam))


def _exported(exam: RecordedExam, pseudonyms: PseudonymousCase) -> ExportedExam:
    said = notices(exam.origin, exam.grades, exam.pack)
    return ExportedExam(**vars(exam), format=1, notices=said, pseudonyms=pseudonyms)
