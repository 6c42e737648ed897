import json
import threading

import cv2
import pytest

from appliance.control.inputs import KEYS, Controls
from appliance.exam.events import Press
from appliance.inference.task_network import TaskNetwork
from appliance.pipeline.assembly import Sinks, assemble
from tests.fakes import ListSource, exams, json_of, pack_with_task, run, small, until

POLYP = small(17.5, 17.54)
FREEZES = small(15, 17.5) + POLYP * 45 + small(17.6, 18) + small(18, 18.04) * 45 + small(10, 12)


def with_task(settings, **task):
    pack = pack_with_task(settings.data_dir.with_name("pack"), **task)
    return settings.model_copy(update={"pack": pack})


def stall(monkeypatch, action):
    """Every reading but the warm-up does `action` first."""
    read = TaskNetwork.read
    monkeypatch.setattr(TaskNetwork, "read", lambda *a: (len(a[1]) > 8 and action(), read(*a))[1])


def test_a_frozen_finding_gets_an_answer_and_a_heat_map(settings, drawn):
    settings = with_task(settings, lesions=["polyp"])
    run(settings, ListSource(FREEZES))
    (exam,) = exams(settings)
    (said,) = exam["characterisations"]
    assert (said["finding"], said["answer"], said["grade"]) == (1, "<red>", "experimental")
    assert 2 <= said["frames"] <= 5  # a freeze counts once, however long
    stored = cv2.imread(str(settings.data_dir / said["heat_map"])).astype(int)
    half = stored.shape[1] // 2
    assert abs(stored[:, :half] - stored[:, half:]).mean() > 15
    assert drawn[115].answers_shown[0].heat_map.shape == (340, 340, 3)
    assert not drawn[40].answers_shown
    assert not drawn[-1].answers_shown


def test_a_weak_answer_is_uncertain(settings):
    settings = with_task(settings, gain=0.05)
    run(settings, ListSource(FREEZES[:120]))
    (said,) = exams(settings)[0]["characterisations"]
    assert (said["answer"], said["likeliest"]) == ("uncertain", "<red>")
    assert 0.5 < said["confidence"] < 0.8


@pytest.mark.parametrize(
    ("task", "controls", "answers"),
    [
        ({"organs": ["oesophagus", "larynx"]}, {}, 0),
        ({"lights": ["enhanced"]}, {}, 0),
        ({"lesions": ["neoplasia"]}, {}, 0),
        ({"groups": 19}, {}, 0),
        ({"magnified": True}, {}, 0),
        ({"magnified": True}, {"always_magnified": True}, 1),
        ({}, {"suspensions": [(1.5, 9)]}, 0),
    ],
)
def test_a_task_speaks_only_where_it_applies_and_is_graded(settings, task, controls, answers):
    settings = with_task(settings, **task)
    run(settings, ListSource(FREEZES[:105]), controls=Controls(**controls))
    assert len(exams(settings)[0]["characterisations"]) == answers


def test_a_characterisation_never_delays_a_live_frame(settings, monkeypatch, drawn):
    """It is held until the video has ended. A frame that waited for it would never be drawn."""
    asked_at, released = [], threading.Event()
    stall(monkeypatch, lambda: asked_at.append(len(drawn)) or released.wait(60))
    with assemble(with_task(settings), ListSource(FREEZES[:150]), True, Sinks()) as pipeline:
        pipeline.loop.run()
        (before,) = asked_at
        released.set()
    assert drawn[-1].picture.frame.number == 149
    assert len(drawn) - before >= 10
    assert not any(scene.answers_shown for scene in drawn)
    faults = {scene.health.analysis for scene in drawn}
    assert faults <= {None, "The characterisation does not answer"}


def test_a_late_answer_never_reaches_the_next_patient(settings, monkeypatch, drawn):
    brief = settings.exam.model_copy(update={"end_after_s": 0.3})
    settings = with_task(settings.model_copy(update={"exam": brief}), lesions=["polyp"])
    answered = []
    stall(monkeypatch, lambda: answered.append(until(lambda: drawn[-1].seen.time_s > 6.5)))
    run(settings, ListSource(FREEZES[:105] + small(0, 1) + small(4, 7)), realtime=True)
    assert answered
    assert [exam["characterisations"] for exam in exams(settings)] == [[], []]


def test_a_task_that_fails_is_a_fault_and_the_exam_goes_on(settings, monkeypatch, drawn):
    stall(monkeypatch, lambda: 1 / 0)
    settings = with_task(settings)
    run(settings, ListSource(FREEZES[:120]))
    assert drawn[-1].health.analysis == "Characterisation failed: division by zero"
    assert [(e["status"], len(e["findings"])) for e in exams(settings)] == [("finished", 1)]


def test_analyse_and_the_frame_log_give_the_answer(settings, tmp_path):
    settings = with_task(settings, lesions=["polyp"])
    cv2.imwrite(str(tmp_path / "a.png"), POLYP[0])
    run(settings, ListSource(FREEZES[:105]), frame_log=tmp_path / "log")
    lines = [
        json_of("analyse", tmp_path / "a.png", "--pack", settings.pack),
        json.loads((tmp_path / "log").read_text().splitlines()[-1]),
    ]
    for (said,) in (line["characterisations"] for line in lines):
        assert (said["task"], said["finding"], said["answer"]) == ("hue", 1, "<red>")


def test_keys_suspend_marks_and_declare_magnification():
    controls = Controls()
    for key in ("space", "m"):
        controls.act(KEYS[key])
    assert (controls.step(0)[0], controls.magnified) == (Press("suspend", may_be_a_slip=True), True)
    assert controls.step(1) == []
    controls.begin_exam()
    assert not controls.magnified
