"""The identity of an exam's patient and endoscopist."""

import unicodedata
from datetime import date
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationError

from appliance.errors import UserError, first_problem
from appliance.settings.documents import Document

LONGEST = 64  # DICOM's limit for a name or an id
_EARLIEST_BIRTH, _THIS_RELEASE = date(1900, 1, 1), date(2027, 1, 1)


def _one_line(text: str) -> str:
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    if len(text) > LONGEST:
        raise ValueError(f"it is over {LONGEST} characters")
    if "\\" in text or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in text):
        raise ValueError("it holds a backslash or a control character")
    return text


Text = Annotated[str, AfterValidator(_one_line)]


class Identity(Document):
    accession: Text = ""
    endoscopist: Text = ""
    patient_id: Text = ""
    patient_name: Text = ""
    """Family^Given where the parts are known, as in DICOM."""
    birth_date: date | None = None
    sex: Literal["", "F", "M", "O"] = ""
    study_uid: str = Field(default="", max_length=LONGEST, pattern=r"^([0-9]+(\.[0-9]+)+)?$")
    patient_issuer: Text = ""
    accession_issuer: Text = ""
    referrer: Text = ""
    procedure_id: Text = ""
    procedure: Text = ""
    step_id: Text = ""


OF_THE_ORDER = "accession_issuer", "referrer", "procedure_id", "procedure", "step_id"
"""What a worklist says of one accession number, besides the study's UID."""


def identity_of(values: dict[str, str], where: str) -> Identity:
    try:
        found = Identity.model_validate({key: value for key, value in values.items() if value})
    except ValidationError as error:
        raise UserError(f"{where}: {first_problem(error)}; correct it") from error
    latest = max(date.today(), _THIS_RELEASE)  # a box's clock may have gone back to 1970
    if found.birth_date and not _EARLIEST_BIRTH <= found.birth_date <= latest:
        raise UserError(f"{where}: nobody living was born on {found.birth_date}; correct it")
    return found


def readable_name(name: str) -> str:
    return "=".join(", ".join(filter(None, group.split("^"))) for group in name.split("="))
