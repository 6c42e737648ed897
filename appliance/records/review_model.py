"""What people have entered about an exam, as readers get it."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from appliance.clinical.histology import Diagnosis, Tier
from appliance.clinical.identity import Identity
from appliance.clinical.protocol import SiteState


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


class Histology(Entry):
    diagnosis: Diagnosis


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
    summary: str
    sites: dict[str, SiteState]
    photos: dict[str, str | None]
    grades: Grades
    jars: list[Jar]
    notes: list[Entry]
    scans: list[Scan] = []
    void: bool
    replaced_by: list[str]
    derived_from: list[str]
    erased: bool
    sent_at: str | None
    history: list[HistoryEntry]
