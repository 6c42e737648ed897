"""A thread that dies or hangs is a fault, and stopping never drops rows in silence."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import pytest

from appliance.control import client, server
from appliance.control.messages import Request
from appliance.errors import UserError
from appliance.exam.exam import Exam
from appliance.inference.characterisation import Characterisation
from appliance.pipeline import analysis, loop
from appliance.pipeline.assembly import Sinks, assemble
from appliance.records import recorder
from appliance.records.writer import RecordWriter
from appliance.signals.boards import Board
from tests.fakes import ListSource, PtyLight, exams, lamp_on, pack_with_task, phase_of, small, until


@pytest.mark.parametrize(
    ("owner", "method", "hangs", "part"),
    [
        (Board, "show", False, "lamp"),
        (Board, "show", True, "lamp"),
        (RecordWriter, "check", True, "record"),
        (Characterisation, "_answer", False, "analysis"),
        (Characterisation, "_answer", True, "analysis"),
        (server, "address_in", False, "service"),
    ],
)
def test_each_threads_fault_reaches_the_screen(
    settings, tmp_path, monkeypatch, drawn, release, owner, method, hangs, part
):
    PtyLight(tmp_path / "lamp")
    changes = {"lamp": lamp_on(tmp_path / "lamp"), "pack": pack_with_task(tmp_path / "pack")}
    monkeypatch.setattr(owner, method, lambda *_: release.wait() if hangs else int("x"))
    source = ListSource(cycle(small(15, 18) + small(18, 18.04) * 20))
    with assemble(settings.model_copy(update=changes), source, True, Sinks(devices=True)) as box:
        running = ThreadPoolExecutor().submit(box.loop.run)
        words = "does not answer" if hangs else "has failed (ValueError)"
        try:
            until(lambda: drawn and words in (getattr(drawn[-1].health, part) or ""))
        finally:
            release.set()
            box.loop.stop()
            running.result()


def test_an_update_waits_for_rows_that_a_hung_disk_holds_up(settings, monkeypatch, release):
    add = RecordWriter.add
    monkeypatch.setattr(RecordWriter, "add", lambda *given: release.wait() and add(*given))
    brief = settings.exam.model_copy(update={"end_after_s": 0.5})
    settings = settings.model_copy(update={"exam": brief})
    source = ListSource([*small(4, 6), *small(0, 1.5), 60.0])
    with assemble(settings, source, True, Sinks(devices=True)) as box:
        monkeypatch.setattr(loop, "_ABANDON_AFTER_S", 0.1)
        running = ThreadPoolExecutor().submit(box.loop.run)
        try:
            until(lambda: phase_of(settings.data_dir) == "ended")
            answer = client.ask(settings.data_dir, Request(stop="if_idle"))
            assert (answer.unsaved, answer.stopping) == (True, False)
            release.set()
            until(lambda: client.ask(settings.data_dir, Request(stop="if_idle")).stopping)
        finally:
            box.loop.stop()
            running.result()
    assert [exam["status"] for exam in exams(settings)] == ["finished"]


def test_stopping_says_so_if_a_hung_disk_keeps_its_rows(settings, monkeypatch, release):
    monkeypatch.setattr(RecordWriter, "add", lambda *_: release.wait())
    monkeypatch.setattr(recorder, "_LONGEST_SILENCE_S", 1.0)
    with (
        pytest.raises(UserError, match=r"does not answer\. The last rows were not saved"),
        assemble(settings, ListSource(small(4, 6)), False, Sinks()) as box,
    ):
        box.loop.run()


def test_an_exam_whose_thread_hangs_in_mid_step_is_not_touched(settings, monkeypatch, release):
    step, hung = Exam.step, threading.Event()

    def hang(exam, *given):
        if exam.running:
            hung.set()
            release.wait()
        return step(exam, *given)

    monkeypatch.setattr(Exam, "step", hang)
    monkeypatch.setattr(Exam, "end", lambda *_: pytest.fail("it was ended from another thread"))
    monkeypatch.setattr(loop, "_ABANDON_AFTER_S", 0.1)
    monkeypatch.setattr(analysis, "_LONGEST_STEP_S", 0.1)
    with assemble(settings, ListSource(small(4, 7)), True, Sinks()) as box:
        ThreadPoolExecutor().submit(lambda: hung.wait() and box.loop.stop())
        box.loop.run()
    release.set()
    time.sleep(0.1)
    assert [exam["status"] for exam in exams(settings)] == ["interrupted"]
