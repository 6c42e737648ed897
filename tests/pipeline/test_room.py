"""What the endoscopist presses, from pixels to the monitor and the record."""

from itertools import chain

import pytest

from appliance.control.inputs import Controls
from appliance.exam.events import Press
from appliance.exam.view import Phase
from appliance.records import split_merge
from appliance.records.case_list import replace_list
from appliance.records.reviews import add_review
from appliance.records.verify import verify_record
from tests.archives import CASE, exam_in
from tests.fakes import ListSource, exams, phantom_at, run

RATE_HZ = 10
SLIP = Press("exam", may_be_a_slip=True)


def screens(start_s, end_s):
    return (phantom_at(n / RATE_HZ) for n in range(start_s * RATE_HZ, round(end_s * RATE_HZ)))


def test_corrections_and_biopsies_reach_the_record_and_the_boxs_answer_stays(settings, drawn):
    script = [
        (12.0, Press("biopsy")), (12.5, Press("piece")), (13.0, Press("biopsy")),
        (13.3, Press("undo")), (13.6, Press("suspend", "off")), (19.0, Press("dismiss")),
        (21.0, Press("confirm", "fundus")), (21.5, Press("undo")),
        (22.0, Press("confirm", "duodenum")), (23.0, SLIP), (23.5, SLIP), (25.0, Press("undo")),
    ]  # fmt: skip
    run(settings, ListSource(screens(0, 30), RATE_HZ), controls=Controls(script=script))

    (exam,) = exams(settings)
    states = {site["name"]: site["state"] for site in exam["protocol"]["sites"]}
    assert (states["fundus"], states["duodenum"], states["incisura"]) == (
        "not_seen",
        "seen",
        "seen",
    )
    assert exam["regions"]["duodenum"] == "not_assessed"
    (finding,) = exam["findings"]
    assert (finding["label"], finding["dismissed_s"]) == ("polyp", pytest.approx(16.7, abs=0.2))
    (jar,) = exam["review"]["jars"]
    assert (jar["number"], jar["region"], jar["pieces"]) == (1, "body", 2)
    assert jar["time_s"] == pytest.approx(9.7, abs=0.2)
    assert (settings.data_dir / jar["photo"]).exists()
    assert any(s.view.pins and s.thumbnails for s in drawn)
    assert (drawn[-1].view.pins, drawn[-1].view.jars) == ((), 1)

    halves = split_merge.split(settings.data_dir, exam["id"], 14, "doc")
    first, second = (exam_in(settings.data_dir, half) for half in halves)
    assert [len(half["review"]["jars"]) for half in (first, second)] == [1, 0]
    assert second["findings"][0]["dismissed_s"] == pytest.approx(2.7, abs=0.2)
    whole = split_merge.merge(settings.data_dir, list(halves), "doc")
    add_review(
        settings.data_dir, whole, "jar", {"number": "1", "region": "antrum", "pieces": "3"}, "d"
    )
    (jar,) = exam_in(settings.data_dir, whole)["review"]["jars"]
    assert (jar["region"], jar["pieces"], bool(jar["photo"])) == ("antrum", 3, True)
    assert verify_record(settings.data_dir).problems == []


def test_an_exam_ends_saved_and_the_next_case_is_named_on_the_monitor_alone(settings, drawn):
    def room_until(condition):
        for _ in range(200):
            yield from screens(0, 1.5)
            if drawn and condition(drawn[-1]):
                return

    def scan():
        controls.scan("", CASE.accession)
        yield from room_until(lambda scene: scene.patient)

    controls, video = Controls(), settings.data_dir.with_name("out.mp4")
    exam = settings.exam.model_copy(update={"end_after_s": 3.0})
    settings.data_dir.mkdir()
    replace_list(settings.data_dir, "csv", [CASE])
    ended = room_until(lambda scene: scene.view.phase is Phase.ENDED and scene.saved)
    source = ListSource(chain(screens(1, 7), ended, scan()), RATE_HZ)
    run(settings.model_copy(update={"exam": exam}), source, controls=controls, video=video)

    saved = next(s for s in drawn if s.view.phase is Phase.ENDED and s.saved)
    assert [thumbnail.shot.region for thumbnail in saved.thumbnails] == ["oesophagus"]
    named = [scene for scene in drawn if scene.patient]
    assert {(s.patient.patient_name, s.thumbnails, s.is_stored) for s in named} == {
        (CASE.patient_name, (), False)
    }
    stored = [scene for scene in drawn if scene.is_stored]
    assert len(stored) == len(drawn) / 2
    assert not any(scene.view.accession for scene in stored)
