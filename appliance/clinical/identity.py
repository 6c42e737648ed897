"""The identity of an exam's patient and endoscopist."""

import unicodedata
from datetime import date
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationError

from appliance.errors import UserError, first_problem
from appliance.settings.documents import Document

LONGEST = 64  # DICOM's limit for a name or an id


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


def identity_of(values: dict[str, str], where: str) -> Identity:
    try:
        return Identity.model_validate({key: value for key, value in values.items() if value})
    except ValidationError as error:
        raise UserError(f"{where}: {first_problem(error)}; correct it") from error


def readable_name(name: str) -> str:
    return "=".join(", ".join(filter(None, group.split("^"))) for group in name.split("="))
