"""What a reviewer may enter, as checked forms. Free text is private, and is in none of them."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, ValidationError, field_validator, model_validator

from appliance.clinical.anatomy import REGIONS, STATIONS
from appliance.clinical.histology import Category, Tier
from appliance.clinical.protocol import SiteState
from appliance.clinical.report_terms import FIELDS, ONE_TERM_ONLY, FieldName
from appliance.errors import UserError, first_problem
from appliance.records.tables import Row
from appliance.settings.documents import Document
from appliance.settings.model import ExamType

LONGEST_TEXT = 2000
Paris = Literal[
    "0-Ip", "0-Isp", "0-Is", "0-IIa", "0-IIb", "0-IIc", "0-IIa+IIc", "0-IIc+IIa", "0-III"
]
PARIS = get_args(Paris)
SHOWS = (*REGIONS, *STATIONS, "colon", "poor")
Typed = Mapping[str, str | Sequence[str]]
Visibility = Annotated[int, Field(ge=0, le=3)] | None
Centimetres = Annotated[int, Field(ge=0, le=25)] | None
Share = Annotated[float, Field(ge=0, le=1)]
Key = Annotated[str, Field(pattern=r"^[0-9a-f]{1,32}$")] | None
"""Made up by the page for something new, so that sending it twice adds it once."""


class Lesion(Document):
    label: str
    region: str | None = None
    size_mm: Annotated[int, Field(ge=1, le=300)] | None = None
    paris: Paris | None = None
    submucosal: bool = False


class Finding(Lesion):
    """Of one that the box marked."""

    number: int
    verdict: Literal["accepted", "rejected"]


class Added(Lesion):
    """One that the box did not mark."""

    key: Key = None
    picture: str | None = None
    box: Annotated[tuple[Share, Share, Share, Share], BeforeValidator(str.split)] | None = None
    removed: bool = False

    @model_validator(mode="after")
    def _box_is_on_a_picture(self) -> "Added":
        if (box := self.box) and not (self.picture and box[0] < box[2] and box[1] < box[3]):
            raise ValueError("the box is empty, or is on no picture")
        return self


class Site(Document):
    name: str
    state: SiteState
    picture: str | None = None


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


class ReportField(Document):
    name: FieldName
    terms: tuple[str, ...] = ()

    @field_validator("terms", mode="before")
    @classmethod
    def _as_a_list(cls, terms: Any) -> Any:
        return [terms] if isinstance(terms, str) else list(dict.fromkeys(filter(None, terms)))

    @model_validator(mode="after")
    def _terms_agree(self) -> "ReportField":
        if len(self.terms) > 1 and self.name in ONE_TERM_ONLY:
            raise ValueError(f"{FIELDS[self.name]} takes one term")
        if len(self.terms) > 1 and "None" in self.terms:
            raise ValueError("None cannot go with another term")
        return self


class Note(Document):
    """With no text, it withdraws the note that has this key."""

    key: Key = None


class Jar(Document):
    number: int = Field(ge=1, le=99)
    region: str
    finding: int | None = None
    pieces: int = Field(ge=0, le=99)
    """0 takes the jar off the list."""
    optical: Tier | None = None
    """What the endoscopist expected it to be."""
    key: Key = None


class Histology(Document):
    """With neither a category nor text, it takes the diagnosis back."""

    jar: int
    diagnosis: Category | None = None


class Detach(Document):
    slide: str


class Type(Document):
    type: ExamType


class Void(Document):
    void: bool


_FORMS: dict[str, type[Document]] = {
    "finding": Finding, "added": Added, "site": Site, "photo": Photo, "grades": Grades,
    "field": ReportField, "note": Note, "jar": Jar, "diagnosis": Histology, "detach": Detach,
    "type": Type, "void": Void, "sign": Document, "signature": Document,
}  # fmt: skip


def read_form(kind: str, typed: Typed) -> tuple[Row, str | None]:
    """Returns its detail and its text. What is empty is not given."""
    if kind not in _FORMS:
        raise UserError(f"there is no review of the kind {kind}; use one of {', '.join(_FORMS)}")
    stripped = {k: v.strip() if isinstance(v, str) else v for k, v in typed.items()}
    given = {key: value for key, value in stripped.items() if value != ""}
    text = str(given.pop("text", "")).replace("\r\n", "\n") or None
    try:
        detail = _FORMS[kind].model_validate(given).model_dump(mode="json")
    except ValidationError as error:
        raise UserError(f"{first_problem(error)}; correct it") from error
    if len(text or "") > LONGEST_TEXT:
        raise UserError(f"the text is over {LONGEST_TEXT} characters; shorten it")
    return detail, text
