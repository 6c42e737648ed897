import base64
import json
import re
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from fhir.resources.R4B.bundle import Bundle

from appliance.commissioning.peers import peer_checks
from appliance.errors import UserError
from appliance.exam.events import CaseGiven
from appliance.export.bundle import verify_bundle
from appliance.export.exporter import Exporter
from appliance.records.deliveries import waiting
from appliance.records.reviews import add_review
from appliance.settings.reading import load_settings
from tests.archives import CASE, PLANTED, add_exam, pdf_text, read_json
from tests.fakes import gastrowatch
from tests.jobs.peers import certificate, sent

REJECTED = {"number": "1", "verdict": "rejected", "label": "polyp"}
JAR = {"number": "1", "region": "antrum", "pieces": "2", "text": PLANTED}


def resources(bundle, kind):
    found = (entry.get("resource", {}) for entry in bundle["entry"])
    return [resource for resource in found if resource.get("resourceType") == kind]


def assert_valid(bundle):
    Bundle.model_validate(bundle)
    text = json.dumps(bundle)
    assert not re.search(r': (null|""|\[\]|\{\})', text)
    urls = [entry["fullUrl"] for entry in bundle["entry"] if "resource" in entry]
    assert len(urls) == len(set(urls))
    assert set(re.findall(r'"reference": "(.*?)"', text)) <= set(urls)


def exported(folder, exam_id, out, identified):
    Exporter(folder, identified, ["fhir"]).export([exam_id], out).raise_problems()
    assert_valid(bundle := read_json(out / exam_id / "fhir.json"))
    return bundle


def test_the_file_is_pseudonymous_unless_asked(tmp_path):
    exam_id, out = add_exam(box := tmp_path / "box", case=CASE), tmp_path / "out"
    add_review(box, exam_id, "jar", JAR, PLANTED)
    add_review(box, exam_id, "field", {"name": "conclusion", "text": PLANTED}, PLANTED)
    gastrowatch("export", exam_id, "--format", "fhir", "--out", out, "--data-dir", box)
    assert_valid(bundle := read_json(out / exam_id / "fhir.json"))
    assert {entry["resource"]["resourceType"] for entry in bundle["entry"]} == {
        "Patient", "Procedure", "DiagnosticReport", "Observation", "Specimen", "Device"
    }  # fmt: skip
    (report,) = resources(bundle, "DiagnosticReport")
    (tmp_path / "a.pdf").write_bytes(base64.b64decode(report["presentedForm"][0].pop("data")))
    assert "DRAFT" in pdf_text(tmp_path / "a.pdf")
    assert not re.search(f"{PLANTED}|1931-07", json.dumps(bundle) + pdf_text(tmp_path / "a.pdf"))
    assert verify_bundle(out).problems == []
    named = exported(box, exam_id, tmp_path / "named", True)
    (patient,) = resources(named, "Patient")
    assert (patient["name"][0]["family"], patient["birthDate"]) == (PLANTED, "1931-07-19")
    assert resources(named, "DiagnosticReport")[0]["conclusion"] == PLANTED


def test_it_is_preliminary_until_signed_and_says_what_was_reviewed(tmp_path):
    exam_id, statuses = add_exam(tmp_path, case=CASE), []
    for kind, entry in [
        ("site", {"name": "antrum", "state": "not_seen"}),
        ("signature", {}),
        ("finding", REJECTED),
        ("void", {"void": "true", "text": "A slip"}),
    ]:
        add_review(tmp_path, exam_id, kind, entry, "somebody")
        bundle = exported(tmp_path, exam_id, tmp_path / "out", True)
        observed = resources(bundle, "Observation")
        findings = [o["status"] for o in observed if o["code"]["text"] == "Finding"]
        statuses.append((resources(bundle, "DiagnosticReport")[0]["status"], findings))
    assert statuses == [
        ("preliminary", ["preliminary"]), ("final", ["preliminary"]), ("amended", []),
        ("entered-in-error", []),
    ]  # fmt: skip
    (antrum,) = (o for o in observed if o.get("bodySite", {}).get("text") == "Antrum")
    assert (antrum["valueCodeableConcept"]["text"], antrum["method"]["text"]) == (
        "Not seen", "Reviewer"
    )  # fmt: skip
    assert observed[0]["valueQuantity"]["value"] == 300


