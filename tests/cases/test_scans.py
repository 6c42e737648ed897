import fcntl
import os
import struct
from contextlib import closing

import pytest

from appliance.control.inputs import Controls
from appliance.exam.events import CaseGiven, ExamStarted, Press
from appliance.signals import barcode
from appliance.signals.barcode import start_barcode
from tests.exam.scripts import play
from tests.fakes import PtyLight, until

EXAM = [("outside", 2), ("oesophagus", 5), ("outside", 31)]
SCAN, BADGE = Press("case", "A1"), Press("endoscopist", "7")


def cases_of(script):
    """Each exam's last case."""
    cases = []
    for event in play(script, 5)[1]:
        if isinstance(event, ExamStarted):
            cases.append(None)
        elif isinstance(event, CaseGiven):
            cases[-1] = event.accession, event.endoscopist
    return cases


@pytest.mark.parametrize(
    ("script", "cases"),
    [
        ([SCAN, BADGE, ("bars", 800), *EXAM, *EXAM], [("A1", "7"), None]),
        ([SCAN, ("bars", 901), *EXAM], [None]),
        ([SCAN, Press("case", "B2"), *EXAM], [("B2", "")]),
        ([SCAN, ("outside", 2), ("colon", 60), ("outside", 60), *EXAM], [None]),
        ([SCAN, ("outside", 2), ("duodenum", 5), ("oesophagus", 9)], [("A1", "")]),
        ([*EXAM[:2], SCAN, *EXAM[1:], *EXAM], [("A1", ""), None]),
        ([*EXAM[:2], ("outside", 5), BADGE, SCAN, *EXAM], [None, ("A1", "7")]),
        ([SCAN, BADGE, *EXAM[:2], Press("case", "B2"), ("body", 5)], [("A1", "7")]),
    ],
    ids=["held", "expired", "replaced", "colonoscopy", "slow start", "during", "after", "another"],
)
def test_a_scan_names_one_exam_at_most(script, cases):
    assert cases_of(script) == cases


def test_a_held_case_is_on_show():
    assert play([*EXAM, SCAN, ("outside", 1)], 5)[0].view.accession == "A1"


def test_a_serial_reader_outlives_junk_and_a_missing_enter(settings, tmp_path):
    port, scans = PtyLight(tmp_path / "reader"), []
    reader = settings.barcode.model_copy(
        update={"device": str(tmp_path / "reader"), "kind": "serial"}
    )
    with closing(start_barcode(reader, scans.append)):
        until(lambda: port.answer(b"ready\r") or scans)
        port.answer(b"\xff\x00x\r" + b"9" * 500 + b"\r\n\x02A-1\x03DR-7\r\nB 2")
        until(lambda: "B 2" in scans)
    assert scans[-5:] == [None, None, "A-1", "DR-7", "B 2"]
    controls = Controls()
    for scan in scans[-4:-1]:
        controls.scan("DR-", scan)
    assert controls.step(0) == [Press("unreadable"), Press("case", "A-1"), BADGE]


def test_a_reader_that_acts_as_a_keyboard(settings, tmp_path, monkeypatch):
    os.mkfifo(device := tmp_path / "event4")
    monkeypatch.setattr(fcntl, "ioctl", lambda *_: 0)
    keys = [
        (42, 1),
        (30, 1),
        (30, 0),
        (42, 0),
        (12, 1),
        (12, 0),
        (50, 1),
        (50, 2),
        (11, 1),
        (28, 1),
    ]
    reader, scans = settings.barcode.model_copy(update={"device": str(device)}), []
    with device.open("r+b", buffering=0) as file, closing(start_barcode(reader, scans.append)):
        file.write(b"".join(struct.pack("llHHi", 0, 0, 1, *key) for key in keys))
        assert until(lambda: scans) == ["A-m0"]


def keys_of(*codes):
    return [event for code in codes for event in ((1, code, 1), (1, code, 0))]


def test_a_scan_that_lost_keys_is_void_and_spoils_no_later_one(settings, tmp_path, monkeypatch):
    os.mkfifo(device := tmp_path / "event4")
    monkeypatch.setattr(fcntl, "ioctl", lambda *_: 0)
    shift, dropped, a, one, enter = (1, 42, 1), (0, 3, 0), 30, 2, 28
    events = [shift, *keys_of(a), dropped, *keys_of(one, enter), *keys_of(a, one, enter)]
    events += [dropped, *keys_of(one, one, enter)]
    reader, scans = settings.barcode.model_copy(update={"device": str(device)}), []
    with device.open("r+b", buffering=0) as file, closing(start_barcode(reader, scans.append)):
        file.write(b"".join(struct.pack("llHHi", 0, 0, *event) for event in events))
        until(lambda: len(scans) == 3)
    assert scans == [None, "a1", None]


def test_the_reader_is_waited_on_and_never_left_to_fill(settings, tmp_path, monkeypatch):
    os.mkfifo(device := tmp_path / "event4")
    monkeypatch.setattr(fcntl, "ioctl", lambda *_: 0)
    monkeypatch.setattr(barcode, "_WAIT_S", 3600)
    reader, scans = settings.barcode.model_copy(update={"device": str(device)}), []
    with device.open("r+b", buffering=0) as file:
        thread = start_barcode(reader, scans.append)
        for count in (1, 2):
            file.write(b"".join(struct.pack("llHHi", 0, 0, *event) for event in keys_of(30, 28)))
            until(lambda count=count: len(scans) == count)
        thread.stopping.set()
    thread.close()
