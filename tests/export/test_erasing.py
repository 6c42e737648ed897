"""Erasing is by patient. Each test searches the bytes."""

import re
import shutil
from datetime import timedelta

import pytest

from appliance.clinical.identity import Identity
from appliance.errors import UserError
from appliance.exam import events as e
from appliance.export import bundle
from appliance.export.backup import back_up
from appliance.export.erasing import finish_erasures, plan_erasure
from appliance.export.exporter import Exporter
from appliance.export.restore import restore
from appliance.export.retention import prune
from appliance.jobs import usb_export
from appliance.records import damage
from appliance.records.case_list import replace_list
from appliance.records.journal import Journal
from appliance.records.keys import DeviceKey, device_id
from appliance.records.reviews import add_review, attach_case
from appliance.records.split_merge import merge, split
from appliance.records.verify import verify_record
from tests.archives import DAY, add_exam, erase, exam_in, files_holding, ids_in, patient
from tests.fakes import gastrowatch

ANN, BOB = "ZQXANN", "ZQXBOB"
DAYS = 24 * 60


@pytest.fixture
def box(tmp_path):
    return tmp_path / "record"


@pytest.fixture
def disk(tmp_path):
    return tmp_path / "disk"


def note(box, exam_id, text):
    add_review(box, exam_id, "note", {"text": text}, "somebody")


def notes(box, exam_id):
    return [note["text"] for note in exam_in(box, exam_id)["review"]["notes"]]


def problems_in(place):
    return [p for source in bundle.bundles_in(place) for p in bundle.verify_bundle(source).problems]


def with_a_pruned_exam(box, disk):
    """Ann's old exam is in the backup alone. Returns it, her new one, and Bob's."""
    cases = (0, patient(ANN)), (5, patient(ANN, 2)), (6, patient(BOB))
    exam_ids = [add_exam(box, day * DAYS, case) for day, case in cases]
    back_up(box, disk)
    assert prune(box, disk, 7, DAY + timedelta(days=10)) == (exam_ids[:1], [])
    return exam_ids


def test_a_corrected_identity_leaves_nothing_of_the_wrong_patient(box, disk, tmp_path):
    exam_id = add_exam(box, case=patient(ANN), more=[e.CodeNoted(70, f"{ANN}-9")])
    assert exam_in(box, exam_id)["review"]["scans"] == [{"time_s": 70, "code": None}]
    note(box, exam_id, f"Biopsies for Mrs {ANN.title()}, as asked")
    back_up(box, disk)
    attach_case(box, exam_id, patient(BOB), "somebody")
    assert files_holding(box, ANN) == []
    Exporter(box, identified=True).export([exam_id], tmp_path / "out").raise_problems()
    assert finish_erasures(box) == problems_in(disk) == verify_record(box).problems == []
    assert files_holding(tmp_path, ANN) == files_holding(tmp_path, ANN.title()) == []
    assert files_holding(tmp_path / "out", BOB)
    assert notes(box, exam_id) == ["Biopsies for Mrs [removed], as asked"]


def test_confirming_a_scanned_case_forgets_nothing(box):
    exam_id = add_exam(box, case=patient(ANN), more=[e.CaseGiven(0, f"{ANN}-1", "")])
    assert [entry["kind"] for entry in exam_in(box, exam_id)["review"]["history"]] == ["case"] * 2


def test_it_reaches_every_exam_of_the_patient_and_nobody_elses(box):
    namesake = patient(ANN, 7).model_copy(update={"patient_id": "7", "accession": "7"})
    cases = patient(ANN), patient(ANN, 2), Identity(accession=f"{ANN}-2"), patient(BOB), namesake
    exam_ids = [add_exam(box, 10 * n, case) for n, case in enumerate(cases)]
    exam_ids.append(add_exam(box, 60, more=[e.CodeNoted(70, f"{ANN}-2")]))
    for exam_id in exam_ids:
        note(box, exam_id, "a note")
    replace_list(box, "csv", [patient(ANN, 3), patient(BOB, 3)])
    shown = gastrowatch("cases", "erase", "--patient-id", f"{ANN}42", "--data-dir", box, input="n")
    assert re.findall(r"Exam (\w+) .*: (\w+)", shown.stdout) == [
        *((exam_id[:8], "identity") for exam_id in exam_ids[:3]),
        (exam_ids[5][:8], "1"),
    ]
    assert notes(box, exam_ids[0]) == ["a note"]
    erase(box, exam_ids[2])
    assert [bool(notes(box, exam_id)) for exam_id in exam_ids] == [0, 0, 0, 1, 1, 1]
    assert files_holding(box, f"{ANN}42") == files_holding(box, f"{ANN}-") == []
    assert (box / "desk.db") in files_holding(box, f"{BOB}-3")
    assert verify_record(box).problems == []


@pytest.mark.parametrize("chosen", ["whole", "Ann's part", "Bob's part"])
def test_a_split_exams_patients_are_erased_apart(box, chosen):
    whole = add_exam(box, case=patient(ANN))
    for text in ("of the first", f"the rest is {BOB}'s"):
        note(box, whole, text)
    anns, bobs = split(box, whole, 55, "somebody")
    for exam_id, name in ((anns, ANN), (bobs, BOB)):
        attach_case(box, exam_id, patient(name), "somebody")
        note(box, exam_id, "its own")
    carried = ["of the first", "the rest is [removed]'s", "its own"]
    assert sorted(notes(box, anns)) == sorted(carried)
    erase(box, {"whole": whole, "Ann's part": anns, "Bob's part": bobs}[chosen])
    if chosen == "Bob's part":
        assert files_holding(box, BOB) == []
        assert (notes(box, whole), sorted(notes(box, anns))) == (["of the first"], sorted(carried))
    else:
        assert files_holding(box, ANN) == []
        assert (notes(box, bobs), exam_in(box, bobs)["case"]["patient_id"]) == (
            ["its own"],
            f"{BOB}42",
        )
    assert verify_record(box).problems == []


