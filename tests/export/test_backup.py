import json
import shutil
from datetime import timedelta

import pytest

from appliance.errors import UserError
from appliance.export.backup import back_up, prune, restore
from appliance.export.exporter import Exporter
from appliance.records.keys import Pseudonyms
from appliance.records.reader import read_record
from appliance.records.reviews import add_review, erase
from appliance.records.verify import verify_record
from tests.archives import CASE, DAY, PLANTED, add_exam, exam_in, files_holding, ids_in
from tests.fakes import gastrowatch

LATER = DAY + timedelta(days=100)


@pytest.fixture
def box(tmp_path):
    add_exam(tmp_path / "box", case=CASE)
    add_exam(tmp_path / "box", 90 * 24 * 60)
    back_up(tmp_path / "box", tmp_path / "disk").raise_problems()
    return tmp_path / "box"


def less_history(exam):
    return exam | {"review": exam["review"] | {"history": None}}


def test_a_restore_on_another_box_keeps_its_newer_exams(box, tmp_path):
    newer = add_exam(new := tmp_path / "new", 99 * 24 * 60)
    for count in (2, 0):
        result = gastrowatch("restore", tmp_path / "disk", "--data-dir", new)
        assert result.stdout == f"Restored or mended {count} exams\n"
    assert sorted(ids_in(new)) == sorted([newer, *ids_in(box)])
    for exam_id in ids_in(box):
        assert less_history(exam_in(new, exam_id)) == less_history(exam_in(box, exam_id))
    assert verify_record(new).problems == []
    assert Pseudonyms(new).of("accession", "1") == Pseudonyms(box).of("accession", "1")


def test_an_old_backup_mends_a_lost_photo_and_undoes_no_review_or_erasure(box, tmp_path):
    first, second = ids_in(box)
    erase(box, first)
    add_review(box, second, "sign", {}, "somebody")
    next((box / "photos" / second).iterdir()).unlink()
    assert restore(box, tmp_path / "disk") == (1, [])
    assert exam_in(box, second)["review"]["signed_by"] == "somebody"
    assert verify_record(box).problems == files_holding(box, PLANTED) == []
    back_up(box, tmp_path / "disk")
    assert files_holding(tmp_path / "disk", PLANTED) == []


def test_only_a_sound_and_full_bundle_is_restored(box, tmp_path):
    Exporter(box, formats=()).export(ids_in(box), tmp_path / "pseudonymous")
    with pytest.raises(UserError, match="not a sound backup"):
        restore(tmp_path / "new", tmp_path / "pseudonymous")
    next((tmp_path / "disk").glob(f"*/{ids_in(box)[0]}/*.jpg")).write_bytes(b"rot")
    assert restore(tmp_path / "new", tmp_path / "disk")[1]
    assert ids_in(tmp_path / "new") == ids_in(box)[1:]
    with pytest.raises(UserError, match="within the record's own folder"):
        back_up(box, box / "backup")


def test_retention_leaves_a_signed_tombstone_and_can_be_undone(box, tmp_path):
    old, young = ids_in(box)
    before = exam_in(box, old)
    assert prune(box, tmp_path / "disk", 30, LATER) == ([old], [])
    assert (ids_in(box), verify_record(box).problems) == ([young], [])
    assert not (box / "photos" / old).exists()
    assert files_holding(box, PLANTED) == []
    with read_record(box) as record:
        (tombstone,) = record.table("log", "")
    assert (tombstone["subject"], json.loads(tombstone["detail"])["started_at"]) == (
        old,
        before["started_at"],
    )
    restore(box, tmp_path / "disk")
    assert less_history(exam_in(box, old)) == less_history(before)
    assert verify_record(box).problems == []


@pytest.mark.parametrize("flaw", ["rotten", "outdated", "pseudonymous", "missing"])
def test_retention_removes_nothing_that_the_backup_lacks(box, tmp_path, flaw):
    old, disk = ids_in(box)[0], tmp_path / "disk"
    if flaw == "rotten":
        next(disk.glob(f"*/{old}/earlier/*")).write_bytes(b"rot")
    elif flaw == "outdated":
        add_review(box, old, "sign", {}, "somebody")
    else:
        shutil.rmtree(disk)
    if flaw == "pseudonymous":
        Exporter(box, formats=()).export([old], disk)
    removed, (kept,) = prune(box, disk, 30, LATER)
    assert (removed, len(ids_in(box))) == ([], 2)
    assert "no sound, full copy" in kept


@pytest.mark.parametrize("years", [-50, 3, 30])
def test_retention_removes_nothing_by_a_doubtful_date(box, tmp_path, years):
    with pytest.raises(UserError, match="date is in doubt"):
        prune(box, tmp_path / "disk", 30, DAY + timedelta(days=365 * years))


def test_an_exam_dated_1970_is_not_old(tmp_path):
    add_exam(tmp_path / "box", -56 * 365 * 24 * 60)
    back_up(tmp_path / "box", tmp_path / "disk")
    removed, (kept,) = prune(tmp_path / "box", tmp_path / "disk", 30, LATER)
    assert (removed, kept.endswith("its date is in doubt")) == ([], True)
