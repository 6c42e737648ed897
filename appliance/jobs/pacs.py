"""Stores an exam in the PACS, object by object."""

from collections.abc import Mapping

from pydicom import Dataset, uid
from pynetdicom.association import Association

from appliance.cases.dicom_peer import PLAIN, associated
from appliance.errors import UserError
from appliance.export.dicom import datasets
from appliance.export.dicom_forms import CONTEXTS, Accepted, as_accepted
from appliance.export.exported_exam import ExportedExam
from appliance.jobs import storage_commitment
from appliance.privacy.clean import CleanFile
from appliance.records.deliveries import Progress
from appliance.settings.model import DicomSettings, Settings

_WARNINGS = 0x0001, 0x0107, 0x0116  # PS3.7 Annex C, with all of Bxxx
_DUPLICATE = 0x0111
_FAILURES = {
    "A7": "it is busy or full",
    "A9": "it finds the object unlike its class",
    "C": "it cannot understand the object",
    "0110": "it failed to process the object",
    "0122": "it does not support the class",
    "0124": "this box is not authorised",
}


def contexts_for(settings: DicomSettings) -> list[tuple[str, tuple[str, ...]]]:
    return CONTEXTS + [(storage_commitment.PUSH_MODEL, PLAIN)] * bool(settings.commitment_port)


def accepted_by(association: Association) -> Accepted:
    accepted: dict[str, set[str]] = {}
    for context in association.accepted_contexts:
        accepted.setdefault(str(context.abstract_syntax), set()).update(context.transfer_syntax)
    return accepted


def send(settings: Settings, exam: ExportedExam, media: Mapping[str, CleanFile], pdf: bytes) -> int:
    """Returns how many objects it has. One that is refused does not hold up the rest."""
    dicom, instances = settings.dicom, datasets(exam, media, pdf).values()
    progress = Progress(settings.data_dir, exam.id, f"{dicom.pacs.title}@{dicom.pacs.host}")
    states, classes, refusals = progress.states(), dict[str, str](), list[UserError]()
    handlers = storage_commitment.handlers(settings.data_dir)
    with associated(dicom, "pacs", contexts_for(dicom), handlers) as association:
        accepted = accepted_by(association)
        for instance in instances:
            try:
                forms = as_accepted(instance, accepted)
            except UserError as error:
                refusals.append(error)
                continue
            for form in forms:
                name, state = form.SOPInstanceUID, states.get(form.SOPInstanceUID)
                classes[name] = form.SOPClassUID
                if state in ("stored", "committed"):
                    continue
                status = _store(association, form)
                # A PACS may refuse a second copy with any status.
                if _is_stored(status) or (state == "earlier" and not _is_busy(status)):
                    progress.stored(name)
                else:
                    refusals.append(_refusal(status, form.SOPClassUID))
        if refusals:
            raise refusals[0]
        if dicom.commitment_port:
            storage_commitment.require(association, progress, classes)
    progress.finish()
    return len(classes)


def _store(association: Association, instance: Dataset) -> int:
    try:
        return int(association.send_c_store(instance).Status)
    except (AttributeError, RuntimeError):  # no answer, or no association any more
        raise UserError("the PACS hung up, or stopped answering; check it") from None


def _is_stored(status: int) -> bool:
    return status in (0, _DUPLICATE, *_WARNINGS) or status >> 12 == 0xB


def _is_busy(status: int) -> bool:
    return status >> 8 == 0xA7


def _refusal(status: int, sop_class: uid.UID) -> UserError:
    code = f"{status:04X}"
    meaning = next((f": {words}" for key, words in _FAILURES.items() if code.startswith(key)), "")
    return UserError(f"the PACS gave status {code} for {sop_class.name}{meaning}; check it")