def test_a_merged_exam_is_its_parts_patient(box):
    parts = add_exam(box, case=patient(ANN)), add_exam(box, 6)
    note(box, parts[1], "ZQXNOTE")
    note(box, merged := merge(box, parts, "somebody"), "ZQXNOTE")
    erase(box, merged)
    assert files_holding(box, "ZQX") == []


@pytest.mark.parametrize("chosen", [0, 1])
def test_it_reaches_a_pruned_exam_and_what_a_killed_backup_left(box, disk, tmp_path, chosen):
    exam_ids = with_a_pruned_exam(box, disk)
    copy = next(disk.glob(f"*/{exam_ids[1]}"))
    for state in ("old", "partial"):
        shutil.copytree(copy, copy.with_name(f".{copy.name}.{state}"))
    assert "no longer on the box" in plan_erasure(box, exam_ids[chosen][:8]).exams[0]
    erase(box, exam_ids[chosen])
    assert files_holding(tmp_path, ANN) == problems_in(disk) == []
    assert back_up(box, disk).problems == problems_in(disk) == []
    assert restore(new := tmp_path / "new", disk) == (3, [])
    assert [exam_in(new, name)["review"]["erased"] for name in exam_ids] == [True, True, False]
    assert verify_record(new).problems == files_holding(tmp_path, ANN) == []


@pytest.mark.parametrize("chosen", [0, 1])
def test_a_backup_that_was_away_is_reached_when_it_next_appears(box, disk, tmp_path, chosen):
    exam_ids = with_a_pruned_exam(box, disk)
    disk.rename(shelf := tmp_path / "shelf")
    disk.mkdir()
    assert plan_erasure(box, exam_ids[chosen]).lines[-2].endswith("when its disk is next there")
    erase(box, exam_ids[chosen])
    shelf.replace(disk)
    assert finish_erasures(box) == problems_in(disk) == []
    assert files_holding(tmp_path, f"{ANN}-1") == []
    # With only a tombstone to go by, nothing said whose that exam was.
    assert bool(files_holding(tmp_path, ANN)) == (chosen == 0)


def test_it_reaches_the_backup_of_a_box_that_was_lost(box, disk, tmp_path):
    exam_ids, old = with_a_pruned_exam(box, disk), device_id(DeviceKey(box).public)
    add_exam(room := tmp_path / "another room", case=patient(ANN, 9))
    back_up(room, disk)
    shutil.rmtree(box)
    restore(box, disk, [old])
    erase(box, exam_ids[1])
    assert files_holding(disk / f"gastrowatch-{old}", ANN) == problems_in(disk) == []
    assert files_holding(disk, f"{ANN}-9")
    new, folder = device_id(DeviceKey(box).public), disk / f"gastrowatch-{old}"
    assert f"names were erased by the box {new}" in gastrowatch("verify", folder).stdout
    assert gastrowatch("verify", folder, "--device", old).returncode == 1
    assert gastrowatch("verify", folder, "--device", old, "--device", new).returncode == 0


def test_an_older_backup_brings_no_name_back_to_a_new_box(box, disk, tmp_path):
    exam_ids = with_a_pruned_exam(box, disk)
    shutil.copytree(disk, shelf := tmp_path / "shelf")
    erase(box, exam_ids[1])
    for name, order in (("one", (disk, shelf)), ("other", (shelf, disk))):
        copies = [shutil.copytree(place, tmp_path / name / place.name) for place in order]
        for copy in copies:
            assert restore(tmp_path / name / "box", copy)[1] == []
        assert (
            files_holding(tmp_path / name, ANN)
            == verify_record(tmp_path / name / "box").problems
            == []
        )


def test_it_reaches_a_stick_and_a_record_that_was_set_aside(box, disk, tmp_path):
    (mount := tmp_path / "stick").mkdir()
    old = add_exam(box, case=patient(ANN))
    later = add_exam(box, 6 * DAYS, patient(BOB))
    usb_export.enrol(box, mount, identified=True)
    usb_export.export_to(box, mount, identified=True).raise_problems()
    damage.set_aside(box)
    Journal(box).close()
    erase(box, old)
    assert restore(box, box / "damaged-1") == (2, [])
    assert files_holding(box, ANN) == []
    back_up(box, disk)
    assert prune(box, disk, 7, DAY + timedelta(days=10)) == ([old], [])
    usb_export.export_to(box, mount, identified=True).raise_problems()
    assert files_holding(tmp_path, ANN) == problems_in(mount) == []
    assert (ids_in(box), bool(files_holding(mount, BOB))) == ([later], True)


def test_a_patient_who_comes_back_is_not_erased_again(box, disk, monkeypatch):
    erase(box, add_exam(box, case=patient(ANN)))
    monkeypatch.setattr("appliance.records.journal.now", lambda: "2041-01-01T00:00:00+00:00")
    add_exam(box, 10, patient(ANN, 2))
    add_exam(box, 6 * DAYS)
    back_up(box, disk)
    assert len(prune(box, disk, 7, DAY + timedelta(days=10))[0]) == 2
    restore(box, disk)
    assert files_holding(box, f"{ANN}-2")


def test_an_unknown_exam_is_refused(box):
    add_exam(box)
    with pytest.raises(UserError, match="0 exams have an id"):
        plan_erasure(box, "zz")
