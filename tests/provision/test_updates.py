import itertools
import json
import os
import re
import shutil
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from appliance.control.messages import Status
from appliance.errors import UserError
from appliance.provision import release, service, slots, updating
from appliance.provision.box import Box
from appliance.provision.installing import LINKS
from appliance.provision.service import run_on_trial
from appliance.provision.updating import roll_back, update
from appliance.records.keys import SigningKey
from appliance.records.writer import RecordWriter
from tests.fakes import PROVENANCE
from tests.provision.releases import HERE, hollow_bundle


def version(box):
    return slots.running(box).version


def wheel_of(bundle):
    return next(bundle.glob("wheels/*"))


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def edit_manifest(bundle, change):
    manifest = json.loads((bundle / "release.json").read_text())
    change(manifest)
    (bundle / "release.json").write_text(json.dumps(manifest))


def resign(bundle, key, **changes):
    manifest = json.loads((bundle / "release.json").read_text())
    del manifest["signature"]
    (bundle / "release.json").write_bytes(key.signed("release", manifest | changes))


def by_a_stranger(bundle, key):
    stranger = SigningKey(bundle.with_name("stranger.key"))
    (bundle / "signers").write_text(stranger.public)
    resign(bundle, stranger)


def make_a_pipe(path):
    path.unlink()
    os.mkfifo(path)


SPOILT = {
    "a wheel's byte": (lambda b, k: flip_a_byte(wheel_of(b)), "not the file that was signed"),
    "a lost wheel": (lambda b, k: wheel_of(b).unlink(), "is missing"),
    "a swollen wheel": (lambda b, k: os.truncate(wheel_of(b), 2**34), "not the file"),
    "a pipe for a wheel": (lambda b, k: make_a_pipe(wheel_of(b)), "is missing"),
    "edited": (lambda b, k: edit_manifest(b, lambda m: m.update(version="9")), "changed after"),
    "unsigned": (lambda b, k: edit_manifest(b, lambda m: m.pop("signature")), "unsigned"),
    "nested": (lambda b, k: (b / "release.json").write_text("[" * 10**5), "unsigned"),
    "no manifest": (lambda b, k: (b / "release.json").unlink(), "has no release.json"),
    "a huge manifest": (lambda b, k: os.truncate(b / "release.json", 2**34), "too large"),
    "its own key": (by_a_stranger, "does not trust"),
    "a Jetson's": (
        lambda b, k: hollow_bundle(b, k, "1.10.0", replace(HERE, machine="sparc")), "own bundle",
    ),
    "another Python's": (
        lambda b, k: hollow_bundle(b, k, "1.10.0", replace(HERE, python="3.2")), "own bundle",
    ),
    "oversized": (
        lambda b, k: resign(b, k, files={"big": {"size": 2**40, "sha256": ""}}), "over 4 GB",
    ),
    "beyond the disk": (lambda b, k: resign(b, k, unpacked_bytes=2**60), "make room"),
    "a way out": (
        lambda b, k: resign(b, k, files={"../x": {"size": 0, "sha256": ""}}), "should match",
    ),
    "older": (lambda b, k: resign(b, k, version="0.99.0"), "--allow-older"),
}  # fmt: skip


def test_a_spoilt_bundle_is_refused_before_any_of_it_is_unpacked(box, second, key, monkeypatch):
    monkeypatch.setattr(slots, "_unpack", lambda *_: pytest.fail("it was unpacked"))
    for name, (spoil, cause) in SPOILT.items():
        spoil(bundle := shutil.copytree(second, second.with_name(name)), key)
        with pytest.raises(UserError, match=cause):
            update(box, bundle)
        assert version(box) == "1.0.0"
        shutil.rmtree(bundle)


def test_a_bad_bundle_does_not_cost_the_way_back(box, first, second):
    update(box, second)
    flip_a_byte(wheel_of(first))
    with pytest.raises(UserError, match="not the file"):
        update(box, first, allow_older=True)
    assert roll_back(box) == "Went back from 1.10.0 to 1.0.0"


def test_files_off_the_signed_list_are_not_used(box, second, monkeypatch):
    (second / "wheels/extra-1-py3-none-any.whl").touch()
    unpack, seen = slots._unpack, []
    monkeypatch.setattr(
        slots, "_unpack", lambda b, s: seen.extend(b.rglob("*.whl")) or unpack(b, s)
    )
    update(box, second)
    assert [path.name for path in seen] == ["gastrowatch-1.10.0-py3-none-any.whl"]
    assert "already has" in update(box, second)


def test_a_second_key_can_be_trusted_however_its_line_was_saved(box, tmp_path):
    other = SigningKey(tmp_path / "other.key")
    box.signers.write_text(f"\ufeff  {other.public.upper()}  # from May\r\n\r\n")
    assert release.trusted_signers(box.signers) == [other.public]
    update(box, hollow_bundle(tmp_path / "later", other, "2.0"))
    assert version(box) == "2.0"


def fail(*_):
    raise UserError("it broke")


