import io
import os
import re
import ssl
import time
import urllib.request
import zipfile

import pytest

from appliance.console import accounts
from appliance.console.app import create_app
from appliance.console.tls import certificate_files
from appliance.control import client
from appliance.export import bundle
from appliance.export.backup import back_up
from appliance.records.journal import Journal
from appliance.records.operations_db import open_operations_db
from appliance.records.reviews import add_review
from appliance.settings.reading import load_settings
from tests.archives import (
    CASE,
    PASSWORD,
    PLANTED,
    add_exam,
    answers,
    exam_in,
    files_holding,
    free_port,
    listening,
)
from tests.console.conftest import Visitor
from tests.fakes import COMMAND, gastrowatch, json_of, until


def addresses(app, method, exam_id):
    values = {"exam_id": exam_id, "name": "x.jpg", "kind": "sign"}
    rules = [r for r in app.url_map.iter_rules() if method in r.methods and r.endpoint != "static"]
    found = {rule.build(values, append_unknown=False)[1] for rule in rules}
    return sorted(found - {"/", "/login", "/logout"})


def test_nothing_is_served_or_changed_without_a_login(visit, settings):
    exam_id, stranger = add_exam(settings.data_dir, case=CASE), visit()
    assert "There is no login yet" in stranger.get("/login").text
    assert f"--data-dir {settings.data_dir}" in stranger.get("/login").text
    assert stranger.post("/login", name="admin", password="admin").status_code == 401
    replies = [stranger.get(address) for address in addresses(visit.app, "GET", exam_id)]
    replies += [stranger.post(address) for address in addresses(visit.app, "POST", exam_id)]
    assert len(replies) > 20
    assert all(a.status_code == 401 or a.location.startswith("/login") for a in replies)


def test_no_post_works_without_its_csrf_token(visit, settings):
    exam_id, doctor = add_exam(settings.data_dir), visit("clinician")
    for address in [*addresses(visit.app, "POST", exam_id), "/login", "/logout"]:
        assert "too old to use" in doctor.client.post(address, data={"sure": 1}).text, address
    assert exam_in(settings.data_dir, exam_id)["review"]["history"] == []


@pytest.mark.parametrize(
    ("role", "open_to_it"),
    [
        ("technician", {"access", "access.csv", "live"}),
        (
            "auditor",
            {
                "access",
                "access.csv",
                "exams",
                "export",
                "audit",
                "audit.css",
                "audit.csv",
                "audit.pdf",
            },
        ),
    ],
)
def test_a_role_sees_its_own_pages_no_identity_and_changes_nothing(
    visit, settings, role, open_to_it
):
    exam_id, visitor = add_exam(settings.data_dir, case=CASE), visit(role)
    add_review(settings.data_dir, exam_id, "note", {"text": PLANTED}, PLANTED)
    replies = {address: visitor.get(address) for address in addresses(visit.app, "GET", exam_id)}
    assert {
        address.split("/")[1] for address, a in replies.items() if a.status_code == 200
    } == open_to_it
    assert not any(PLANTED.encode() in answer.data for answer in replies.values())
    assert visitor.get(f"/exams/{exam_id}/report.pdf?identified=1").status_code == 403
    for address in addresses(visit.app, "POST", exam_id):
        assert visitor.post(address, identified=1).status_code == 403, address


def test_a_download_is_a_bundle_by_pseudonym_and_is_logged(visit, settings, tmp_path):
    exam_id, doctor = add_exam(settings.data_dir, case=CASE), visit("clinician")
    with doctor.post("/export", **{"from": "2026-05-06"}) as answer:
        (download := tmp_path / "export.zip").write_bytes(answer.data)
    zipfile.ZipFile(download).extractall(tmp_path / "out")
    assert gastrowatch("verify", download).returncode == 0
    with bundle.opened(download) as (unzipped,):
        assert unzipped.parents[1] == tmp_path
    assert list(tmp_path.glob("export.zip*")) == [download]
    assert files_holding(tmp_path / "out", PLANTED) == []
    doctor.get(f"/exams/{exam_id}/report.pdf?identified=1")
    assert exam_id in doctor.get(f"/exams?find={CASE.accession}").text
    visit().post("/login", name="a misplaced password", password="x")
    log = visit("auditor").get("/access").text
    assert "Downloaded a bundle" in log
    assert "Downloaded the report, with identities" in log
    assert PLANTED not in log
    assert "misplaced" not in log


