import json
import shutil
import subprocess
import sys
from datetime import timedelta

import pytest

from appliance.errors import UserError
from appliance.export import bundle
from appliance.export.backup import back_up
from appliance.export.backup_places import standing_faults
from appliance.export.exporter import Exporter
from appliance.export.restore import restore
from appliance.export.retention import prune
from appliance.jobs.schedule import back_up_and_prune
from appliance.records.keys import DeviceKey, Pseudonyms, device_id
from appliance.records.reader import read_record
from appliance.records.reviews import add_review
from appliance.records.verify import verify_record
from tests.archives import (
    CASE,
    DAY,
    PLANTED,
    add_exam,
    erase,
    exam_in,
    files_holding,
    ids_in,
    in_own_mounts,
    patient,
    read_json,
)
from tests.fakes import gastrowatch

DAYS = 24 * 60
LATER, KEPT = DAY + timedelta(days=10), 7


@pytest.fixture
def box(tmp_path):
    """An exam that is old enough to prune, and one that is not."""
    add_exam(tmp_path / "box", case=CASE)
    add_exam(tmp_path / "box", 6 * DAYS)
    back_up(tmp_path / "box", tmp_path / "disk").raise_problems()
    return tmp_path / "box"


@pytest.fixture
def disk(box):
    return box.with_name("disk")


def copy_of(exam_id, disk):
    return next(disk.glob(f"*/{exam_id}"))


def daily(box, disk):
    return back_up(box, disk, by_hand=False).problems


def less_history(exam):
    return exam | {"review": exam["review"] | {"history": None}}


def pseudonyms_in(box):
    written = Exporter(box, formats=()).export(ids_in(box), box.with_suffix(".out")).written
    found = {exam["id"]: exam["pseudonyms"] for exam in map(read_json, written)}
    shutil.rmtree(box.with_suffix(".out"))
    return found


def test_a_restore_on_another_box_keeps_its_newer_exams(box, disk, tmp_path):
    newer = add_exam(new := tmp_path / "new", 9 * DAYS)
    for count in (2, 0):
        result = gastrowatch("restore", disk, "--data-dir", new)
        assert result.stdout == f"Restored or mended {count} exams\n"
    assert sorted(ids_in(new)) == sorted([newer, *ids_in(box)])
    for exam_id in ids_in(box):
        assert less_history(exam_in(new, exam_id)) == less_history(exam_in(box, exam_id))
    assert verify_record(new).problems == []


def test_a_restore_changes_no_pseudonym_however_often_the_disk_is_lost(box, disk, tmp_path):
    add_exam(second := tmp_path / "second", 9 * DAYS, patient("HERE"))
    expected = pseudonyms_in(box) | pseudonyms_in(second)
    assert len({exam["accession"] for exam in expected.values()}) == 3
    restore(second, disk)
    assert pseudonyms_in(second) == expected
    back_up(second, tmp_path / "other")
    (third := tmp_path / "third").mkdir()
    Pseudonyms(third)  # it has run once, and so has a key
    restore(third, tmp_path / "other")
    assert pseudonyms_in(third) == expected
    assert Pseudonyms(third).of("accession", "1") == Pseudonyms(second).of("accession", "1")


def test_a_restore_asks_which_box_only_where_there_are_several(box, disk, tmp_path):
    add_exam(idle := tmp_path / "idle")
    back_up(idle, disk)
    result = gastrowatch("restore", disk, "--data-dir", new := tmp_path / "new")
    name = device_id(DeviceKey(box).public)
    assert (result.returncode, new.exists()) == (1, False)
    assert f"{name} (2 exams, one of 2026-05-" in result.stderr
    assert gastrowatch("restore", disk, "--data-dir", new, "--box", name[:8]).returncode == 0
    assert sorted(ids_in(new)) == sorted(ids_in(box))
    shutil.rmtree(copy_of(ids_in(idle)[0], disk))
    assert restore(tmp_path / "newer", disk) == (2, [])


@pytest.mark.parametrize("cut", ["unlisted", "no manifest", "mid-swap"])
def test_a_backup_that_was_cut_short_gives_every_whole_exam(box, disk, tmp_path, cut):
    own = (first := copy_of(ids_in(box)[0], disk)).parent
    if cut == "unlisted":
        empty = bundle.signed_manifest(DeviceKey(box), {"identified": True}, {})
        (own / bundle.MANIFEST).write_bytes(empty)
    elif cut == "no manifest":
        (own / bundle.MANIFEST).unlink()
    else:
        first.rename(first.with_name(f".{first.name}.old"))
        first.with_name(f".{first.name}.partial").mkdir()
    assert restore(tmp_path / "new", disk) == (2, [])
    assert pseudonyms_in(tmp_path / "new") == pseudonyms_in(box)


