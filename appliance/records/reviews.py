"""What a reviewer may add to a finished exam. Each addition is checked, and is a new row."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from appliance.clinical.anatomy import LESION_LABELS, REGIONS
from appliance.clinical.histology import UNKNOWN_SITE, diagnosis_of
from appliance.clinical.identity import Identity
from appliance.clinical.report_terms import ReportTerms, load_terms
from appliance.errors import UserError
from appliance.records import narrative, review_model
from appliance.records.entries import OF_THE_REPORT, detail_of, standing, subject_of
from appliance.records.entry_forms import SHOWS, Typed, read_form
from appliance.records.exam_model import RecordedExam
from appliance.records.journal import Journal, open_journal
from appliance.records.private_rows import forget_other_part, forget_wrong_patients
from appliance.records.reader import DATE_CONFIRMED, RecordReader
from appliance.records.tables import Row


class ConflictError(UserError):
    """What is being saved has been changed since its page was opened."""

    def __init__(self, change: review_model.HistoryEntry) -> None:
        said = narrative.change(change)
        super().__init__(f"{change.by or 'somebody'} saved this at {change.at[11:16]}: {said}")


@contextmanager
def adding_to_record(folder: Path) -> Iterator[tuple[Journal, RecordReader]]:
    """What is read within it cannot change before what is added is stored."""
    with open_journal(folder) as journal, journal.transaction():
        yield journal, RecordReader(journal.db, recording=True)


def finished_exam(record: RecordReader, exam_id: str) -> RecordedExam:
    exam = record.exam(record.find(exam_id))
    if exam.status == "in_progress":
        raise UserError("this exam has no end on record; wait for it, or start gastrowatch again")
    if replaced_by := exam.review.replaced_by:
        raise UserError(f"this exam was replaced; review {replaced_by[0][:8]} instead")
    return exam


def add_review(
    folder: Path,
    exam_id: str,
    kind: str,
    form: Typed,
    by: str,
    since: int | None = None,
    terms: ReportTerms | None = None,
) -> None:
    """`since` is how many entries its author had seen. Saying a thing again adds nothing."""
    detail, text = read_form(kind, form)
    with adding_to_record(folder) as (journal, record):
        exam = finished_exam(record, exam_id)
        entries = record.entries(exam.id)
        if kind == "signature":
            _sign(journal, exam, by, since)
            return
        if "key" in detail and kind != "jar":
            detail["key"] = detail["key"] or secrets.token_hex(8)
        subject = subject_of(detail | {"kind": kind})
        earlier = standing(entries).get(subject, {})
        detail |= _worked_out(kind, detail, text, earlier, entries, exam)
        if kind != "sign" and _says(earlier, kind, detail, text):
            return
        if since is not None:
            _check_unchanged(subject, detail, entries[since:], exam.review.history[since:])
        _check_names(kind, detail, earlier, exam, terms or load_terms())
        if not text and (detail.get("void") or (kind == "note" and not earlier)):
            raise UserError(f"a {kind} needs some text; say why")
        journal.add_review(exam.id, kind, detail, {"by": by, "text": text})


def attach_case(
    folder: Path, exam_id: str, identity: Identity, by: str, since: int | None = None
) -> None:
    """The caller has had a person confirm it. An empty identity takes the case off."""
    with open_journal(folder) as journal:
        with journal.transaction():
            exam = finished_exam(RecordReader(journal.db, recording=True), exam_id)
            exam_id, later = exam.id, [] if since is None else exam.review.history[since:]
            if exam.case == review_model.Case.of(identity, confirmed=True):
                return
            if change := next((c for c in reversed(later) if c.kind == "case"), None):
                raise ConflictError(change)
            private = {"by": by, "identity": identity.model_dump(mode="json")}
            journal.add_review(exam_id, "case", {"confirmed": True}, private)
            corrected = forget_wrong_patients(journal, exam_id) | forget_other_part(
                journal, exam_id
            )
        if corrected:
            with suppress(UserError):  # the service does it again
                journal.empty_wal()


def confirm_date(folder: Path) -> None:
    """A person says that the clock is right."""
    with adding_to_record(folder) as (journal, _):
        (last,) = journal.db.execute("select coalesce(max(rowid), 0) from exams").fetchone()
        journal.log(DATE_CONFIRMED, DATE_CONFIRMED, after_exam=last)


def jar_of(exam: RecordedExam, number: int) -> review_model.Jar:
    for jar in exam.review.jars:
        if jar.number == number:
            return jar
    raise UserError(f"this exam has no jar {number}; add it on the exam's page in the console")


def attach_slide(folder: Path, exam_id: str, jar: int, result: Row, name: str, by: str) -> None:
    """The file's name is private, since laboratories put patients' names in it."""
    with adding_to_record(folder) as (journal, record):
        exam = finished_exam(record, exam_id)
        jar_of(exam, jar)
        journal.add_review(exam.id, "slide", result | {"jar": jar}, {"by": by, "text": name})


def _sign(journal: Journal, exam: RecordedExam, by: str, since: int | None) -> None:
    review = exam.review
    for change in () if since is None else review.history[since:]:
        if change.kind in OF_THE_REPORT and change.by != by:
            raise ConflictError(change)
    if review.void:
        raise UserError("a void exam cannot be signed; reinstate it first")
    if not (exam.case and exam.case.confirmed):
        raise UserError("a report is signed for a patient; confirm the case first")
    if review.state != "signed":
        journal.add_review(exam.id, "signature", {"version": len(review.versions) + 1}, {"by": by})


def _worked_out(
    kind: str,
    detail: Row,
    text: str | None,
    earlier: Row,
    entries: Sequence[Row],
    exam: RecordedExam,
) -> Row:
    """What is stored beside the form's own fields."""
    if kind == "added":
        numbers = [found.number for found in exam.findings]
        numbers += [entry["number"] for entry in entries if entry["kind"] == "added"]
        return {"number": earlier.get("number") or max(numbers, default=0) + 1}
    if kind == "diagnosis":
        category = detail["diagnosis"]
        return {"diagnosis": diagnosis_of(category), "category": category, "in_words": bool(text)}
    if kind == "note":
        return {"withdrawn": not text}
    if kind != "jar":
        return {}
    listed = any(jar.number == detail["number"] for jar in exam.review.jars)
    if listed and detail["key"] and detail["key"] != earlier.get("key"):
        raise UserError(f"there is already a jar {detail['number']}; give this one another number")
    return {"new": not listed and detail["pieces"] > 0}


