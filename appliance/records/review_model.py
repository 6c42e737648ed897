"""What people have entered about an exam, as readers get it."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from appliance.clinical.histology import Category, Diagnosis, Tier
from appliance.clinical.identity import Identity
from appliance.clinical.protocol import SiteState
from appliance.clinical.report_terms import FieldName
from appliance.geometry import Box
from appliance.records.entries import OF_THE_REPORT


class Model(BaseModel):
    """A key that a later release added is ignored. One that an earlier lacks has a default."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Case(Model):
    accession: str
    endoscopist: str
    patient_id: str
    patient_name: str
    birth_date: str | None
    sex: str
    study_uid: str
    confirmed: bool
    patient_issuer: str = ""
    accession_issuer: str = ""
    referrer: str = ""
    procedure_id: str = ""
    procedure: str = ""
    step_id: str = ""

    @classmethod
    def of(cls, identity: Identity, confirmed: bool = False) -> "Case":
        return cls(**identity.model_dump(mode="json"), confirmed=confirmed)

    @property
    def identity(self) -> Identity:
        return Identity.model_validate(self.model_dump(exclude={"confirmed"}))


class FindingReview(Model):
    verdict: Literal["accepted", "rejected"]
    label: str
    paris: str | None
    submucosal: bool
    region: str | None = None
    size_mm: int | None = None
    text: str | None = None


class ReviewedFinding(Model):
    """One that the report has: the box's unless it was rejected, or a reviewer's own."""

    number: int
    source: Literal["box", "reviewer"]
    accepted: bool
    """False for one of the box's that nobody has judged."""
    label: str
    region: str | None
    size_mm: int | None = None
    paris: str | None = None
    submucosal: bool = False
    text: str | None = None
    time_s: float | None
    photo: str | None
    box: Box | None
    clip: str | None
    key: str | None = None


class Grades(Model):
    la: str | None
    prague_c: int | None
    prague_m: int | None
    scale: str | None
    oesophagus: int | None
    stomach: int | None
    duodenum: int | None


class Entry(Model):
    """`by` and `text` are private, so a pseudonymous or erased exam lacks them."""

    at: str
    by: str | None
    text: str | None


class HistoryEntry(Entry):
    kind: str
    subject: str = ""
    words: str = ""


class Note(Entry):
    key: str = ""


class ReportField(Entry):
    terms: list[str]


class Version(Model):
    """A signature. It fixes the entries that came before it."""

    number: int
    at: str
    by: str | None


class Histology(Entry):
    diagnosis: Diagnosis


class HistologyReport(Entry):
    """Its category is finer than a `diagnosis`, and is None if it was given only in words."""

    category: Category | None


class Slide(Model):
    slide: str
    at: str
    text: str | None
    pack: str
    notice: str
    probabilities: dict[Tier, float] | None
    status: Literal["needs_review", "negative"]
    reason: str | None


class Jar(Model):
    number: int
    region: str
    finding: int | None
    pieces: int
    text: str | None
    submucosal: bool
    optical: Tier | None
    pack_optical: Literal["negative", "neoplastic"] | None
    diagnosis: Histology | None
    histology: HistologyReport | None = None
    slides: list[Slide]
    time_s: float | None = None
    photo: str | None = None
    """These two are of a jar that was recorded in the room."""


class Scan(Model):
    """A code that was scanned during the exam, after it had its case."""

    time_s: float
    code: str | None


class Review(Model):
    signed_at: str | None
    signed_by: str | None
    """These two are of its last signature, or of its being marked as reviewed."""
    state: Literal["draft", "signed", "amended"] = "draft"
    versions: list[Version] = []
    summary: str
    seen: int | None = None
    blind_spots: int | None = None
    sites: dict[str, SiteState]
    site_pictures: dict[str, str] = {}
    findings: list[ReviewedFinding] = []
    fields: dict[FieldName, ReportField] = {}
    photos: dict[str, str | None]
    grades: Grades
    jars: list[Jar]
    notes: list[Note]
    scans: list[Scan] = []
    void: bool
    replaced_by: list[str]
    derived_from: list[str]
    erased: bool
    sent_at: str | None
    history: list[HistoryEntry]

    @property
    def version_words(self) -> str:
        amended = " with addenda" * (self.state == "amended")
        return f"version {len(self.versions)}{amended}" if self.versions else "DRAFT"

    @property
    def addenda(self) -> list[HistoryEntry]:
        """Changes since it was first signed, with the later signatures among them.

        Of one person's changes to one thing in a row, only the last is listed.
        """
        found: list[HistoryEntry] = []
        for entry in self.history:
            if found and (found[-1].subject, found[-1].by) == (entry.subject, entry.by):
                found[-1:] = [found[-1], entry] if entry.kind == "signature" else [entry]
            elif entry.kind == "signature" or (found and entry.kind in OF_THE_REPORT):
                found.append(entry)
        return found[1:]
