"""An erasure, as the record keeps it, so that it also reaches copies that turn up later."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from pydantic import BaseModel

from appliance.files import sha256
from appliance.records.entries import latest, with_private_parts
from appliance.records.journal import Journal
from appliance.records.keys import canonical
from appliance.records.private_rows import forget, not_erased
from appliance.records.reader import RecordReader
from appliance.records.tables import WHOLE_RECORD, Row

_KIND = "erased"


@dataclass(frozen=True)
class PrivateParts:
    """All that one copy of an exam holds of people."""

    exam_id: str
    started_at: str
    stored_reviews: Sequence[Row]
    private: Sequence[Row]

    @cached_property
    def reviews(self) -> list[Row]:
        return with_private_parts(self.stored_reviews, self.private)

    @property
    def identity(self) -> Row | None:
        """None if its case names no patient."""
        identity = latest(self.reviews, "case").get("identity") or {}
        named = any(identity.get(key) for key in ("accession", "patient_id", "patient_name"))
        return identity if named else None

    @property
    def commitments(self) -> set[str]:
        return {row["commitment"] for row in self.private}


class Erasure(BaseModel):
    """It holds the patient's numbers only as salted hashes."""

    id: str
    at: datetime
    patient_ids: set[str] = set()
    other_marks: set[str] = set()
    """Accession numbers, and names with birth dates, for a case that has no patient id."""
    exams: set[str] = set()
    """Those that lose all their private parts."""
    commitments: set[str] = set()
    """Every private part that it was known to reach."""

    def learn(self, identity: Row) -> None:
        self.patient_ids |= self._marks(identity["patient_id"])
        self.other_marks |= self._other_marks_of(identity)

    def is_of(self, identity: Row | None) -> bool:
        if identity and identity["patient_id"] and self.patient_ids:
            return self._marks(identity["patient_id"]) <= self.patient_ids
        return bool(identity and self._other_marks_of(identity) & self.other_marks)

    def rows_of_patient(self, reviews: Iterable[Row]) -> set[str]:
        """Cases and scanned codes that are this patient's."""
        return {
            review["commitment"]
            for review in reviews
            if self.is_of(review["identity"])
            or (review["kind"] == "scan" and self._marks(review["text"] or "") & self.other_marks)
        }

    def reach_in(self, copy: PrivateParts, in_record: bool) -> set[str]:
        """Of an exam that is in the record, only the record can say whose it is."""
        # A patient may come back, and an exam may be given a case again.
        before = [r for r in copy.reviews if datetime.fromisoformat(r["at"]) <= self.at]
        erased = latest(copy.reviews, "erase")
        done = erased and datetime.fromisoformat(erased["at"]) >= self.at
        theirs = (
            not in_record and self.is_of(copy.identity) and latest(copy.reviews, "case") in before
        )
        if not done and (copy.exam_id in self.exams or theirs):
            return copy.commitments
        return copy.commitments & (self.commitments | self.rows_of_patient([] if done else before))

    def _other_marks_of(self, identity: Row) -> set[str]:
        name, born = identity["patient_name"], identity["birth_date"]
        return self._marks(identity["accession"], name and born and f"{name} {born}")

    def _marks(self, *values: str | None) -> set[str]:
        return {sha256(canonical([self.id, value.casefold()])) for value in values if value}


def erasures_in(record: RecordReader) -> list[Erasure]:
    rows = (row for row in record.table("log", WHOLE_RECORD) if row["kind"] == _KIND)
    return [Erasure.model_validate_json(row["detail"]) for row in rows]


def reach_of(erasures: Iterable[Erasure], copy: PrivateParts, in_record: bool) -> set[str]:
    return set[str]().union(*(erasure.reach_in(copy, in_record) for erasure in erasures))


def private_parts_in(record: RecordReader, exam_id: str) -> PrivateParts:
    (exam,) = record.table("exams", exam_id)
    reviews, private = record.table("reviews", exam_id), record.private(exam_id)
    return PrivateParts(exam_id, exam["started_at"], reviews, private)


def carry_out(journal: Journal, erasure: Erasure) -> None:
    """Within a transaction: log it, and delete from this record what it names."""
    record = RecordReader(journal.db, recording=True)
    if erasure.id in {known.id for known in erasures_in(record)}:
        return
    journal.log(_KIND, erasure.id, **erasure.model_dump(mode="json"))
    holding = journal.db.execute(
        "select exam_id from private where commitment in (select value from json_each(?))",
        [json.dumps(sorted(erasure.commitments))],
    )
    for exam_id in sorted(erasure.exams.union(name for (name,) in holding.fetchall())):
        if record.table("exams", exam_id):
            copy = private_parts_in(record, exam_id)
            reach = erasure.reach_in(copy, in_record=True)
            whole = exam_id in erasure.exams and reach == copy.commitments
            forget(journal, exam_id, reach, whole)


def erased_by_exam(record: RecordReader) -> dict[str, set[str]]:
    """The private parts that this record has deleted, which no copy should keep."""
    found = record.db.execute(
        "select distinct exam_id from reviews where kind in ('erase', 'forget')"
    )
    erased = {}
    for (exam_id,) in found.fetchall():
        reviews = record.table("reviews", exam_id)
        gone = {r["commitment"] for r in reviews} - {r["commitment"] for r in not_erased(reviews)}
        erased[exam_id] = gone - {None}
    return erased