def test_an_identity_that_nobody_confirmed_is_no_patient(tmp_path):
    exam_id = add_exam(tmp_path, more=[CaseGiven(0, PLANTED, "")], origin="simulated")
    (patient,) = resources(exported(tmp_path, exam_id, tmp_path / "out", True), "Patient")
    assert patient["identifier"][0]["value"] == exam_id
    assert [label["code"] for label in patient["meta"]["security"]] == ["PSEUDED", "HTEST"]


@contextmanager
def server(settings, folder, statuses):
    """It applies each transaction, and then answers with the next status."""
    held, pem = {}, certificate(folder / "server.pem")

    class Handler(BaseHTTPRequestHandler):
        def answer(self, status, content):
            allowed = self.headers["Authorization"] == "Bearer secret"
            self.send_response(status if allowed else 401)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        def do_GET(self):
            self.answer(200 if self.path == "/r4/metadata" else 404, {"fhirVersion": "4.0.1"})

        def do_POST(self):
            assert_valid(bundle := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            for entry in bundle["entry"]:
                request = entry["request"]
                held[request.get("ifNoneExist", request["url"])] = entry.get("resource")
            self.answer(next(statuses), {"type": "transaction-response", "said": PLANTED})

    (folder / "token").write_text("\ufeffsecret\r\n")
    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(pem)
        served.socket = tls.wrap_socket(served.socket, server_side=True)
        (folder / "box.toml").write_text(
            f"[fhir]\nurl = 'https://127.0.0.1:{served.server_port}/r4/'\ntoken_file = 'token'\n"
            "authority = 'server.pem'\npatient_system = 'urn:oid:2.999.1'"
        )
        threading.Thread(target=served.serve_forever).start()
        try:
            yield load_settings(folder / "box.toml", settings.data_dir), held
        finally:
            served.shutdown()


def test_a_server_gets_one_copy_however_often_it_is_sent(settings, tmp_path):
    case = CASE.model_copy(update={"patient_id": "7|8&9,é"})
    exam_id = add_exam(folder := settings.data_dir, case=case)
    with server(settings, tmp_path, iter([503, 307, 200, 200])) as (settings, held):
        assert peer_checks(settings)["fhir"]().figure == "it speaks FHIR 4.0.1"
        with pytest.raises(UserError, match="not been confirmed"):
            sent(settings, add_exam(folder, 20), "fhir")
        assert sent(settings, exam_id, "fhir").endswith("gave status 503; see its log")
        first = set(held)
        assert "identifier=urn:oid:2.999.1|7%5C%7C8%269%5C%2C%C3%A9" in first
        assert "its final address" in sent(settings, exam_id, "fhir", queue=False)
        assert gastrowatch(
            "send", "--config", tmp_path / "box.toml", "--data-dir", folder
        ).stdout == "Sent 1; 0 waiting\n"  # fmt: skip
        add_review(folder, exam_id, "finding", REJECTED, "somebody")
        assert sent(settings, exam_id, "fhir") is None
    assert (set(held), list(held.values()).count(None), waiting(folder, "fhir")) == (first, 1, {})


@pytest.mark.parametrize(
    "url", ["http://fhir.example/r4", "fhir.example", "https://a:b@fhir.example", "https://a:x/"]
)
def test_an_address_that_is_unsafe_or_no_address_is_refused(tmp_path, url):
    (tmp_path / "box.toml").write_text(f"fhir.url = '{url}'")
    with pytest.raises(UserError, match="fhir"):
        load_settings(tmp_path / "box.toml")
