import io
import shutil
import subprocess

import cv2
import jsonschema
import numpy as np
import pydicom
import pytest

from appliance import bundled
from appliance.errors import UserError
from appliance.exam import events as e
from appliance.export.bundle import verify_bundle
from appliance.export.exporter import Exporter
from appliance.language import fallback_fonts
from appliance.records.reviews import add_review, attach_case
from appliance.spreadsheet import as_text
from tests.archives import (
    CASE,
    PLANTED,
    add_exam,
    files_holding,
    ids_in,
    pdf_text,
    read_csv,
    read_json,
    tool,
)
from tests.fakes import gastrowatch, json_of

NAMES = [
    "Müller-Ó Súilleabháin^Zoë",
    "Иванова^Анна",
    "山田^太郎",
    "김^민수",
    "שרה",
    "محمد",
    "शर्मा",
    "สมชาย",
]


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    folder = tmp_path_factory.mktemp("record")
    first = add_exam(folder, case=CASE, more=[e.Faulted(9, "video", "No signal")])
    add_exam(folder, 24 * 60, more=[e.CaseGiven(0, CASE.accession, CASE.endoscopist)])
    for kind, form in [
        ("note", {"text": f"Ask {PLANTED}"}),
        ("jar", {"number": "1", "region": "body", "pieces": "2", "text": PLANTED}),
        ("finding", {"number": "1", "verdict": "accepted", "label": "polyp", "paris": "0-Is"}),
        ("grades", {"la": "B", "prague_c": "1", "prague_m": "3", "scale": "PEACE", "stomach": "2"}),
        ("site", {"name": "duodenum", "state": "seen"}),
        ("sign", {}),
    ]:
        add_review(folder, first, kind, form, f"login-{PLANTED}")
    return folder


@pytest.fixture(scope="module")
def exports(record, tmp_path_factory):
    """By pseudonym, and with identities."""
    outs = [tmp_path_factory.mktemp("export") for _ in range(2)]
    for out, options in zip(outs, ([], ["--identified"]), strict=True):
        assert len(json_of("export", "--all", "--data-dir", record, "--out", out, *options)) == 2
    return outs


def test_a_default_export_holds_no_identifier_and_its_pseudonyms_are_keyed(
    record, exports, tmp_path
):
    pseudonymous, identified = exports
    assert files_holding(pseudonymous, PLANTED) == files_holding(pseudonymous, "1931-07") == []
    assert files_holding(pseudonymous, "19310719") == list(identified.rglob("*.key")) == []
    assert {path.suffix for path in files_holding(identified, PLANTED)} == {
        ".json",
        ".pdf",
        ".csv",
        ".dcm",
    }
    (doctor,) = {row["endoscopist"] for row in read_csv(pseudonymous / "exams.csv")}
    elsewhere = add_exam(tmp_path / "r", case=CASE)
    Exporter(tmp_path / "r", formats=["csv"]).export([elsewhere], tmp_path / "out")
    assert doctor not in ("", read_csv(tmp_path / "out" / "exams.csv")[0]["endoscopist"])


def test_the_json_fits_its_schema_and_the_schema_names_every_key(exports):
    schema = read_json(bundled.EXAM_SCHEMA)
    for path in (path for out in exports for path in out.glob("*/exam.json")):
        exam = read_json(path)
        jsonschema.validate(exam, schema)
        assert exam.keys() == schema["properties"].keys()
        assert all((path.parent / photo["file"]).is_file() for photo in exam["photos"])


def test_the_report_says_what_a_clinician_would_file(record, exports):
    first, second = (pdf_text(exports[1] / name / "report.pdf") for name in ids_in(record))
    for words in (
        f"{PLANTED}, Test", "5 of 6 assessable; duodenum not assessed",
        "Not seen: Antrum", "Paris 0-Is",
        "Prague C1 M3", "Visibility (PEACE): stomach 2", "Jar 1", "Fault. No signal", "05:00",
        "seen, by review", "No findings does not mean normal",
    ):  # fmt: skip
        assert words in " ".join(first.split())
    assert "Nobody has confirmed the identity" in second


