"""How a picture that leaves for labelling says whose it is, and whether it may grade a pack."""

import struct
import zlib
from contextlib import suppress
from pathlib import Path

import PIL.Image
from pydantic import BaseModel

from appliance.clinical.identity import Identity
from appliance.geometry import Box
from appliance.privacy.clean import CleanFile
from appliance.records.exam_model import RecordedExam
from appliance.records.keys import Pseudonyms

FOLDS = 5
_MARK = b"gastrowatch "


class PictureNote(BaseModel):
    """It is kept in the JPEG's comment, so that it follows the picture from folder to folder."""

    patient: str
    known_patient: bool
    """If not, `patient` is only an exam, and may be the same person as another."""
    simulated: bool = False
    blind: bool = False
    """Drawn at random from a held-out patient, with no guess. Only these may grade."""
    guess: str | None = None
    guessed_boxes: list[tuple[str, Box]] = []
    """In fractions of the picture."""


def fold_of(group: str) -> int:
    return zlib.crc32(group.encode()) % FOLDS


def patient_of(pseudonyms: Pseudonyms, case: Identity, otherwise: str) -> tuple[str, bool]:
    """A name for the patient, and whether it is surely that of a person and not of one exam."""
    patient = pseudonyms.of("patient_id", case.patient_id)
    return patient or pseudonyms.of("accession", case.accession) or otherwise, bool(patient)


def note_for(exam: RecordedExam, pseudonyms: Pseudonyms) -> PictureNote:
    otherwise = exam.imported.recordings[0] if exam.imported else exam.id
    name, known = patient_of(pseudonyms, exam.case.identity if exam.case else Identity(), otherwise)
    return PictureNote(patient=name, known_patient=known, simulated=exam.origin == "simulated")


def write_picture(folder: Path, name: str, jpeg: CleanFile, about: PictureNote) -> Path:
    comment = _MARK + about.model_dump_json(exclude_defaults=True).encode()
    at = 4 + int.from_bytes(jpeg[4:6], "big")  # the JFIF segment must stay first
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{about.patient}_{name}.jpg"
    path.write_bytes(jpeg[:at] + struct.pack(">HH", 0xFFFE, len(comment) + 2) + comment + jpeg[at:])
    return path


def note_in(path: Path) -> PictureNote | None:
    """None for a picture that is not one of ours."""
    with suppress(OSError, PIL.Image.DecompressionBombError), PIL.Image.open(path) as image:
        if isinstance(comment := image.info.get("comment"), bytes) and comment.startswith(_MARK):
            return PictureNote.model_validate_json(comment.removeprefix(_MARK))
    return None
