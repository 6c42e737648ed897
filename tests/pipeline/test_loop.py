import threading
import time
from itertools import pairwise

import pytest

from appliance.exam.health import STALLED
from appliance.exam.observation import Signal
from appliance.inference.backend import BackendError, CpuBackend
from appliance.pipeline.assembly import Sinks, assemble
from appliance.records.writer import RecordWriter
from appliance.signals.boards import Lamp
from appliance.system.slot import Slot, SlotClosedError
from tests.fakes import ListSource, PtyLight, colour_bars, exams, lamp_on, phantom, run, small


def on_call(monkeypatch, number, action):
    calls, real = iter(range(10**6)), CpuBackend.run

    def run_graph(self, **inputs):
        if "picture" in inputs and next(calls) == number:
            action()
        return real(self, **inputs)

    monkeypatch.setattr(CpuBackend, "run", run_graph)


def test_the_newest_wins_and_the_last_is_still_given():
    slot = Slot()
    for item in "abc":
        slot.put(item)
    slot.close()
    assert slot.take() == "c"
    with pytest.raises(SlotClosedError):
        slot.take()


def test_a_stall_drops_frames_counts_them_and_shows(settings, monkeypatch, drawn):
    on_call(monkeypatch, 10, lambda: time.sleep(1.5))
    figures = run(settings, ListSource(small(9, 15), 60), realtime=True)
    numbers = sorted({round(scene.seen.time_s * 60) for scene in drawn})
    assert max(b - a for a, b in pairwise(numbers)) > 60
    assert (figures["frames"], figures["dropped"]) == (len(numbers), 180 - len(numbers))
    shown = [scene.picture.frame.number for scene in drawn if scene.picture]
    assert shown == sorted(shown)
    stalled = [scene for scene in drawn if scene.health.analysis == STALLED]
    assert len({scene.picture.frame.number for scene in stalled}) > 3


def test_a_source_that_blocks_then_returns_at_another_size(settings, drawn):
    run(settings, ListSource([*small(9, 12), 2.5, *phantom(12, 13)]), realtime=True)
    assert any(s.seen.signal is Signal.NONE and s.health.video == "No signal" for s in drawn)
    assert drawn[-1].picture.layout.box == pytest.approx((400, 10, 1224, 710), abs=8)
    (exam,) = exams(settings)
    assert any(gap["cause"] == "no_signal" and gap["duration_s"] >= 2.5 for gap in exam["gaps"])
    assert exam["regions"]["fundus"] == "not_assessed"


def test_bars_and_a_freeze_earn_nothing_and_do_not_end_the_exam(settings):
    antrum = small(17, 17.04)
    run(
        settings,
        ListSource(small(9, 12) + [colour_bars((640, 360))] * 30 + antrum * 400 + small(12, 13)),
    )
    (exam,) = exams(settings)
    assert [name for name, state in exam["regions"].items() if state == "seen"] == ["body"]
    assert exam["findings"] == []
    assert [gap["cause"] for gap in exam["gaps"]] == ["colour_bars"]
    assert [(f["part"], f["message"]) for f in exam["faults"]] == [
        ("video", "Colour bars"),
        ("video", None),
    ]
    assert exam["config"]["exam"]["dwell_s"] == settings.exam.dwell_s


def test_video_does_not_wait_for_the_disk(settings, monkeypatch):
    disk, add = threading.Event(), RecordWriter.add
    monkeypatch.setattr(RecordWriter, "add", lambda *given: disk.wait(60) and add(*given))
    with assemble(settings, ListSource(small(9, 13)), False, Sinks()) as pipeline:
        pipeline.loop.run()
        assert (pipeline.loop.drawn, exams(settings)) == (120, [])
        disk.set()
    assert exams(settings)[0]["regions"]["body"] == "seen"


def test_a_crash_in_a_stage_keeps_the_exam_and_leaves_no_thread(settings, monkeypatch):
    on_call(monkeypatch, 100, lambda: 1 / 0)
    threads = set(threading.enumerate())
    with pytest.raises(BackendError, match="division by zero"):
        run(settings, ListSource(small(9, 14)))
    (exam,) = exams(settings)
    assert (exam["status"], exam["regions"]["body"]) == ("interrupted", "seen")
    assert set(threading.enumerate()) == threads


def test_the_lamp_follows_the_exam(settings, tmp_path):
    port = PtyLight(tmp_path / "lamp")
    lamp = lamp_on(tmp_path / "lamp")
    source = ListSource(small(12, 18) + [colour_bars((640, 360))] * 15)
    run(settings.model_copy(update={"lamp": lamp}), source, realtime=True)
    states = port.states()
    assert (
        states.index(Lamp.GREEN) < states.index(Lamp.GREEN | Lamp.YELLOW) < states.index(Lamp.RED)
    )
    assert states[-1] == Lamp.DARK
    assert not any(state & Lamp.BUZZER for state in states[: states.index(Lamp.RED)])