def test_every_dicom_file_passes_dciodvfy_and_only_a_confirmed_identity_is_in_it(record, exports):
    files = [file for out in exports for file in out.rglob("*.dcm")]
    assert len(files) == 2 * 2 * 8
    for file in files:
        result = subprocess.run([tool("dciodvfy"), file], capture_output=True, text=True)
        assert (result.returncode, "Error" in result.stderr) == (0, False), result.stderr
    confirmed, scanned = (sorted((exports[1] / name).rglob("*.dcm")) for name in ids_in(record))
    assert subprocess.run([tool("dcentvfy"), *confirmed], capture_output=True).returncode == 0
    assert {pydicom.dcmread(file).PatientID for file in confirmed} == {CASE.patient_id}
    assert not any(PLANTED.encode() in file.read_bytes() for file in scanned)
    image, photo = pydicom.dcmread(confirmed[0]), next(confirmed[0].parents[1].glob("oesophagus*"))
    assert np.abs(image.pixel_array[..., ::-1].astype(int) - cv2.imread(str(photo))).mean() < 2
    assert pydicom.dcmread(confirmed[-1]).EncapsulatedDocument.startswith(b"%PDF")


def test_a_name_in_any_script_reaches_the_report_and_dicom(tmp_path):
    if fallback_fonts.fallbacks("".join(NAMES))[1]:
        pytest.skip(f"{fallback_fonts.PACKAGES} are not installed")
    exam_id = add_exam(tmp_path / "r", case=CASE.model_copy(update={"patient_name": NAMES[2]}))
    for name in NAMES:
        add_review(tmp_path / "r", exam_id, "note", {"text": name}, "x")
    Exporter(tmp_path / "r", identified=True).export([exam_id], tmp_path / "out").raise_problems()
    text = pdf_text(tmp_path / "out" / exam_id / "report.pdf")
    assert set("".join(NAMES)) - set(text) == set()
    file = tmp_path / "out" / exam_id / "dicom" / "report.dcm"
    assert pydicom.dcmread(file).PatientName.family_name == "山田"
    assert subprocess.run([tool("dciodvfy"), file], capture_output=True).returncode == 0


def test_a_letter_that_no_font_has_is_spelt_out(tmp_path, monkeypatch):
    monkeypatch.setattr(fallback_fonts, "_face_with", lambda letter: None)
    exam_id = add_exam(tmp_path / "r", case=CASE.model_copy(update={"patient_name": "山"}))
    Exporter(tmp_path / "r", True, ["pdf"]).export([exam_id], tmp_path / "out")
    text = pdf_text(tmp_path / "out" / exam_id / "report.pdf")
    assert "[U+5C71]" in text
    assert "fonts-noto" in text


def test_typed_text_stays_text_in_a_spreadsheet(tmp_path):
    risky = ["=1+1", "+44", "-2", "@x", " =A1", "0012", "1234567890123", "1E5", "3-4", "1/2"]
    assert [as_text(words) for words in risky] == [f"'{words}" for words in risky]
    assert [as_text(words) for words in ("A-1", "1234", "", None)] == ["A-1", "1234", "", None]
    case = CASE.model_copy(update={"endoscopist": '=HYPERLINK("x","y")', "accession": "007"})
    exam_id = add_exam(tmp_path / "r", case=case)
    Exporter(tmp_path / "r", True, ["csv"]).export([exam_id], tmp_path / "out")
    (row,) = read_csv(tmp_path / "out" / "exams.csv")
    assert (row["endoscopist"], row["accession"]) == (f"'{case.endoscopist}", "'007")


def test_days_choose_exams_and_a_second_export_adds_to_the_bundle(record, tmp_path):
    options = "--data-dir", record, "--out", tmp_path, "--format", "csv"
    (path,) = json_of("export", "--from", "2026-05-07", "--to", "2026-05-07", *options)
    assert ids_in(record)[1] in path
    json_of("export", "--to", "2026-05-06", *options)
    assert [row["exam"] for row in read_csv(tmp_path / "exams.csv")] == ids_in(record)
    assert (verify_bundle(tmp_path).exams, verify_bundle(tmp_path).problems) == (2, [])
    assert "without identities" in gastrowatch("export", "--all", "--identified", *options).stderr


