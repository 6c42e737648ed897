import shutil
import sqlite3
import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest

from appliance.errors import UserError
from appliance.exam.photo_choice import Shot
from appliance.export.backup import back_up
from appliance.export.restore import restore
from appliance.records.damage import look_for_damage
from appliance.records.recorder import Recorder
from appliance.records.verify import verify_record
from appliance.records.writer import RecordWriter
from tests.archives import add_exam, exam_in, ids_in
from tests.fakes import PROVENANCE, until
from tests.records.test_record import BEGUN, END, LIMITS, NOW, exams

HARMS = {
    "shredded": ["shred", "--iterations=1"],
    "cut short": ["truncate", "--size=5000"],
    "deleted": ["rm"],
}


def test_a_damaged_file_is_set_aside_whole_at_the_start(tmp_path):
    RecordWriter(tmp_path, PROVENANCE).close()
    for number in (1, 2):
        (tmp_path / "records.db").write_bytes(damage := b"no database %d" % number * 99)
        with pytest.raises(UserError, match="not a database"):
            exams(tmp_path)
        with closing(RecordWriter(tmp_path, PROVENANCE)) as writer:
            writer.add(BEGUN + END, NOW)
        assert (tmp_path / writer.damaged / "records.db").read_bytes() == damage
        assert (writer.damaged, len(exams(tmp_path))) == (f"damaged-{number}", 1)


@pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)
def test_the_exam_in_progress_outlives_its_database(tmp_path, harm):
    with (
        closing(RecordWriter(tmp_path, PROVENANCE)) as writer,
        closing(Recorder(writer, LIMITS)) as recorder,
    ):
        recorder.add(BEGUN)
        recorder.add_photo(Shot(4, 1.0, finding=1), SimpleNamespace(jpeg=lambda: b"jpeg"))
        (before,) = until(lambda: [exam for exam in exams(tmp_path) if exam["photos"]])
        subprocess.run([*harm, tmp_path / "records.db"], check=True)
        recorder.add(END)
        until(lambda: "set aside" in (recorder.fault or ""))
    (after,) = exams(tmp_path)
    assert after["status"] == "finished"
    for key in ("id", "started_at", "regions", "findings", "photos"):
        assert after[key] == before[key]
    assert after["times"]["inside_s"] == 5
    assert "set aside" in recorder.warning


def test_a_record_never_looks_healthy_between_its_damage_and_the_news_of_it(tmp_path, monkeypatch):
    measure, faults = shutil.disk_usage, []
    with (
        closing(RecordWriter(tmp_path, PROVENANCE)) as writer,
        closing(Recorder(writer, LIMITS)) as recorder,
    ):

        def watched(folder):  # the recorder's own thread looks at the disk just after it reopens
            faults.extend([recorder.fault] if writer.damaged else [])
            return measure(folder)

        monkeypatch.setattr(shutil, "disk_usage", watched)
        (tmp_path / "records.db").unlink()
        assert "set aside" in (until(lambda: faults)[0] or "healthy")


def test_what_can_still_be_read_is_salvaged_and_the_rest_comes_from_the_backup(tmp_path):
    box = tmp_path / "box"
    first, second = add_exam(box), add_exam(box)
    back_up(box, tmp_path / "backup").raise_problems()
    third, before = add_exam(box), exams(box)
    stored = (box / "records.db").read_bytes()
    with closing(sqlite3.connect(box / "records.db")) as connection:
        name = "select file from photos where exam_id = ?"
        file = connection.execute(name, [second]).fetchone()[0].encode()
        page = connection.execute("select rootpage from sqlite_master where name = 'pauses'")
        start = (page.fetchone()[0] - 1) * 4096
    stored = stored[:start] + b"?" * 4096 + stored[start + 4096 :]
    (box / "records.db").write_bytes(stored.replace(file, file.upper()))
    look_for_damage(box)
    RecordWriter(box, PROVENANCE).close()
    look_for_damage(box)
    assert "damaged-1 was set aside" in verify_record(box).problems[0]
    mended, problems = restore(box, box / "damaged-1")
    assert (mended, ids_in(box)) == (2, [first, third])
    assert all(second in problem for problem in problems)
    assert restore(box, tmp_path / "backup") == (1, [])
    assert verify_record(box).problems == []
    for old in before:
        assert exam_in(box, old["id"]) | {"review": None} == old | {"review": None}
    with closing(RecordWriter(box, PROVENANCE)) as writer:
        assert writer.damaged is None
