"""`run` under a stand-in for systemd: a real notify socket, and a manager that obeys it."""

import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest

from appliance.control import client
from appliance.control.messages import HeldCase, Request
from appliance.records.case_list import next_case
from appliance.settings.reading import load_settings
from tests.archives import in_own_mounts
from tests.fakes import COMMAND, PtyLight, exams, gastrowatch, small, until, write_clip

pytest.importorskip("systemd.daemon", reason="the systemd extra is not installed")

WATCHDOG_S = 3
HANGING = """
import pathlib, time
from appliance.cli import main
from appliance.inference.backend import CpuBackend

def run(self, real=CpuBackend.run, **inputs):
    while pathlib.Path("hang").exists():
        time.sleep(0.05)
    return real(self, **inputs)

CpuBackend.run = run
main()
"""


class Listener:
    def __init__(self, path):
        self.path, self.heard = path, []
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(str(path))
        self._said = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        """As systemd does. The kernel holds ten messages, and then their sender blocks."""
        while True:
            self._said.put(self._socket.recv(65536))

    def next(self, timeout_s=60):
        lines = self._said.get(timeout=timeout_s).decode().splitlines()
        self.heard.append(dict(line.split("=", 1) for line in lines))
        return self.heard[-1]

    def wait(self, key, words=""):
        deadline_s = time.monotonic() + 60
        while key not in (said := self.next()) or words not in said[key]:
            assert time.monotonic() < deadline_s, self.heard
        return said


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clip") / "exam.mp4", small(1, 20))


@pytest.fixture
def box(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    (config := tmp_path / "box.toml").write_text(
        "data_dir = 'record'\nlamp.port = 'lamp'\nconsole.enabled = false\nmonitor.enabled = false"
    )
    monkeypatch.setenv("GASTROWATCH_CONFIG", str(config))
    return load_settings(config)


@pytest.fixture
def manager(box, monkeypatch):
    monkeypatch.setenv("NOTIFY_SOCKET", str(box.data_dir.with_name("notify")))
    return Listener("notify")


@contextmanager
def started(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_hang_starves_the_watchdog_and_the_restart_keeps_the_exam(box, manager, clip, tmp_path):
    light = PtyLight(tmp_path / "lamp")
    with started(sys.executable, "-c", HANGING, "run", "--replay", clip) as first:
        assert manager.next() == {"STATUS": "Starting"}
        manager.wait("READY")
        assert not any("WATCHDOG" in said for said in manager.heard)
        manager.wait("STATUS", "Running")
        manager.wait("WATCHDOG")
        assert client.ask(box.data_dir, Request(stop="if_idle")).stopping is False
        (tmp_path / "hang").touch()
        manager.wait("STATUS", "Analysis has stopped")
        with pytest.raises(queue.Empty):  # one more feed may have been earned before the hang
            [manager.next(WATCHDOG_S) for _ in range(2)]
        assert light.states()[-1]
        first.send_signal(signal.SIGABRT)
        assert first.wait() == -signal.SIGABRT
    until(lambda: not light.states()[-1])
    write_clip(tmp_path / "room.mp4", small(0, 1))
    with started(*COMMAND, "run", "--replay", "room.mp4") as second:
        manager.wait("READY")
        manager.wait("STATUS", "No signal")
        [manager.wait("WATCHDOG") for _ in range(2)]
        until(lambda: client.ask(box.data_dir, Request(stop="if_idle")).stopping)
        manager.wait("STOPPING")
        assert second.wait() == 0
    (exam,) = exams(box)
    assert (exam["status"], exam["end_reason"]) == ("interrupted", "crash")
    assert exam["faults"][-1]["message"] == "Analysis has stopped"


def test_a_hung_box_still_stops_when_told(box, manager, clip, tmp_path):
    with started(sys.executable, "-c", HANGING, "run", "--replay", clip) as process:
        manager.wait("STATUS", "Running")
        (tmp_path / "hang").touch()
        manager.wait("STATUS", "Analysis has stopped")
        process.terminate()
        assert process.wait(30) == 0
    assert [(exam["status"], exam["end_reason"]) for exam in exams(box)] == [
        ("interrupted", "stopped")
    ]


def test_at_boot_it_waits_for_a_missing_card_monitor_and_disk(box, manager, tmp_path):
    (tmp_path / "box.toml").write_text(
        "data_dir = 'disk/record'\ncapture.device = 'video9'\nconsole.enabled = false"
    )
    (disk := tmp_path / "disk").touch()
    with started(*COMMAND, "run"):
        status = manager.wait("READY")["STATUS"]
        assert all(words in status for words in ("not being saved", "video9", "monitor is offline"))
        disk.unlink()
        until(lambda: "not being saved" not in manager.wait("STATUS")["STATUS"], 60)


def test_the_journal_gets_fields_and_nothing_of_the_patient(box, manager, clip, tmp_path):
    journal = Listener("socket")
    script = """
        mount -t tmpfs run /run && mkdir /run/systemd && ln -s "$PWD" /run/systemd/journal
        JOURNAL_STREAM=$(stat -L -c %d:%i stderr) exec "$@" 2> stderr
    """
    (tmp_path / "stderr").touch()
    with started(
        *in_own_mounts(), "sh", "-ec", script, "sh", *COMMAND, "run", "--replay", clip
    ) as p:
        assert journal.wait("EVENT", "started")["BACKEND"] == "cpu"
        held = {"accession": "ACC-4471", "endoscopist": "E-77"}
        until(lambda: getattr(client.ask(box.data_dir, Request(hold=held)), "held", False))
        fault = journal.wait("PART", "lamp")
        journal.wait("PHASE", "running")
        p.terminate()
        journal.wait("EVENT", "stopped")
    assert (fault["PRIORITY"], fault["SYSLOG_IDENTIFIER"]) == ("4", "gastrowatch")
    (exam,) = exams(box)
    assert exam["case"]["accession"] == "ACC-4471"
    said = f"{journal.heard}{manager.heard}{(tmp_path / 'stderr').read_text()}"
    assert not any(private in said for private in (*held.values(), exam["id"]))


def test_the_lamp_is_switched_off_on_request_and_none_is_no_error(box, tmp_path):
    assert gastrowatch("signals", "--off").returncode == 0
    light = PtyLight(tmp_path / "lamp")
    assert gastrowatch("signals", "--off").returncode == 0
    assert set(light.read()) == {0x21, 0x22, 0x24, 0x28}


def test_a_held_case_outlasts_a_restart_until_an_exam_takes_it(box, tmp_path):
    room = write_clip(tmp_path / "room.mp4", small(0, 1.5) * 2)

    def held():
        return (status := client.ask(box.data_dir)) and status.next_accession

    with started(*COMMAND, "run", "--replay", room):
        until(lambda: (status := client.ask(box.data_dir)) and not status.is_stalled)
        client.ask(box.data_dir, Request(hold=HeldCase(accession="A1", endoscopist="One")))
        until(lambda: next_case(box.data_dir, 900))
    with started(*COMMAND, "run", "--replay", write_clip(tmp_path / "exam.mp4", small(0, 8))):
        until(lambda: held() == "A1")
        until(lambda: not next_case(box.data_dir, 900))
        (exam,) = until(lambda: [exam for exam in exams(box) if exam["case"]])
    assert (exam["case"]["accession"], exam["case"]["endoscopist"]) == ("A1", "One")
