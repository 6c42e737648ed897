"""Asks the PACS to take responsibility for what it was sent, and hears its answer."""

import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from pydicom import Dataset, uid
from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.events import EventHandlerType
from pynetdicom.transport import AssociationServer

from appliance.cases.dicom_peer import PLAIN, TIMEOUT_S
from appliance.cases.peer_tls import tls_context
from appliance.clinical.wording import counted
from appliance.errors import UserError
from appliance.records.deliveries import Progress, note_commitment
from appliance.settings.model import Settings

PUSH_MODEL = "1.2.840.10008.1.20.1"
_ITS_INSTANCE = f"{PUSH_MODEL}.1"
_REQUEST, _NO_SUCH_TRANSACTION = 1, 0x0211
_PATIENCE_S, _LOOK_EVERY_S = 10.0, 0.1


def handlers(folder: Path) -> list[EventHandlerType]:
    """The answer may come on our own association, or later on one that the PACS opens."""
    return [(evt.EVT_N_EVENT_REPORT, partial(_note_report, folder))]


def require(association: Association, progress: Progress, classes: Mapping[str, str]) -> None:
    """`classes` has each object's SOP class, by its UID."""
    states = progress.states()
    if not (unsure := [name for name in classes if states.get(name) != "committed"]):
        return
    request = Dataset()
    request.TransactionUID, request.ReferencedSOPSequence = uid.generate_uid(None), []
    for name in unsure:
        request.ReferencedSOPSequence.append(item := Dataset())
        item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = classes[name], name
    progress.asked_to_commit(request.TransactionUID)
    try:
        answer, _ = association.send_n_action(request, _REQUEST, PUSH_MODEL, _ITS_INSTANCE)
    except ValueError:
        raise UserError(
            "the PACS does not offer storage commitment; set dicom.commitment_port = 0"
        ) from None
    except RuntimeError:
        answer = Dataset()
    if answer.get("Status") != 0:
        raise UserError("the PACS refused storage commitment; check that it knows this box's port")
    deadline_s = time.monotonic() + _PATIENCE_S
    while "stored" in (found := list(map(progress.states().get, unsure))):
        if time.monotonic() > deadline_s:
            raise UserError(
                "the PACS has the exam, and has not yet committed to keep it; "
                "if this lasts, check that it can reach dicom.commitment_port"
            )
        time.sleep(_LOOK_EVERY_S)
    if lost := found.count(None):
        raise UserError(f"the PACS has not kept {counted(lost, 'object')}, which will go again")


class Listener:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._server: AssociationServer | None = None

    def listen(self) -> None:
        """Unless it already does, or commitment is off."""
        dicom = self._settings.dicom
        if self._server or not (dicom.commitment_port and dicom.pacs.host):
            return
        entity = AE(dicom.title)
        entity.acse_timeout, entity.require_called_aet = TIMEOUT_S, True
        entity.add_supported_context(PUSH_MODEL, list(PLAIN), scu_role=True, scp_role=True)
        address = "127.0.0.1" if dicom.pacs.host in ("127.0.0.1", "localhost") else "0.0.0.0"
        self._server = entity.start_server(
            (address, dicom.commitment_port),
            block=False,
            ssl_context=tls_context(dicom, serving=True) if dicom.pacs.tls else None,
            evt_handlers=handlers(self._settings.data_dir),
        )

    def close(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server = None


def _note_report(folder: Path, event: evt.Event) -> tuple[int, None]:
    """Only the PACS has seen the transaction's UID, which is random."""
    report = event.event_information
    kept, lost = (
        [item.ReferencedSOPInstanceUID for item in report.get(keyword) or ()]
        for keyword in ("ReferencedSOPSequence", "FailedSOPSequence")
    )
    known = note_commitment(folder, report.TransactionUID, kept, lost)
    return 0 if known else _NO_SUCH_TRANSACTION, None
