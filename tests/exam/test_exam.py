from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appliance.exam.events import (
    CreditTraced,
    ExamEnded,
    ExamStarted,
    FindingConfirmed,
    Press,
    SiteChanged,
    StillRunning,
)
from appliance.exam.ring_buffer import RingBuffer
from appliance.exam.stills import StillsExam
from appliance.exam.view import Phase
from appliance.settings.model import ACTIONS
from tests.exam.scripts import SETTINGS, VIEWS, of, play, seen
from tests.fakes import ABILITIES, PROTOCOL, inside


@pytest.mark.parametrize("rate_hz", [25, 30000 / 1001, 50, 60000 / 1001, 60])
def test_one_exam_is_the_same_at_every_rate(rate_hz):
    script = [("outside", 2), ("oesophagus", 4), ("fundus", 0.8), ("body", 3), ("polyp", 3)]
    exam, events = play([*script, ("outside", 31)], rate_hz)
    assert seen(events) == pytest.approx({"oesophagus": 1.6, "body": 7.4, "antrum": 9.7}, abs=0.09)
    assert [f.time_s for f in of(FindingConfirmed, events)] == pytest.approx([8.0], abs=0.06)
    (ended,) = of(ExamEnded, events)
    assert (ended.status, ended.reason) == ("finished", "withdrawn")
    assert ended.time_s == pytest.approx(10.8, abs=0.05)
    assert exam.view.phase is Phase.ENDED


@pytest.mark.parametrize("view", ["outside", "blur", "foam", "frozen", "dark", "bars"])
def test_without_a_clear_live_view_nothing_starts_or_is_credited(view):
    assert view == "foam" or play([(view, 5)])[1] == []
    _, events = play([("antrum", 1.1), ("mucosa", 2), (view, 5)])
    assert of(ExamStarted, events)
    assert not seen(events)
    assert not of(FindingConfirmed, events)


def test_a_time_lapse_is_still_an_exam():
    assert seen(play([("body", 5), ("antrum", 5)], rate_hz=1)[1]).keys() == {"body", "antrum"}


def test_a_brief_oesophagus_counts_only_if_it_was_a_landmark_and_the_stomach_follows():
    def credited(*views):
        return "oesophagus" in seen(play([("outside", 2), *views, ("antrum", 3)])[1])

    assert credited(("oesophagus", 1.2))
    assert not credited(("oesophagus", 0.8))
    assert not credited(("oesophagus", 1.2), ("colon", 4))
    assert not credited(("antrum", 2), ("oesophagus", 1.2))


def test_brief_errors_never_add_up_to_a_credit():
    assert seen(play([("antrum", 6), ("fundus", 0.7)] * 30)[1]).keys() == {"antrum"}


def test_a_credit_comes_with_the_trace_that_led_to_it():
    _, events = play([("fundus", 8), ("blur", 1), ("antrum", 3)])
    trace = of(CreditTraced, events)[-1]
    before_s, raw, tracked = np.array(trace.points).T
    assert (trace.name, trace.time_s, trace.threshold) == ("antrum", seen(events)["antrum"], 0.7)
    assert before_s[0] > 5 > before_s[-1] == 0
    assert np.array_equal(raw, np.where(before_s < trace.time_s - 8.99, 0.95, 0))
    assert (tracked >= 0.8).sum() == 30


def test_an_unsure_region_earns_nothing():
    events = play([("oesophagus", 4), (lambda t: inside(t, "body", chance=0.6), 10)])[1]
    assert seen(events).keys() == {"oesophagus"}


def test_doubled_frames_earn_what_single_ones_do():
    _, events = play([(lambda t: inside(t, "antrum", repeat=round(t * 60) % 2 == 1), 4)], 60)
    assert seen(events).keys() == {"antrum"}
    assert seen(events) == pytest.approx(seen(play([("antrum", 4)], 30)[1]), abs=0.04)


def test_what_is_off_is_not_assessed_and_a_region_never_credits_a_station():
    abilities = replace(ABILITIES, regions={"body": 0.7}, lesions={})
    exam, events = play([("polyp", 4), ("body", 3)], abilities=abilities)
    assert exam.view.completeness.sites["antrum"] == "not_assessed"
    assert {e.state for e in of(SiteChanged, events) if e.level == "station"} == {"not_assessed"}
    assert (seen(events).keys(), exam.view.finding_count) == ({"body"}, 0)