def test_bad_requests_get_a_reason(visit, settings):
    exam_id, doctor = add_exam(settings.data_dir), visit("clinician")
    for answer, status, words in [
        (doctor.get("/exams?from=soon"), 400, "not a date"),
        (doctor.get("/exams/nothing"), 404, "no such exam"),
        (doctor.get(f"/exams/{exam_id}/files/records.db"), 404, "not on record"),
        (doctor.post(f"/exams/{exam_id}/split", at="9:99"), 400, "not a time"),
        (doctor.post(f"/exams/{exam_id}/erase", sure="on"), 200, "cannot be undone"),
        (doctor.post(f"/exams/{exam_id}/send"), 400, "No PACS"),
        (doctor.post("/cases/hold", accession="A1"), 400, "not watching"),
        (doctor.post("/cases/list", list=(io.BytesIO(b"x,y"), "a.csv")), 400, "lacks a header"),
        (doctor.post(f"/exams/{exam_id}/case", birth_date="2051-01-01"), 400, "nobody living"),
        (doctor.post(f"/exams/{exam_id}/review/note", text="<b>" * 700), 400, "&lt;b&gt;" * 700),
        (doctor.get(f"/exams/{exam_id}/report.pdf?version=1"), 400, "no version 1"),
        (doctor.get("/exams?cohort=x"), 404, "No exam now counts"),
        (doctor.post("/export", to="2020-01-01"), 400, "hold 0 exams"),
    ]:
        assert (answer.status_code, words in answer.text) == (status, True), words


def test_guessing_is_slowed_and_a_session_ends(visit, settings, monkeypatch):
    doctor, guesser, start_s = visit("clinician"), visit(), time.time()
    for password in [*"12345", PASSWORD]:
        assert guesser.post("/login", name="clinician", password=password).status_code == 401
    monkeypatch.setattr(time, "time", lambda: start_s + 70)
    assert guesser.post("/login", name="Clinician", password=PASSWORD).status_code == 302
    cookie = guesser.client.get_cookie("gastrowatch").value
    guesser.post("/logout")
    guesser.client.set_cookie("gastrowatch", cookie)
    assert (guesser.get("/live/status").status_code, doctor.get("/live/status").status_code) == (
        401,
        200,
    )
    monkeypatch.setattr(time, "time", lambda: start_s + accounts.IDLE_S + 10)
    assert doctor.get("/live/status").status_code == 401
    with open_operations_db(settings.data_dir) as operations:
        assert PASSWORD not in str(list(operations.query("select * from users")))


def test_only_loopback_is_served_in_the_clear(settings):
    settings.data_dir.mkdir()
    assert certificate_files(settings) is None
    (path := settings.data_dir / "box.toml").write_text('[console]\naddress = "0.0.0.0"')
    certificate, _ = certificate_files(load_settings(path, settings.data_dir))
    path.write_text(f'[console]\ncertificate = "{certificate}"')
    port, options = free_port(), ["--config", path, "--data-dir", settings.data_dir]
    with listening([*COMMAND, "console", "--port", port, *options], port) as process:
        trusting = ssl.create_default_context(cafile=certificate)
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trusting)
        )
        with opener.open(f"https://localhost:{port}/login") as answer:
            assert {"Secure", "HttpOnly", "SameSite=Strict"} <= set(
                answer.headers["Set-Cookie"].split("; ")
            )
        assert os.getpriority(os.PRIO_PROCESS, process.pid) == 19
        assert "cannot serve the console" in gastrowatch("console", "--port", port, *options).stderr


