"""The day's endoscopies, from a DICOM modality worklist."""

import re
from contextlib import suppress
from datetime import date

from pydicom import Dataset
from pynetdicom import _config

from appliance.cases.dicom_peer import PLAIN, associated
from appliance.cases.dicom_text import character_sets, text_of
from appliance.clinical.identity import Identity, identity_of
from appliance.errors import UserError
from appliance.records.case_list import replace_list
from appliance.settings.model import Settings

FIND = "1.2.840.10008.5.1.4.31"
_PENDING = (0xFF00, 0xFF01)
_STEP, _ISSUER = "ScheduledProcedureStepSequence", "IssuerOfAccessionNumberSequence"
# Each field's attribute, after the sequence that it lies in.
_ESSENTIAL = {
    "accession": ("", "AccessionNumber"),
    "patient_id": ("", "PatientID"),
    "patient_name": ("", "PatientName"),
}
_OTHERS = {
    "birth_date": ("", "PatientBirthDate"),
    "sex": ("", "PatientSex"),
    "study_uid": ("", "StudyInstanceUID"),
    "patient_issuer": ("", "IssuerOfPatientID"),
    "referrer": ("", "ReferringPhysicianName"),
    "procedure_id": ("", "RequestedProcedureID"),
    "procedure": ("", "RequestedProcedureDescription"),
    "accession_issuer": (_ISSUER, "LocalNamespaceEntityID"),
    "step_id": (_STEP, "ScheduledProcedureStepID"),
    "endoscopist": (_STEP, "ScheduledPerformingPhysicianName"),
}


def refresh_worklist(settings: Settings, day: date) -> tuple[int, list[str]]:
    """Returns how many cases are listed, and why each other entry was left out."""
    _config.LOG_RESPONSE_IDENTIFIERS = False  # they are patients
    with associated(settings.dicom, "worklist", [(FIND, PLAIN)]) as association:
        answers = list(association.send_c_find(_query(day), FIND))
    if (status := answers[-1][0].get("Status")) != 0:
        raise UserError(f"the worklist's answer broke off (status {status}); try again")
    cases: dict[str, list[Identity]] = {}
    left_out = []
    for number, (answer, entry) in enumerate(answers, 1):
        try:
            if answer.Status in _PENDING:
                case = _case(entry, settings.code_page, f"worklist entry {number}")
                cases.setdefault(case.accession, []).append(case)
        except UserError as error:
            left_out.append(str(error))
    sure = {name: same for name, same in cases.items() if len({c.patient_id for c in same}) == 1}
    left_out += ["an accession number stands for two patients"] * (len(cases) - len(sure))
    replace_list(settings.data_dir, "worklist", [same[0] for same in sure.values()])
    return len(sure), left_out


def _query(day: date) -> Dataset:
    query, step = Dataset(), Dataset()
    step.Modality, step.ScheduledProcedureStepStartDate = "ES", f"{day:%Y%m%d}"
    query.SpecificCharacterSet = ""
    setattr(query, _STEP, [step])
    setattr(query, _ISSUER, [])  # an empty sequence asks for all of it
    for sequence, keyword in (_ESSENTIAL | _OTHERS).values():
        if sequence != _ISSUER:
            setattr(step if sequence else query, keyword, "")
    return query


def _case(entry: Dataset | None, code_page: str, where: str) -> Identity:
    """A detail that makes no sense, such as a birth date of zeros, does not cost the patient."""
    if entry is None:
        raise UserError(f"{where} does not read as DICOM")
    declared = character_sets(entry)

    def read(sequence: str, keyword: str) -> str:
        item = next(iter(entry.get(sequence) or ()), Dataset()) if sequence else entry
        return text_of(item, keyword, character_sets(item) or declared, code_page, where)

    values = {name: read(*place) for name, place in _ESSENTIAL.items()}
    if not values["accession"]:
        raise UserError(f"{where} has no accession number")
    for name, place in _OTHERS.items():
        with suppress(UserError):
            text = read(*place)
            if name == "birth_date":
                day = re.fullmatch(r"(\d{4})[.-]?(\d\d)[.-]?(\d\d)", text)
                text = "-".join(day.groups()) if day else ""
            identity_of(detail := {name: text.upper() if name == "sex" else text}, where)
            values |= detail
    return identity_of(values, where)