def test_an_old_backup_mends_a_lost_photo_and_undoes_no_review_or_erasure(box, disk, tmp_path):
    first, second = ids_in(box)
    shutil.copytree(disk, shelf := tmp_path / "shelf")
    erase(box, first)
    add_review(box, second, "sign", {}, "somebody")
    next((box / "photos" / second).iterdir()).unlink()
    assert restore(box, shelf) == (1, [])
    assert exam_in(box, second)["review"]["signed_by"] == "somebody"
    assert verify_record(box).problems == files_holding(tmp_path, PLANTED) == []


def test_only_a_sound_and_full_bundle_is_restored(box, disk, tmp_path):
    Exporter(box, formats=()).export(ids_in(box), tmp_path / "pseudonymous")
    with pytest.raises(UserError, match="not a sound backup"):
        restore(tmp_path / "new", tmp_path / "pseudonymous")
    next(copy_of(ids_in(box)[0], disk).glob("*.jpg")).write_bytes(b"rot")
    assert restore(tmp_path / "new", disk)[1]
    assert ids_in(tmp_path / "new") == ids_in(box)[1:]
    shutil.rmtree(copy_of(ids_in(box)[0], disk))
    assert "was changed or removed" in restore(tmp_path / "new", disk)[1][0]
    with pytest.raises(UserError, match="within the record's own folder"):
        back_up(box, box / "backup")


@pytest.mark.parametrize("holding", ["nothing", "another box's", "an export"])
def test_a_bare_mount_point_is_never_taken_for_the_backup(box, tmp_path, settings, holding):
    (bare := tmp_path / "mnt").mkdir()
    if holding == "another box's":
        add_exam(tmp_path / "other")
        back_up(tmp_path / "other", bare)
    elif holding == "an export":
        Exporter(box, identified=True, formats=()).export_all(bare)
    before = sorted(bare.rglob("*"))
    storage = settings.storage.model_copy(update={"backup_dir": str(bare), "keep_days": 1})
    daily = settings.model_copy(update={"data_dir": box, "storage": storage})
    for run in (lambda: back_up_and_prune(daily), lambda: prune(box, bare, KEPT, LATER)):
        with pytest.raises(UserError, match="holds no backup of this box; mount its disk"):
            run()
    assert (sorted(bare.rglob("*")), len(ids_in(box))) == (before, 2)


def test_an_earlier_backup_with_no_token_is_adopted_and_so_is_a_lost_boxs(box, disk, tmp_path):
    (token,) = disk.glob("*.backup")
    token.unlink()
    assert (daily(box, disk), token.exists()) == ([], True)
    restore(tmp_path / "new", disk)
    assert daily(tmp_path / "new", disk) == []


@pytest.mark.parametrize("harm", ["photo lost", "photo cut short", "exam lost", "manifest rotten"])
def test_the_daily_run_mends_the_backup(box, disk, harm):
    photo = next(copy_of(ids_in(box)[1], disk).glob("*.jpg"))
    {
        "photo lost": photo.unlink,
        "photo cut short": lambda: photo.write_bytes(b"rot"),
        "exam lost": lambda: shutil.rmtree(photo.parent),
        "manifest rotten": lambda: (photo.parents[1] / bundle.MANIFEST).write_bytes(b"rot"),
    }[harm]()
    assert daily(box, disk) == bundle.verify_bundle(photo.parents[1]).problems == []


def test_each_daily_run_hashes_a_thirtieth_so_that_rot_is_found_in_turn(box, disk):
    photos = [next(copy_of(exam_id, disk).glob("*.jpg")) for exam_id in ids_in(box)]
    for photo in photos:
        photo.write_bytes(bytes(photo.stat().st_size))
    for mended in (1, 2):
        assert daily(box, disk) == []
        assert sum(any(photo.read_bytes()) for photo in photos) == mended


@pytest.mark.parametrize("lost", ["*.jpg", "."])
def test_a_pruned_exam_that_goes_missing_is_a_standing_fault(box, disk, lost):
    (old,), _ = prune(box, disk, KEPT, LATER)
    copy = copy_of(old, disk)
    shutil.rmtree(copy) if lost == "." else next(copy.glob(lost)).unlink()
    for _ in range(2):
        assert f"exam {old} is no longer on the box, and is missing" in daily(box, disk)[0]
        assert standing_faults(box)
        assert bundle.verify_bundle(copy.parent).problems
    for flags, status in (([], 1), (["--accept-loss"], 0), ([], 0)):
        assert gastrowatch("backup", "--out", disk, "--data-dir", box, *flags).returncode == status
    assert standing_faults(box) == verify_record(box).problems == []


