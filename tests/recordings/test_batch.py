import json
import shutil
import subprocess
from datetime import datetime, timedelta

import psutil
import pytest

from appliance.audit.figures import audit_of
from appliance.audit.tallies import tallies_of_bundles
from appliance.audit.tally_cache import tallies_for_audit
from appliance.export.backup import back_up
from appliance.export.exporter import Exporter
from appliance.export.restore import restore
from appliance.export.retention import prune
from appliance.recordings.batch import QUICK_HZ, Batch
from appliance.recordings.listing import read_listing
from appliance.records.reader import read_record
from appliance.records.split_merge import split
from appliance.records.verify import verify_record
from appliance.settings.reading import load_settings
from tests.archives import DAY, PLANTED, add_exam, exam_in, files_holding, ids_in
from tests.console.conftest import visit  # noqa: F401
from tests.fakes import COMMAND, colour_bars, gastrowatch, phantom_at, small, until, write_clip

ROWS = {
    "second": "part2.mp4;A1;23/04/2019;Dr A",
    "first": "part1.mp4;A1;23/04/2019;Dr A",
    "whole": f"{PLANTED}.mp4;A2;01/05/2019 09:30;Dr B",
    "copy": "copy.mp4;A3;01/05/2019;Dr B",
    "bars": "bars.mp4;A4;02/05/2019;Dr B",
    "cut": "cut.mp4;A5;02/05/2019;Dr B",
    "gone": "gone.mp4;A6;02/05/2019;Dr B",
}


def clip(path, start_s, end_s):
    steps = range(round(start_s * QUICK_HZ), round(end_s * QUICK_HZ))
    return write_clip(path, [phantom_at(step / QUICK_HZ) for step in steps], QUICK_HZ)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    clip(folder / "part1.mp4", 0, 11)
    clip(folder / "part2.mp4", 11, 20)
    shutil.copy(clip(folder / f"{PLANTED}.mp4", 1, 13), folder / "copy.mp4")
    write_clip(folder / "bars.mp4", [colour_bars((640, 360))] * 12, QUICK_HZ)
    (folder / "cut.mp4").write_bytes((folder / "part1.mp4").read_bytes()[:50_000])
    return folder


def table(folder, *names):
    path = folder / "list.csv"
    path.write_text("\n".join(["File;Accession;Date;Endoscopist", *map(ROWS.get, names)]))
    return path


def imported(box, videos, *names, **changes):
    settings = load_settings(data_dir=box)
    settings = settings.model_copy(update={"exam": settings.exam.model_copy(update=changes)})
    exams = read_listing(table(box.parent, *names), videos).exams
    return list(Batch(settings, QUICK_HZ).run(exams))


def audited(box, recordings=True):
    return audit_of(tallies_for_audit(box, True, recordings), None, None, recordings=recordings)


@pytest.fixture(scope="module")
def first_run(videos, tmp_path_factory):
    """Killed once it has stored something, and then run to the end."""
    box = tmp_path_factory.mktemp("first") / "box"
    add_exam(box)
    arguments = ["replay", videos, "--list", table(box.parent, *ROWS), "--data-dir", box, "--json"]
    with subprocess.Popen([*COMMAND, *map(str, arguments)], stderr=subprocess.DEVNULL) as process:
        until(lambda: len(ids_in(box)) > 1, 120)
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    until(lambda: not any(map(is_alive, children)))
    return box, gastrowatch(*arguments)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def box(first_run, settings):
    return shutil.copytree(first_run[0], settings.data_dir, dirs_exist_ok=True)


def test_each_exam_is_stored_once_under_its_listed_date_and_case(box):
    exams = {exam["case"]["accession"]: exam for exam in (exam_in(box, n) for n in ids_in(box)[1:])}
    assert (len(ids_in(box)), set(exams)) == (3, {"A1", "A2"})
    assert [exams[n]["started_at"][:19] for n in ("A1", "A2")] == [
        "2019-04-23T12:00:00", "2019-05-01T09:30:00"
    ]  # fmt: skip
    assert [exam["date_reliable"] for exam in exams.values()] == [True, True]
    seen = {name for name, state in exams["A1"]["regions"].items() if state == "seen"}
    assert (seen, exams["A1"]["case"]["endoscopist"]) == ({"oesophagus", "body", "antrum"}, "Dr A")
    assert any(picture["file"] for picture in exams["A1"]["strip"])
    assert verify_record(box).problems == []
    assert (files_holding(box, PLANTED), list((box / "importing").iterdir())) == ([], [])


def test_it_goes_on_past_bad_files_and_names_them_at_the_end(first_run):
    result = first_run[1]
    states = {
        row["files"][0].rpartition("/")[2]: row for row in json.loads(result.stdout)["recordings"]
    }
    assert result.returncode == 1
    assert {"cut.mp4", "gone.mp4"} == {n for n in states if n in result.stderr.splitlines()[-1]}
    assert states["copy.mp4"]["reason"] == "a copy of another row's"
    assert "truncated" in states["cut.mp4"]["reason"]