def test_graded_stations_are_credited():
    abilities = replace(ABILITIES, stations={"A1": 0.7, "L1": 0.7})
    _, events = play([(lambda t: inside(t, "antrum", stations={"A1": 0.99}), 5)], 30, abilities)
    assert seen(events).keys() == {"antrum", "A1"}


def stills(*names):
    exam = StillsExam(SETTINGS, ABILITIES, PROTOCOL)
    for name in names:
        exam.step(VIEWS[name](0))
    return exam.end("finished", "input_ended")


def test_stills_make_one_exam_in_which_one_picture_is_enough():
    events = stills("outside", "duodenum", "body", "blur", "foam", "polyp", "body")
    assert {e.name: e.still for e in of(SiteChanged, events) if e.still} == {"body": 3, "antrum": 6}
    assert len(of(ExamStarted, events)) == len(of(FindingConfirmed, events)) == 1


def test_a_colonoscopys_stills_are_no_exam_though_one_passes_for_the_stomach():
    assert stills("antrum", *["colon"] * 5) == stills("outside") == []
    assert stills("fundus", "fundus", "mucosa", "mucosa", "colon") == []
    assert stills("fundus", "antrum", "mucosa", "mucosa", "duodenum")


def test_time_goes_to_the_organ_and_the_site_that_were_in_view():
    script = [("outside", 2), ("oesophagus", 20), ("body", 30), ("blur", 10), ("antrum", 20)]
    script += [("duodenum", 40), ("antrum", 10), ("outside", 31)]
    reports = of(StillRunning, play(script, 10)[1])
    organs, dwell = (
        sum((Counter(getattr(r, part)) for r in reports), Counter())
        for part in ("organ_s", "dwell_s")
    )
    assert organs == pytest.approx(
        {"oesophagus": 20, "stomach": 70, "past_pylorus": 40, "unknown": 1}, abs=2
    )
    assert sum(organs.values()) == pytest.approx(reports[-1].inside_s, abs=0.01)
    # The first second back from the duodenum only makes the antrum a landmark.
    assert dwell == pytest.approx({"oesophagus": 20, "body": 30, "antrum": 29}, abs=2.5)
    assert sum(report.clear_s for report in reports) == pytest.approx(120, abs=0.2)


@settings(max_examples=300)
@given(
    st.lists(
        st.tuples(st.sampled_from([*VIEWS, None]), st.sampled_from([0.2, 0.6, 3, 12, 35]))
        | st.builds(Press, st.sampled_from(ACTIONS))
        | st.builds(Press, st.just("case"), st.sampled_from("AB")),
        max_size=14,
    )
)
def test_any_script_gives_well_formed_exams_and_earned_credits(script):
    exam, events = play(script, 5)
    views, running = [step for step in script if not isinstance(step, Press)], False
    for event in events + exam.end("interrupted", "stopped"):
        assert running != isinstance(event, ExamStarted)
        assert 0 <= event.time_s <= sum(length_s for _, length_s in views)
        running = not isinstance(event, ExamEnded)
        if isinstance(event, StillRunning):
            assert -1e-6 <= event.inside_s <= event.time_s
            assert min(event.organ_s.values(), default=0) >= 0
    assert not running
    for region in seen(events):
        names = (region, "polyp") if region == "antrum" else (region,)
        assert sum(length_s for view, length_s in views if view in names) >= SETTINGS.dwell_s


@given(st.lists(st.tuples(st.integers(1, 30), st.booleans()), min_size=1, max_size=300))
def test_a_ring_sums_what_a_list_would(rows):
    ring, ticks = RingBuffer(1.0), []
    for span, value in rows:
        ticks += [value] * span
        ring.push(len(ticks) / 100, span / 100, value)
    assert ring.seconds(len(ticks) / 100)[0] == pytest.approx(sum(ticks[-100:]) / 100, abs=1e-4)


def test_progress_is_reported_more_often_than_a_crash_may_lose():
    events = play([("antrum", 5), ("blur", 5)])[1]
    times_s = [report.time_s for report in of(StillRunning, events)]
    assert np.diff([*times_s, 10]).max() < 0.6