def test_a_pruned_exam_is_copied_from_another_backup(box, disk, tmp_path):
    (old,), _ = prune(box, disk, KEPT, LATER)
    assert back_up(box, tmp_path / "second").problems == []
    shutil.rmtree(copy_of(old, disk))
    assert daily(box, disk) == []
    assert restore(tmp_path / "new", disk) == (2, [])


def test_retention_leaves_a_signed_tombstone_and_can_be_undone(box, disk):
    old, young = ids_in(box)
    before = exam_in(box, old)
    assert prune(box, disk, KEPT, LATER) == ([old], [])
    assert (ids_in(box), verify_record(box).problems) == ([young], [])
    assert not (box / "photos" / old).exists()
    assert files_holding(box, PLANTED) == []
    with read_record(box) as record:
        (tombstone,) = record.table("log", "")
    assert tombstone["subject"] == old
    assert json.loads(tombstone["detail"])["started_at"] == before["started_at"]
    restore(box, disk)
    assert less_history(exam_in(box, old)) == less_history(before)
    assert verify_record(box).problems == daily(box, disk) == []


@pytest.mark.parametrize("flaw", ["rotten", "outdated", "missing"])
def test_retention_removes_nothing_that_the_backup_lacks(box, disk, flaw):
    old = ids_in(box)[0]
    if flaw == "rotten":
        next(copy_of(old, disk).glob("earlier/*")).write_bytes(b"rot")
    elif flaw == "outdated":
        add_review(box, old, "sign", {}, "somebody")
    else:
        shutil.rmtree(copy_of(old, disk))
    removed, (kept,) = prune(box, disk, KEPT, LATER)
    assert (removed, len(ids_in(box))) == ([], 2)
    assert "no sound, full copy" in kept


@pytest.mark.parametrize("days", [-50 * 365, 335, 30 * 365])
def test_retention_removes_nothing_by_a_doubtful_date(box, disk, days):
    with pytest.raises(UserError, match="date is in doubt"):
        prune(box, disk, KEPT, DAY + timedelta(days=days))


@pytest.mark.parametrize("fast_days", [20, 80])
def test_a_clock_that_jumped_makes_no_exam_old(box, disk, fast_days):
    add_exam(box, (7 + fast_days) * DAYS)
    back_up(box, disk)
    today = DAY + timedelta(days=8 + fast_days)
    removed, kept = prune(box, disk, 15, today)
    assert (removed, len(kept)) == ([], 2)
    assert "age is not yet certain" in kept[0]
    assert len(prune(box, disk, 15, today, trust_dates=True)[0]) == 2


def test_dates_stay_in_doubt_after_a_jump_until_a_person_vouches_for_the_clock(tmp_path):
    today = DAY.now(DAY.tzinfo)
    minutes = (today - DAY) // timedelta(minutes=1)
    exam_ids = [add_exam(tmp_path, minute) for minute in (0, minutes - 20, minutes - 10)]
    for date, status in (("2026-01-01", 1), (today.astimezone().date(), 0)):
        assert gastrowatch("confirm-date", date, "--data-dir", tmp_path).returncode == status
    exam_ids.append(add_exam(tmp_path, minutes + 10))
    assert [exam_in(tmp_path, name)["date_reliable"] for name in exam_ids] == [1, 0, 0, 1]


def test_an_exam_dated_1970_is_not_old(tmp_path):
    add_exam(tmp_path / "box", -56 * 365 * DAYS)
    back_up(tmp_path / "box", tmp_path / "disk")
    removed, (kept,) = prune(tmp_path / "box", tmp_path / "disk", KEPT, LATER)
    assert (removed, kept.endswith("its date is in doubt")) == ([], True)


def test_pruning_works_on_a_full_disk(box, disk, tmp_path):
    (small := tmp_path / "small").mkdir()
    commands = "backup --out $3", "prune $3 --keep-days 1 --trust-dates", "verify"
    script = "mount -t tmpfs -o size=8m none $1; cp -r $2/. $1; ! cat /dev/zero > $1/filling; "
    script += "; ".join(f"$4 -m appliance {command} --data-dir $1" for command in commands)
    command = [*in_own_mounts(), "sh", "-ec", script, "-", small, box, disk, sys.executable]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, "No space left" in result.stderr) == (0, True), result.stderr
    assert "Removed 2 exams\nIntact: 0 exams" in result.stdout
