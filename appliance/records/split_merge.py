"""Splitting and merging. New exams are cut from the old, which stay and are marked replaced."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from appliance.clinical.wording import clock
from appliance.errors import UserError
from appliance.records.carried_entries import entries_to_carry, pooled, renumbered, shared_out
from appliance.records.cut_rows import cut_in_two, joined
from appliance.records.entries import detail_of
from appliance.records.exam_model import RecordedExam
from appliance.records.folding import fold_exam
from appliance.records.journal import Journal
from appliance.records.reader import RecordReader, stored_file
from appliance.records.reviews import adding_to_record, finished_exam
from appliance.records.tables import MEDIA_TABLES, TIMED_TABLES, Row, Rows
from appliance.records.verify import exam_problems

_LONGEST_BREAK_S = 30 * 60
_ALIKE = ("origin", "pack", "protocol", "record_only", "device")


@dataclass(frozen=True)
class Recut:
    """What a split or a merge would do."""

    old: list[RecordedExam]
    parts: list[tuple[Rows, list[Row]]]
    """The rows and the entries of each new exam."""

    @property
    def new(self) -> list[RecordedExam]:
        def folded(rows: Rows, entries: list[Row]) -> RecordedExam:
            reviews = [
                entry | {"detail": json.dumps(detail_of(entry) | _private(entry))}
                for entry in entries
            ]
            return fold_exam(rows | {"reviews": reviews})

        return [folded(*part) for part in self.parts]


def plan_split(record: RecordReader, exam_id: str, at_s: float, owner: int = 0) -> Recut:
    """The case goes to the first part or, with an `owner` of 1, to the second."""
    exam = finished_exam(record, exam_id)
    if not 0 < at_s < exam.duration_s:
        raise UserError(f"the exam lasts {clock(exam.duration_s)}; give a time within it")
    entries = shared_out(exam, entries_to_carry(exam, record.entries(exam.id)), at_s, owner)
    return Recut([exam], list(zip(cut_in_two(record.rows(exam.id), at_s), entries, strict=True)))


def plan_merge(record: RecordReader, exam_ids: Sequence[str]) -> Recut:
    exams = sorted((finished_exam(record, name) for name in exam_ids), key=attrgetter("start"))
    first, second = exams
    a, b = record.rows(first.id), record.rows(second.id)
    offset_s = (second.start - first.start).total_seconds()
    if first.id == second.id:
        raise UserError("an exam cannot be merged with itself; choose another")
    if unlike := [key for key in _ALIKE if a["exams"][0][key] != b["exams"][0][key]]:
        raise UserError(f"these exams differ in {unlike[0]}, so they cannot be merged")
    if first.imported != second.imported:
        raise UserError("these exams were not imported together; list both as parts of one exam")
    if offset_s - first.duration_s > _LONGEST_BREAK_S:
        raise UserError("over 30 minutes lie between these exams, so they cannot be merged")
    for key in ("accession", "patient_id"):
        if len({getattr(exam.case, key, "") for exam in exams} - {""}) > 1:
            raise UserError("these exams have different cases; correct one of those first")
    early, late = (entries_to_carry(exam, record.entries(exam.id)) for exam in exams)
    numbers = [f.number for f in first.findings] + [f.number for f in first.review.findings]
    # Real jars bear these numbers, so they change only if they must.
    jars, later_jars = _jar_numbers(a, early), _jar_numbers(b, late)
    steps = max(numbers, default=0), max(jars) if jars & later_jars else 0
    rows = joined(a, b, max(offset_s, first.duration_s), *steps)
    return Recut(exams, [(rows, pooled(exams, [*early, *renumbered(late, *steps)]))])


def split(folder: Path, exam_id: str, at_s: float, by: str, owner: int = 0) -> list[str]:
    with adding_to_record(folder) as (journal, record):
        return _carry_out(journal, record, plan_split(record, exam_id, at_s, owner), by)


def merge(folder: Path, exam_ids: Sequence[str], by: str) -> str:
    with adding_to_record(folder) as (journal, record):
        return _carry_out(journal, record, plan_merge(record, exam_ids), by)[0]


def plan_undo(record: RecordReader, exam_id: str) -> tuple[list[RecordedExam], list[RecordedExam]]:
    """The exams that the split or merge made, and those that would stand again."""
    if not (old := list(map(record.find, finished_exam(record, exam_id).review.derived_from))):
        raise UserError("this exam came from no split or merge, so there is nothing to undo")
    sources = list(map(record.exam, old))
    made = [record.exam(record.find(name)) for name in sources[0].review.replaced_by]
    for exam in made:
        if exam.review.replaced_by:
            raise UserError(f"exam {exam.id[:8]} has been cut again; undo that first")
        if exam.review.versions or exam.review.sent_at:
            raise UserError(f"exam {exam.id[:8]} has been signed or sent; split or merge it anew")
    return made, sources


def undo(folder: Path, exam_id: str, by: str) -> list[str]:
    """The exams that were made stay, marked replaced, with anything entered on them since."""
    with adding_to_record(folder) as (journal, record):
        made, sources = plan_undo(record, exam_id)
        old_ids = [exam.id for exam in sources]
        for exam in made:
            journal.add_review(exam.id, "replaced", {"exams": old_ids}, {"by": by})
        for old_id in old_ids:
            journal.add_review(old_id, "replaced", {"exams": []}, {"by": by})
    return old_ids


def add_copy(journal: Journal, new_id: str, rows: Rows, files: Path) -> None:
    """An exam of these rows, less its entries. `files` is the record that has their pictures."""
    journal.add("exams", rows["exams"][0] | {"id": new_id})
    for table in TIMED_TABLES:
        for row in rows[table]:
            copy = {key: value for key, value in row.items() if key != "id"}
            if table in MEDIA_TABLES:  # its own copy, so that either exam can be removed alone
                copy["file"] = f"photos/{new_id}/{Path(row['file']).name}"
                journal.store_file(copy["file"], stored_file(row, files) or b"")
            journal.add(table, copy | {"exam_id": new_id})


def _jar_numbers(rows: Rows, entries: Sequence[Row]) -> set[int]:
    typed = (entry["number"] for entry in entries if entry["kind"] == "jar")
    return {piece["jar"] for piece in rows["biopsies"]}.union(typed)


def _private(entry: Row) -> Row:
    return {key: entry[key] for key in ("by", "text", "identity") if entry[key]}


def _carry_out(journal: Journal, record: RecordReader, recut: Recut, by: str) -> list[str]:
    old_ids = [exam.id for exam in recut.old]
    for old_id in old_ids:  # or copying would put a fresh seal on tampered rows
        if problems := exam_problems(record, old_id, journal.key.public, journal.folder):
            raise UserError(f"{problems[0]}; see `verify`")
    new_ids = [str(uuid.uuid4()) for _ in recut.parts]
    for new_id, (rows, entries) in zip(new_ids, recut.parts, strict=True):
        add_copy(journal, new_id, rows, journal.folder)
        for entry in entries:
            journal.add_review(
                new_id, entry["kind"], detail_of(entry), _private(entry), entry["at"]
            )
        journal.add_review(new_id, "derived", {"exams": old_ids}, {"by": by})
    for old_id in old_ids:
        journal.add_review(old_id, "replaced", {"exams": new_ids}, {"by": by})
    return new_ids
