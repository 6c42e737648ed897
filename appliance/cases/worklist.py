"""The day's endoscopies, from a DICOM modality worklist."""

import re
from datetime import date
from pathlib import Path

from pydicom import Dataset
from pynetdicom import _config

from appliance.cases.dicom_peer import PLAIN, associated
from appliance.clinical.identity import Identity, identity_of
from appliance.errors import UserError
from appliance.records.case_list import replace_list
from appliance.settings.model import DicomSettings

_FIND = "1.2.840.10008.5.1.4.31"
_PENDING = (0xFF00, 0xFF01)
_FIELDS = {
    "accession": "AccessionNumber",
    "patient_id": "PatientID",
    "patient_name": "PatientName",
    "birth_date": "PatientBirthDate",
    "sex": "PatientSex",
    "study_uid": "StudyInstanceUID",
}


def refresh_worklist(folder: Path, settings: DicomSettings, day: date) -> tuple[int, list[str]]:
    """Returns how many cases are listed, and why each other entry was left out."""
    _config.LOG_RESPONSE_IDENTIFIERS = False  # they are patients
    step, query = Dataset(), Dataset()
    step.Modality, step.ScheduledPerformingPhysicianName = "ES", ""
    step.ScheduledProcedureStepStartDate = day.strftime("%Y%m%d")
    query.ScheduledProcedureStepSequence, query.SpecificCharacterSet = [step], ""
    for keyword in _FIELDS.values():
        setattr(query, keyword, "")
    with associated(settings.title, settings.worklist, "worklist", [(_FIND, PLAIN)]) as association:
        answers = list(association.send_c_find(query, _FIND))
    if (status := answers[-1][0].get("Status")) != 0:
        raise UserError(f"the worklist's answer broke off (status {status}); try again")
    cases: dict[str, list[Identity]] = {}
    left_out = []
    for number, (answer, entry) in enumerate(answers, 1):
        try:
            if answer.Status in _PENDING and entry:
                case = _case(entry, f"worklist entry {number}")
                cases.setdefault(case.accession, []).append(case)
        except UserError as error:
            left_out.append(str(error))
    sure = {name: same for name, same in cases.items() if len({c.patient_id for c in same}) == 1}
    left_out += ["an accession number stands for two patients"] * (len(cases) - len(sure))
    replace_list(folder, "worklist", [same[0] for same in sure.values()])
    return len(sure), left_out


def _case(entry: Dataset, where: str) -> Identity:
    values = {name: str(entry.get(keyword) or "") for name, keyword in _FIELDS.items()}
    step = next(iter(entry.get("ScheduledProcedureStepSequence", ())), Dataset())
    values["endoscopist"] = str(step.get("ScheduledPerformingPhysicianName") or "")
    values["birth_date"] = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", values["birth_date"])
    values["sex"] = values["sex"] if values["sex"] in ("F", "M", "O") else ""
    if not values["accession"]:
        raise UserError(f"{where} has no accession number")
    return identity_of(values, where)
