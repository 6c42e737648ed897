"""What a reviewer may add to a finished exam. Each addition is checked, and is a new row."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import Field, ValidationError, model_validator

from appliance.clinical.anatomy import LESION_LABELS, REGIONS, STATIONS
from appliance.clinical.histology import UNKNOWN_SITE, Diagnosis, Tier
from appliance.clinical.identity import Identity
from appliance.clinical.protocol import SiteState
from appliance.errors import UserError, first_problem
from appliance.records import review_model
from appliance.records.exam_model import RecordedExam
from appliance.records.journal import Journal, open_journal
from appliance.records.private_rows import forget_wrong_patients
from appliance.records.reader import DATE_CONFIRMED, RecordReader
from appliance.records.tables import Row
from appliance.settings.documents import Document
from appliance.settings.model import ExamType

LONGEST_TEXT = 2000
Paris = Literal[
    "0-Ip", "0-Isp", "0-Is", "0-IIa", "0-IIb", "0-IIc", "0-IIa+IIc", "0-IIc+IIa", "0-III"
]
PARIS = get_args(Paris)
SHOWS = (*REGIONS, *STATIONS, "colon", "poor")
Visibility = Annotated[int, Field(ge=0, le=3)] | None
Centimetres = Annotated[int, Field(ge=0, le=25)] | None


class Finding(Document):
    number: int
    verdict: Literal["accepted", "rejected"]
    label: str
    paris: Paris | None = None
    submucosal: bool = False


class Site(Document):
    name: str
    state: SiteState


class Photo(Document):
    photo: str
    shows: str | None = None


class Grades(Document):
    la: Literal["none", "A", "B", "C", "D"] | None = None
    prague_c: Centimetres = None
    prague_m: Centimetres = None
    scale: Literal["GRACE", "PEACE"] | None = None
    oesophagus: Visibility = None
    stomach: Visibility = None
    duodenum: Visibility = None

    @model_validator(mode="after")
    def _hang_together(self) -> "Grades":
        c, m = self.prague_c, self.prague_m
        if (c is None) != (m is None) or (c or 0) > (m or 0):
            raise ValueError("Prague needs both C and M, and M cannot be less than C")
        if not self.scale and {self.oesophagus, self.stomach, self.duodenum} != {None}:
            raise ValueError("a visibility score needs its scale")
        return self


class Jar(Document):
    number: int = Field(ge=1, le=99)
    region: str
    finding: int | None = None
    pieces: int = Field(ge=0, le=99)
    """0 takes the jar off the list."""
    optical: Tier | None = None
    """What the endoscopist expected it to be."""


class Histology(Document):
    jar: int
    diagnosis: Diagnosis | None = None
    """None takes it back."""


class Detach(Document):
    slide: str


class Type(Document):
    type: ExamType


class Void(Document):
    void: bool


_KINDS: dict[str, type[Document]] = {
    "finding": Finding, "site": Site, "photo": Photo, "grades": Grades, "jar": Jar, "type": Type,
    "void": Void, "note": Document, "sign": Document, "diagnosis": Histology, "detach": Detach,
}  # fmt: skip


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


def add_review(folder: Path, exam_id: str, kind: str, form: Mapping[str, str], by: str) -> None:
    """`form` is as typed: what is empty is not given, and `text` is private."""
    given = {key: value.strip() for key, value in form.items() if value.strip()}
    text = given.pop("text", None)
    if kind not in _KINDS:
        raise UserError(f"there is no review of the kind {kind}; use one of {', '.join(_KINDS)}")
    try:
        detail = _KINDS[kind].model_validate(given).model_dump()
    except ValidationError as error:
        raise UserError(f"{first_problem(error)}; correct it") from error
    if len(text or "") > LONGEST_TEXT:
        raise UserError(f"the text is over {LONGEST_TEXT} characters; shorten it")
    if not text and (kind == "note" or detail.get("void")):
        raise UserError(f"a {kind} needs some text; say why")
    with adding_to_record(folder) as (journal, record):
        exam = finished_exam(record, exam_id)
        _check_names(kind, detail, exam)
        journal.add_review(exam.id, kind, detail, {"by": by, "text": text})


def attach_case(folder: Path, exam_id: str, identity: Identity, by: str) -> None:
    """The caller has had a person confirm it. An empty identity takes the case off."""
    with open_journal(folder) as journal:
        with journal.transaction():
            exam_id = finished_exam(RecordReader(journal.db, recording=True), exam_id).id
            private = {"by": by, "identity": identity.model_dump(mode="json")}
            journal.add_review(exam_id, "case", {"confirmed": True}, private)
            corrected = forget_wrong_patients(journal, exam_id)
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


def _check_names(kind: str, detail: Row, exam: RecordedExam) -> None:
    numbers = [finding.number for finding in exam.findings]
    jars = exam.review.jars
    choices = {
        "jar": [jar.number for jar in jars],
        "slide": [slide.slide for jar in jars for slide in jar.slides],
        "number": numbers if kind == "finding" else None,
        "finding": numbers,
        "label": [*LESION_LABELS, *(finding.label for finding in exam.findings)],
        "name": [site.name for site in exam.protocol.sites],
        "photo": [Path(photo.file).name for photo in exam.photos if photo.file],
        "shows": SHOWS,
        "region": (*REGIONS, UNKNOWN_SITE),
    }
    for key, value in detail.items():
        allowed = choices.get(key)
        if value is not None and isinstance(allowed, list | tuple) and value not in allowed:
            raise UserError(f"this exam has no {key} {value}; choose one that it has")