def test_run_serves_the_console_and_takes_it_down_even_when_killed(tmp_path):
    port = free_port()
    (config := tmp_path / "box.toml").write_text(
        f"data_dir = 'r'\n[capture]\ndevice = '{config}'\n[monitor]\nenabled = false\n"
        f"[console]\nport = {port}\n[storage]\nusb_mounts = ['{tmp_path}/media']\n"
        "backup_dir = 'disk'"
    )
    Journal(tmp_path / "r").close()
    back_up(tmp_path / "r", tmp_path / "disk")
    exam_id = add_exam(tmp_path / "r", case=CASE)
    (mount := tmp_path / "drawer" / "stick").mkdir(parents=True)
    assert gastrowatch("sticks", "enrol", mount, "--config", config).returncode == 0
    (token,) = mount.iterdir()
    (tmp_path / "drawer" / "other").mkdir()
    (tmp_path / "drawer" / "other" / token.name).write_text("{}")
    with listening([*COMMAND, "run", "--config", config], port) as process:
        (tmp_path / "drawer").rename(tmp_path / "media")
        until(lambda: "is done" in str(client.ask(tmp_path / "r")), 90)
        until(lambda: list(tmp_path.glob(f"disk/*/{exam_id}/record.json")))
        process.kill()
    until(lambda: not answers(port))
    assert json_of("verify", tmp_path / "media" / "stick")["sources"][0]["exams"] == 1
    assert next((tmp_path / "media").glob(f"stick/*/{exam_id}/report.pdf"))
    assert files_holding(tmp_path / "media", PLANTED) == []
    assert len(list((tmp_path / "media" / "other").iterdir())) == 1


def test_signing_in_returns_to_the_page_asked_for_and_leaves_other_tabs_working(visit, settings):
    visit("clinician")
    visitor = visit()
    token = re.search(r'csrf_token" value="(.*?)"', visitor.get("/login").text)[1]
    asked = visitor.get("/exams?work=unsigned").location
    form = {"name": "clinician", "password": PASSWORD, "csrf_token": token}
    assert visitor.client.post(asked, data=form).location == "/exams?work=unsigned"
    for elsewhere in ("//example.invalid", "/\\example.invalid", "https://example.invalid"):
        assert visitor.client.post("/login", data=form | {"next": elsewhere}).location == "/"
    assert visitor.client.post("/logout", data={"csrf_token": token}).status_code == 302
    assert visitor.get("/live/status").status_code == 401


def test_an_exam_with_no_confirmed_case_is_not_queued_for_the_pacs(visit, settings):
    visit("clinician")
    pacs = settings.dicom.pacs.model_copy(update={"host": "127.0.0.1", "title": "PACS"})
    dicom = settings.dicom.model_copy(update={"pacs": pacs})
    doctor = Visitor(create_app(settings.model_copy(update={"dicom": dicom}), tls=False))
    doctor.post("/login", name="clinician", password=PASSWORD)
    answer = doctor.post(f"/exams/{add_exam(settings.data_dir)}/send")
    assert (answer.status_code, "not been confirmed" in answer.text) == (400, True)


def test_a_lost_photo_keeps_back_no_other_exam(visit, settings):
    harmed, sound = add_exam(settings.data_dir), add_exam(settings.data_dir, 20)
    next((settings.data_dir / "photos" / harmed).iterdir()).unlink()
    with visit("clinician").post("/export", **{"from": "2026-05-06"}) as answer:
        archive = zipfile.ZipFile(io.BytesIO(answer.data))
        assert "NOT-WHOLE" in answer.headers["Content-Disposition"]
    assert f"gastrowatch-export/{sound}/report.pdf" in archive.namelist()
    assert harmed in archive.read("gastrowatch-export/PROBLEMS.txt").decode()
