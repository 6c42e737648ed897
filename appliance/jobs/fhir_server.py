"""Gives an exam to a FHIR server, as one transaction that may safely be repeated."""

import http.client
import json
import re
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from appliance.cases.peer_tls import tls_context, why_not_connected
from appliance.errors import UserError
from appliance.export.exported_exam import ExportedExam
from appliance.export.fhir import fhir_bundle
from appliance.privacy.clean import CleanFile
from appliance.records.deliveries import Progress
from appliance.records.tables import Row
from appliance.settings.model import FhirSettings, Settings
from appliance.spreadsheet import read_text

_JSON = "application/fhir+json"
_TIMEOUT_S, _LARGEST_ANSWER = 30, 50_000_000
_REMEDIES = {3: "give its final address as fhir.url", 401: "check fhir.token_file"}


def send(settings: Settings, exam: ExportedExam, media: Mapping[str, CleanFile], pdf: bytes) -> int:
    """Returns how many resources it has. A finding or a jar that has since gone is deleted."""
    bundle = fhir_bundle(exam, pdf, settings.fhir)
    progress = Progress(settings.data_dir, exam.id, settings.fhir.url)
    requests = [entry["request"] for entry in bundle["entry"]]
    ours = {request["url"] for request in requests if request["method"] == "PUT"}
    gone = sorted(progress.states().keys() - ours)
    bundle["entry"] += [{"request": {"method": "DELETE", "url": url}} for url in gone]
    progress.stored(*ours)  # first, since an answer may be lost
    answer = _exchange(settings.fhir, "", bundle)
    if answer.get("type") != "transaction-response":
        raise UserError("the FHIR server did not answer as to a transaction; check fhir.url")
    progress.finish()
    return len(requests)


def fhir_version(settings: FhirSettings) -> str:
    if not (version := _exchange(settings, "/metadata").get("fhirVersion")):
        raise UserError("the FHIR server does not say what it can do; check fhir.url")
    return str(version)


def _exchange(settings: FhirSettings, path: str, content: Row | None = None) -> Row:
    """http.client follows no redirect and uses no proxy, so a patient goes nowhere else."""
    url, headers = urlsplit(settings.url), {"Accept": _JSON, "Prefer": "return=minimal"}
    if settings.token_file:
        headers["Authorization"] = f"Bearer {_token(Path(settings.token_file))}"
    connection = (
        http.client.HTTPSConnection(url.netloc, timeout=_TIMEOUT_S, context=tls_context(settings))
        if url.scheme == "https"
        else http.client.HTTPConnection(url.netloc, timeout=_TIMEOUT_S)
    )
    who, target = f"the FHIR server at {url.netloc}", url.path.rstrip("/") + path or "/"
    try:
        with closing(connection):
            if content:
                headers["Content-Type"] = f"{_JSON}; charset=utf-8"
                connection.request("POST", target, json.dumps(content).encode(), headers)
            else:
                connection.request("GET", target, headers=headers)
            response = connection.getresponse()
            body = response.read(_LARGEST_ANSWER)
    except OSError as error:
        raise why_not_connected(who, error) from error
    except http.client.HTTPException as error:
        raise UserError(f"{who} broke off, or does not speak HTTP; check fhir.url") from error
    if (status := response.status) // 100 != 2:  # its own words may quote the patient
        remedy = _REMEDIES.get(status) or _REMEDIES.get(status // 100) or "see its log"
        raise UserError(f"{who} gave status {status}; {remedy}")
    try:
        return dict(json.loads(body))
    except (ValueError, TypeError) as error:
        raise UserError(f"{who} did not answer in FHIR's JSON; check fhir.url") from error


def _token(path: Path) -> str:
    """Read each time, so that something else may renew it."""
    token = read_text(path).strip().removeprefix("Bearer ")
    if not re.fullmatch(r"[!-~]+", token):
        raise UserError(f"{path} is not one token on one line; correct it")
    return token