def _says(earlier: Row, kind: str, detail: Row, text: str | None) -> bool:
    if earlier.get("kind") != kind or earlier["text"] != text:
        return False
    return detail_of(earlier) | {"new": None} == detail | {"new": None}


def _check_unchanged(
    subject: str, detail: Row, later: Sequence[Row], changes: Sequence[review_model.HistoryEntry]
) -> None:
    for entry, change in zip(reversed(later), reversed(changes), strict=True):
        jar_replaced = entry.get("new") and entry["number"] == detail.get("jar")
        if change.subject == subject or jar_replaced:
            raise ConflictError(change)


def _check_names(
    kind: str, detail: Row, earlier: Row, exam: RecordedExam, terms: ReportTerms
) -> None:
    """Nothing typed can enter the chain, where it could not be erased."""
    numbers, jars = [finding.number for finding in exam.findings], exam.review.jars
    choices = {
        "jar": [jar.number for jar in jars],
        "slide": [slide.slide for jar in jars for slide in jar.slides],
        "number": numbers if kind == "finding" else None,
        "finding": [*numbers, *(found.number for found in exam.review.findings)],
        "label": [*LESION_LABELS, *terms.findings, *(found.label for found in exam.findings)],
        "name": None if kind == "field" else [site.name for site in exam.protocol.sites],
        "photo": [Path(photo.file).name for photo in exam.photos if photo.file],
        "picture": [detail["picture"]] if exam.picture_named(detail.get("picture")) else [],
        "shows": SHOWS,
        "region": (*REGIONS, *[UNKNOWN_SITE] * (kind == "jar")),
    }
    for key, value in detail.items():
        allowed, kept = choices.get(key), key in ("label", "finding") and value == earlier.get(key)
        if (
            value is not None
            and isinstance(allowed, list | tuple)
            and not (value in allowed or kept)
        ):
            raise UserError(f"this exam has no {key} {value}; choose one that it has")
    for term in detail.get("terms", ()):
        if term not in (*terms.of(detail["name"]), *earlier.get("terms", ())):
            raise UserError(f"the list has no term {term}; write it in the text instead")
