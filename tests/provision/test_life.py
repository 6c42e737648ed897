"""One box, from an empty folder to its wipe, by the commands that a technician types."""

import json
import os
import subprocess
import sys
import zipfile
from contextlib import contextmanager

import pytest

from appliance.console.accounts import sign_in
from appliance.records.reader import read_record
from tests.archives import CASE, PLANTED, add_exam, free_port
from tests.fakes import phase_of, small, until, write_clip
from tests.provision.releases import program_files, real_bundle

MIGRATING = {
    "appliance/records/schema.py": """
@migrations()
def m900_scope_additive(db):
    db.table("exams").add_column("scope", str)
    db.table("exams").create_index(["scope"])
""",
    "appliance/records/journal.py": """
_add = Journal.add
Journal.add = lambda self, t, row: _add(self, t, row | {"scope": "GIF-1"} if t == "exams" else row)
""",
}
BROKEN = {"appliance/_bundled/engines/packs/starter/live.int8.onnx": "no longer the graph"}


class Technician:
    def __init__(self, root, clip):
        self.root, self.clip, self.record = root, clip, root / "var/lib/gastrowatch"
        self.command = root / "usr/local/bin/gastrowatch"

    def types(self, *arguments, fails=False):
        done = subprocess.run([self.command, *arguments], capture_output=True, text=True)
        assert bool(done.returncode) == fails, done.stderr
        return done.stderr.splitlines()[-1] if fails else done.stdout

    @contextmanager
    def during_an_exam(self):
        with subprocess.Popen([self.command, "run", "--replay", self.clip]) as daemon:
            try:
                until(lambda: self.phase() == "running", 120)
                yield daemon
            finally:
                daemon.terminate()

    def phase(self):
        return phase_of(self.record)

    def exams(self):
        with read_record(self.record) as record:
            return [
                record.exam(name).as_json() | {"scope": record.table("exams", name)[0].get("scope")}
                for name in record.ids()
            ]


@pytest.fixture
def offline(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("PYTHON", os.path.realpath(sys.executable))


def test_a_box_is_installed_updated_rolled_back_and_wiped(tmp_path, key, offline):
    program, root = program_files(tmp_path / "wheel"), tmp_path / "a root"
    first = real_bundle(tmp_path / "first", key, program, "1.0.0")
    second = real_bundle(tmp_path / "second", key, program, "1.1.0", MIGRATING)
    broken = real_bundle(tmp_path / "broken", key, program, "1.2.0", BROKEN)
    (model := tmp_path / "model.toml").write_text(
        f"console.port = {free_port()}\nexam.end_without_picture_s = 600.0"
    )
    options = "--room", "Room 2", "--network", "none", "--from", model, "--root", root, "--json"
    label = json.loads(subprocess.check_output(["sh", first / "install", *options]))
    you = Technician(root, write_clip(tmp_path / "exam.mp4", small(2, 6)))
    assert sign_in(you.record, label["login"], label["password"])
    add_exam(you.record, case=CASE)

    with you.during_an_exam() as daemon:
        assert "an exam is in progress" in you.types("provision", "update", second, fails=True)
        assert daemon.poll() is None
    assert "Updated from 1.0.0 to 1.1.0" in you.types("provision", "update", second)
    with you.during_an_exam():
        pass
    before = you.exams()
    assert "Went back from 1.1.0 to 1.0.0" in you.types("provision", "rollback")
    with you.during_an_exam():
        pass
    said = you.types("provision", "update", broken, fails=True)
    assert "stays on 1.0.0" in said
    assert "self-test of 1.2.0" in said
    assert "1.0.0" in you.types("--version")

    exams = you.exams()
    assert exams[:3] == before
    assert [(exam["software"], exam["scope"], exam["config"]["room"]) for exam in exams[1:]] == [
        ("1.0.0", None, "Room 2"), ("1.1.0", "GIF-1", "Room 2"), ("1.0.0", None, "Room 2"),
    ]  # fmt: skip
    assert f"Intact: 4 exams, signed by the box {label['device']}" in you.types("verify")
    assert not (you.record / "self-test").exists()

    you.types("provision", "support", "help.zip")
    with zipfile.ZipFile("help.zip") as archive:
        told = "".join(archive.read(name).decode() for name in archive.namelist())
    assert "failed update" in told
    assert not [word for word in (PLANTED, label["password"], exams[0]["id"]) if word in told]

    you.types("provision", "wipe", label["device"], "--backup", "last")
    assert not [path for path in root.rglob("*") if "gastrowatch" in path.name]
    assert {path.parent.name for path in tmp_path.glob("last/*/*/exam.json")} == {
        exam["id"] for exam in exams
    }