@pytest.mark.parametrize("step", [(updating, "self_test"), (service, "run_on_trial")])
def test_a_release_that_fails_is_neither_kept_nor_offered(box, second, monkeypatch, step):
    monkeypatch.setattr(*step, fail)
    with pytest.raises(UserError, match=r"stays on 1\.0\.0: it broke"):
        update(box, second)
    with pytest.raises(UserError, match="no release that has run here"):
        roll_back(box)


def test_an_update_that_bars_the_way_back_must_be_asked_for(box, second, monkeypatch):
    tried = []
    monkeypatch.setattr(
        updating,
        "self_test",
        lambda _, s, *options: fail() if s.version == "1.0.0" else {"migrated": 1},
    )
    monkeypatch.setattr(service, "run_on_trial", lambda box, slot: tried.append(version(box)))
    with pytest.raises(UserError, match="--one-way"):
        update(box, second)
    update(box, second, one_way=True)
    assert tried == ["1.10.0"]  # current before it could touch the record
    with pytest.raises(UserError, match=r"stays on 1\.10\.0"):
        roll_back(box)


def test_the_daemon_has_the_last_word_on_stopping(box, second, monkeypatch):
    def ask(folder, stop=None):
        return Status(phase="running" if stop else "ready")

    monkeypatch.setattr(service.client, "ask", ask)
    with pytest.raises(UserError, match="an exam is in progress"):
        update(box, second)
    assert version(box) == "1.0.0"


def test_a_silent_recorder_and_a_second_update_are_not_overridden(box, second, monkeypatch):
    monkeypatch.setattr(service, "_STOPPING_S", 0)
    with (
        closing(RecordWriter(box.record, PROVENANCE)),
        pytest.raises(UserError, match="cannot say"),
    ):
        update(box, second)
    with box.locked_for_change(), pytest.raises(UserError, match="another `provision`"):
        update(box, second)


class Systemd:
    """Says which slot's program each start would run. The process changes if it is `crashing`."""

    def __init__(self):
        self.started, self.crashing, self.process = [], False, 1

    def __call__(self, box, action, *arguments):
        trial = box.root / "run/systemd/system/gastrowatch.service"
        if action == "start":
            unit = trial if trial.exists() else box.root / next(iter(LINKS))
            (program,) = re.findall(r"ExecStart=/(\S+)/bin", unit.read_text())
            self.started.append((slots.Slot(box.root / program).version, version(box)))
        self.process += self.crashing
        return str(self.process) if "--property=MainPID" in arguments else ""


def test_under_systemd_a_trial_lives_in_run_and_a_crash_ends_it(box, second, monkeypatch):
    systemd = Systemd()
    for name, stand_in in {
        "run_on_trial": run_on_trial, "systemctl": systemd, "has_systemd": bool,
        "reload_udev": bool, "_EVERY_S": 0,
    }.items():  # fmt: skip
        monkeypatch.setattr(service, name, stand_in)
    monkeypatch.setattr(updating, "self_test", lambda *_: {"migrated": False})
    monkeypatch.setattr(
        service.client, "ask", lambda _, stop=None: not stop and Status(phase="ready")
    )
    systemd.crashing = True
    with pytest.raises(UserError, match=r"1\.10\.0 did not stay up"):
        update(box, second)
    systemd.crashing = False
    update(box, second)
    trial = "1.10.0", "1.0.0"
    assert systemd.started == [trial, ("1.0.0", "1.0.0"), trial, ("1.10.0", "1.10.0")]


def dies_at(step, work):
    """Does `work` in a child that vanishes at its nth change to the disk. False if it finished."""
    changes = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.symlink"}
    counter = itertools.count()

    def watch(event, details):
        writing = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        if (writing or event in changes) and next(counter) == step:
            os._exit(9)

    if not (child := os.fork()):
        status = 1
        try:
            sys.addaudithook(watch)
            work()
            status = 0
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 9)
    return status == 9


@pytest.mark.filterwarnings("ignore:.*fork")
def test_death_at_any_step_leaves_a_whole_release_and_can_be_resumed(box, second, key, tmp_path):
    update(box, second)
    third, outcomes = hollow_bundle(tmp_path / "third", key, "2.0"), set()
    wheels = {"1.0.0": tmp_path / "first", "1.10.0": second, "2.0": third}
    for step in itertools.count():
        twin = Box(shutil.copytree(box.root, tmp_path / f"twin-{step}", symlinks=True))
        twin.config.write_text(f"data_dir = '{twin.record}'")
        if not dies_at(step, lambda twin=twin: update(twin, third)):
            break
        outcomes.add(version(twin))
        assert all((twin.root / path).exists() for path in LINKS)
        for slot in (slots.running(twin), slots.spare(twin)):
            if slot.has_been_current or slot == slots.running(twin):
                expected = wheel_of(wheels[slot.version]).read_bytes()
                assert (slot.path / "program.whl").read_bytes() == expected
        update(twin, third)
        assert version(twin) == "2.0"
        assert slots.spare(twin).has_been_current
        shutil.rmtree(twin.root)
    assert outcomes == {"1.10.0", "2.0"}
