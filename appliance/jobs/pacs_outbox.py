"""Sends exams to the PACS. One that fails stays in a queue, and is tried again."""

import time
from pathlib import Path

from pydicom import uid

from appliance.cases.dicom_peer import PLAIN, associated
from appliance.errors import UserError
from appliance.export.dicom import datasets
from appliance.export.exported_exam import exported_exam
from appliance.export.report import report_pdf
from appliance.privacy.clean import CleanFile
from appliance.records.exam_model import RecordedExam
from appliance.records.keys import DeviceKey, Pseudonyms
from appliance.records.operations_db import open_operations_db
from appliance.records.reader import read_record
from appliance.records.reviews import adding_to_record
from appliance.records.tables import Row
from appliance.records.verify import exam_problems
from appliance.settings.model import DicomSettings

_FIRST_WAIT_S, _LONGEST_WAIT_S = 30, 3600
_STORED = (0x0000, 0xB000, 0xB006, 0xB007)  # the last three are warnings
_CONTEXTS = [
    (uid.VLEndoscopicImageStorage, [uid.JPEGBaseline8Bit]),
    (uid.EncapsulatedPDFStorage, PLAIN),
]


def why_not_sendable(exam: RecordedExam) -> str | None:
    case = exam.case
    if exam.origin == "simulated":
        return "a SIMULATED exam belongs to no patient"
    if exam.is_withdrawn:
        return "it was voided or replaced"
    if not (case and case.confirmed and case.patient_id and case.accession):
        return "its accession number and patient id have not been confirmed"
    return None


def enqueue(folder: Path, exam: RecordedExam) -> None:
    if reason := why_not_sendable(exam):
        raise UserError(f"exam {exam.id[:8]} cannot be sent: {reason}; see it in the console")
    with open_operations_db(folder) as operations:
        operations.execute("replace into sends values (?, 0, 0, null)", [exam.id])


def waiting(folder: Path) -> dict[str, Row]:
    with open_operations_db(folder) as operations:
        return {
            row["exam_id"]: row for row in operations.query("select * from sends order by rowid")
        }


def send_waiting(folder: Path, settings: DicomSettings, due_only: bool) -> dict[str, str | None]:
    """Returns each exam that was tried, with its error or None."""
    results: dict[str, str | None] = {}
    for exam_id, row in waiting(folder).items():
        wait_s = min(_FIRST_WAIT_S * 2 ** min(row["tries"] - 1, 20), _LONGEST_WAIT_S)
        if due_only and 0 <= time.time() - row["tried_at"] < wait_s:
            continue
        try:
            results[exam_id] = _send(folder, exam_id, settings)
            query, values = "delete from sends where exam_id = ?", list[object]([exam_id])
        except UserError as error:
            results[exam_id] = str(error)
            query = "update sends set tries = tries + 1, tried_at = ?, error = ? where exam_id = ?"
            values = [time.time(), str(error), exam_id]
        with open_operations_db(folder) as operations:
            operations.execute(query, values)
    return results


def _send(folder: Path, exam_id: str, settings: DicomSettings) -> str | None:
    """Returns why it has left the queue unsent, if it has."""
    media: dict[str, CleanFile] = {}
    with read_record(folder) as record:
        exam = exported_exam(record, record.find(exam_id), Pseudonyms(folder), identified=True)
        if reason := why_not_sendable(exam):
            return reason
        if problems := exam_problems(record, exam_id, DeviceKey(folder).public, folder, media):
            raise UserError(f"{problems[0]}; see `verify`")
    instances = datasets(exam, media, report_pdf(exam, media)).values()
    with associated(settings.title, settings.pacs, "pacs", _CONTEXTS) as association:
        for instance in instances:
            try:
                status = association.send_c_store(instance).get("Status")
            except (ValueError, RuntimeError) as error:
                raise UserError(
                    f"the PACS does not take {instance.SOPClassUID.name}, or hung up; check it"
                ) from error
            if status not in _STORED:
                answer = "no answer" if status is None else f"status {status:04X}"
                raise UserError(f"the PACS gave {answer} for {instance.SOPClassUID.name}; check it")
    with adding_to_record(folder) as (journal, _):
        journal.add_review(exam_id, "sent", {"instances": len(instances)})
    return None
