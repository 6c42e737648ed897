"""Calls each of the hospital's systems that the settings name. No patient is sent or fetched."""

from collections.abc import Callable

from pydicom import uid
from pynetdicom.association import Association

from appliance.cases.dicom_peer import PLAIN, associated
from appliance.cases.worklist import FIND
from appliance.commissioning.checks import Result, failed, judged, passed
from appliance.export.dicom_forms import form_words
from appliance.jobs import fhir_server, pacs, storage_commitment
from appliance.settings.model import Settings

_VERIFICATION = "1.2.840.10008.1.1"


def peer_checks(settings: Settings) -> dict[str, Callable[[], Result]]:
    named = {
        "pacs": (settings.dicom.pacs.host, lambda: _pacs(settings)),
        "worklist": (settings.dicom.worklist.host, lambda: _worklist(settings)),
        "fhir": (settings.fhir.url, lambda: _fhir(settings)),
    }
    return {name: check for name, (address, check) in named.items() if address}


def _pacs(settings: Settings) -> Result:
    dicom = settings.dicom
    with associated(dicom, "pacs", [(_VERIFICATION, PLAIN), *pacs.contexts_for(dicom)]) as link:
        if silence := _echo(link):
            return silence
        accepted = pacs.accepted_by(link)
    if dicom.commitment_port and storage_commitment.PUSH_MODEL not in accepted:
        return failed("it does not offer storage commitment", "set dicom.commitment_port = 0")
    return passed(f"it answers{' over TLS' * dicom.pacs.tls}, and takes {form_words(accepted)}")


def _worklist(settings: Settings) -> Result:
    with associated(settings.dicom, "worklist", [(_VERIFICATION, PLAIN), (FIND, PLAIN)]) as link:
        if silence := _echo(link):
            return silence
        if FIND not in pacs.accepted_by(link):
            return failed(f"it does not offer {uid.UID(FIND).name}", "check its port and title")
    return passed(f"it answers{' over TLS' * settings.dicom.worklist.tls}")


def _echo(link: Association) -> Result | None:
    """A few peers do not offer C-ECHO. Those have answered by accepting the call."""
    if _VERIFICATION in pacs.accepted_by(link) and link.send_c_echo().get("Status") != 0:
        return failed("it took the call, and did not answer C-ECHO", "see its log")
    return None


def _fhir(settings: Settings) -> Result:
    version = fhir_server.fhir_version(settings.fhir)
    return judged(version.startswith("4."), f"it speaks FHIR {version}", "give its R4 address")