def test_the_audit_keeps_recordings_apart_and_counts_those_with_no_exam(box, visit):  # noqa: F811
    found, live = audited(box), audited(box, recordings=False)
    assert (found["counted"], found["excluded"]) == (2, {"with no picture": 1, "unreadable": 1})
    assert [row["name"] for row in found["cohorts"][0]["month"]] == ["2019-04", "2019-05"]
    assert (live["counted"], live["excluded"]) == (1, {"from recordings": 2})
    assert (
        json.loads(gastrowatch("audit", "--recordings", "--data-dir", box, "--json").stdout)[
            "counted"
        ]
        == 2
    )
    auditor = visit("auditor")
    page = auditor.get("/audit?recordings=1").text
    assert "2 recorded diagnostic exams" in page
    link = page.partition('<b><a href="')[2].partition('"')[0].replace("&amp;", "&")
    assert "2019" in auditor.get(link).text


def test_imports_take_no_part_in_the_clock_check_and_are_kept_from_their_import(box, tmp_path):
    with read_record(box) as record:
        assert record.last_known_date().date() == DAY.date()
    back_up(box, tmp_path / "backup").raise_problems()
    live, *recorded = ids_in(box)
    today = datetime.now().astimezone()
    assert prune(box, tmp_path / "backup", 30, today, trust_dates=True)[0] == [live]
    later = today + timedelta(days=40)
    assert prune(box, tmp_path / "backup", 30, later, trust_dates=True)[0] == recorded
    assert verify_record(box).problems == []


def test_a_split_exam_stays_an_import_and_a_restored_record_still_knows_its_files(
    box, videos, tmp_path
):
    split(box, ids_in(box)[1], 5, "x")
    back_up(box, tmp_path / "backup").raise_problems()
    assert restore(tmp_path / "new", tmp_path / "backup")[1] == []
    results = imported(tmp_path / "new", videos, "first", "second", "whole", "bars")
    assert [result.state for result in results] == ["already"] * 3
    assert audited(tmp_path / "new")["excluded"] == audited(box)["excluded"]
    assert [bool(exam_in(box, name)["imported"]) for name in ids_in(box)] == [False] + [True] * 4


def test_bundles_from_several_machines_merge_with_no_recording_counted_twice(box, videos, tmp_path):
    other = tmp_path / "other"
    assert [result.state for result in imported(other, videos, "first")] == ["imported"]
    assert [result.state for result in imported(other, videos, "second")] == ["failed"]
    assert len(imported(other, videos, "first", "second", "bars")) == 2
    assert audited(other)["excluded"] == {"replaced": 1, "with no picture": 1}
    for folder in (box, other):
        Exporter(folder, formats=()).export_all(tmp_path / "stick").raise_problems()
    merged = audit_of(tallies_of_bundles([tmp_path / "stick"], False), None, None, recordings=True)
    assert merged["counted"] == 2
    assert merged["excluded"] == {
        "imported twice": 1, "replaced": 1, "with no picture": 1, "unreadable": 1
    }  # fmt: skip


def test_a_change_of_file_never_cuts_an_exam_but_two_in_one_file_stay_apart(tmp_path):
    (videos := tmp_path / "videos").mkdir()
    first, second = (
        small(0, 8)[::5] + [phantom_at(41 + n / 6) for n in range(18)],
        small(0.5, 12)[::5],
    )
    write_clip(videos / "part1.mp4", first, QUICK_HZ)
    write_clip(videos / "part2.mp4", second, QUICK_HZ)
    write_clip(videos / f"{PLANTED}.mp4", first + second, QUICK_HZ)
    box = tmp_path / "box"
    results = imported(box, videos, "first", "second", "whole", end_after_s=2)
    exams = {r.listed.case.accession: [exam_in(box, n) for n in r.exams] for r in results}
    (joined,), apart = exams["A1"], exams["A2"]
    assert (joined["regions"]["body"], joined["case"]["accession"]) == ("seen", "A1")
    assert [(e["case"]["accession"], e["case"]["endoscopist"]) for e in apart] == [("", "Dr B")] * 2
    assert verify_record(box).problems == []


def test_shares_cover_the_list_once(tmp_path):
    rows = "\n".join(f"{n}.mp4,A{n // 2},2024-04-23" for n in range(40))
    (tmp_path / "list.csv").write_text(f"File,Accession,Date\n{rows}")
    arguments = "replay", tmp_path, "--list", tmp_path / "list.csv", "--data-dir", tmp_path / "box"
    shares = [gastrowatch(*arguments, "--share", f"{n}/2", "--json").stdout for n in (1, 2)]
    exams = [[tuple(row["files"]) for row in json.loads(s)["recordings"]] for s in shares]
    assert (len({*exams[0], *exams[1]}), len(exams[0] + exams[1]), all(exams)) == (20, 20, True)