def test_a_bundle_verifies_elsewhere_and_names_any_change(record, exports, tmp_path):
    bundle = shutil.copytree(exports[0], tmp_path / "copy")
    (bundle / ids_in(record)[0] / "._exam.json").touch()
    result = json_of("verify", bundle)
    device = json_of("verify", "--data-dir", record)["sources"][0]["device"]
    assert (result["intact"], result["sources"][0]["device"]) == (True, device)
    assert "signed by the box" in gastrowatch("verify", bundle, "--device", "0" * 20).stderr
    files = [path for path in exports[0].rglob("*") if path.is_file()]
    for path in (bundle / file.relative_to(exports[0]) for file in files):
        content = path.read_bytes()
        for change in (lambda: path.write_bytes(content[:40] + b"X" + content[41:]), path.unlink):  # noqa: B023
            change()
            assert any(path.name in problem for problem in verify_bundle(bundle).problems), path
        path.write_bytes(content)
    rows = bundle / ids_in(record)[0] / "record.json"
    rows.write_bytes(rows.read_bytes().replace(b'"not_seen"', b'"seen"', 1))
    assert "row 2 of sites was edited" in gastrowatch("verify", bundle).stdout


def test_an_export_leaves_out_a_changed_photo_and_never_spoils_a_good_copy(tmp_path):
    exam_id = add_exam(folder := tmp_path / "r")
    exporter = Exporter(folder, formats=())
    exporter.export([exam_id], tmp_path / "good").raise_problems()
    (tmp_path / "good" / exam_id / "mine.txt").write_text("somebody's own")
    attach_case(folder, exam_id, CASE, "x")
    exporter.export([exam_id], tmp_path / "good").raise_problems()
    (tmp_path / "good" / exam_id / "mine.txt").unlink()
    next(folder.rglob("fundus*")).write_bytes(b"retouched")
    add_review(folder, exam_id, "sign", {}, "x")
    for out in ("good", "bad"):
        with pytest.raises(UserError, match=r"fundus.* was changed or removed"):
            exporter.export([exam_id], tmp_path / out).raise_problems()
    assert (
        read_json(tmp_path / "bad" / exam_id / "exam.json")["protocol"]["sites"][1]["photo"] is None
    )
    assert [bool(verify_bundle(tmp_path / out).problems) for out in ("good", "bad")] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    "reads", [lambda path: b"", lambda path: io.FileIO("/dev/full", "w").write(b"x")]
)
def test_a_stick_that_fails_leaves_no_half_exam(tmp_path, monkeypatch, reads):
    exam_id = add_exam(tmp_path / "r")
    monkeypatch.setattr("appliance.export.bundle.read_from_disk", reads)
    with pytest.raises(UserError, match=r"did not read back|No space"):
        Exporter(tmp_path / "r", formats=()).export([exam_id], tmp_path / "out")
    assert not [path for path in (tmp_path / "out").iterdir() if path.is_dir()]


@pytest.mark.parametrize(
    "name", ["N" * 64, "a=b=c=d", "a^b^c^d^e^f", "Yamada^Taro=山田^太郎", "Ж" * 40]
)
def test_an_odd_name_still_gives_sound_dicom(tmp_path, name):
    case = CASE.model_copy(update={"patient_name": name, "endoscopist": name})
    exam_id = add_exam(tmp_path / "r", case=case, seen=[])
    Exporter(tmp_path / "r", True, ["dicom"]).export([exam_id], tmp_path / "out").raise_problems()
    for file in (tmp_path / "out").rglob("*.dcm"):
        result = subprocess.run([tool("dciodvfy"), file], capture_output=True)
        assert result.returncode == 0, result.stderr


def test_a_number_too_long_for_dicom_costs_only_the_dicom_and_no_own_file_is_overwritten(tmp_path):
    exam_id = add_exam(tmp_path / "r", case=CASE.model_copy(update={"accession": "A" * 17}))
    exporter = Exporter(tmp_path / "r", identified=True)
    (problem,) = exporter.export([exam_id], tmp_path / "out").problems
    assert "16 characters" in problem
    assert (tmp_path / "out" / exam_id / "report.pdf").exists()
    (tmp_path / "exams.csv").write_text("somebody's own")
    with pytest.raises(UserError, match="of its own"):
        exporter.export([exam_id], tmp_path)
