"""Sends exams to the PACS and the FHIR server. One that fails stays queued, and is tried again."""

import time

from appliance.errors import UserError
from appliance.export.exported_exam import exported_exam
from appliance.export.report import report_pdf
from appliance.jobs import fhir_server, pacs
from appliance.privacy.clean import CleanFile
from appliance.records.deliveries import TITLES, Destination, add_to_queue, note_try, waiting
from appliance.records.exam_model import RecordedExam
from appliance.records.keys import DeviceKey, Pseudonyms
from appliance.records.reader import read_record
from appliance.records.reviews import adding_to_record
from appliance.records.verify import exam_problems
from appliance.settings.model import Settings

_FIRST_WAIT_S, _LONGEST_WAIT_S = 30, 3600
_SENDERS = {"pacs": pacs.send, "fhir": fhir_server.send}


def destinations(settings: Settings) -> list[Destination]:
    given: dict[Destination, str] = {"pacs": settings.dicom.pacs.host, "fhir": settings.fhir.url}
    return [to for to, address in given.items() if address]


def destination_words(settings: Settings) -> str:
    return " and ".join(TITLES[to] for to in destinations(settings))


def why_not_sendable(exam: RecordedExam) -> str | None:
    case = exam.case
    if exam.origin == "simulated":
        return "a SIMULATED exam belongs to no patient"
    if exam.is_withdrawn:
        return "it was voided or replaced"
    if not (case and case.confirmed and case.patient_id and case.accession):
        return "its accession number and patient id have not been confirmed"
    return None


def enqueue(settings: Settings, exam: RecordedExam) -> None:
    if not destinations(settings):
        raise UserError("no PACS or FHIR server is set up; set dicom.pacs or fhir.url")
    if reason := why_not_sendable(exam):
        raise UserError(f"exam {exam.id[:8]} cannot be sent: {reason}; see it in the console")
    for to in destinations(settings):
        add_to_queue(settings.data_dir, to, exam.id)


def send_waiting(settings: Settings, to: Destination, due_only: bool) -> dict[str, str | None]:
    """Returns each exam that was tried, with its error or None."""
    results: dict[str, str | None] = {}
    for exam_id, row in waiting(settings.data_dir, to).items():
        wait_s = min(_FIRST_WAIT_S * 2 ** min(row["tries"] - 1, 20), _LONGEST_WAIT_S)
        if due_only and 0 <= time.time() - row["tried_at"] < wait_s:
            continue
        try:
            results[exam_id], failure = _send(settings, to, exam_id), None
        except UserError as error:
            results[exam_id] = failure = str(error)
        note_try(settings.data_dir, to, row, failure)
    return results


def _send(settings: Settings, to: Destination, exam_id: str) -> str | None:
    """Returns why it has left the queue unsent, if it has."""
    folder, media = settings.data_dir, dict[str, CleanFile]()
    with read_record(folder) as record:
        exam = exported_exam(record, record.find(exam_id), Pseudonyms(folder), identified=True)
        if reason := why_not_sendable(exam):
            return reason
        if problems := exam_problems(record, exam_id, DeviceKey(folder).public, folder, media):
            raise UserError(f"{problems[0]}; see `verify`")
    count = _SENDERS[to](settings, exam, media, report_pdf(exam, media))
    with adding_to_record(folder) as (journal, _):
        journal.add_review(exam_id, "sent", {"instances": count, "to": to})
    return None
