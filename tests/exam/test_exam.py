from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.exam.events import (
    AnalysisMissed,
    CreditTraced,
    ExamEnded,
    ExamStarted,
    FindingConfirmed,
    SiteChanged,
)
from appliance.exam.exam import Exam, Phase
from appliance.exam.ring import Ring
from tests.exam.scripts import SETTINGS, VIEWS, of, play
from tests.fakes import ABILITIES, inside


def seen(events):
    return {event.name: event.time_s for event in of(SiteChanged, events) if event.state == "seen"}


@pytest.mark.parametrize("rate_hz", [25, 30000 / 1001, 50, 60000 / 1001, 60])
def test_one_exam_is_the_same_at_every_rate(rate_hz):
    script = [("outside", 2), ("oesophagus", 4), ("fundus", 0.8), ("body", 3), ("polyp", 3)]
    exam, events = play([*script, ("outside", 11)], rate_hz)
    assert seen(events) == pytest.approx({"oesophagus": 2.3, "body": 6.1, "antrum": 9.1}, abs=0.09)
    assert [f.time_s for f in of(FindingConfirmed, events)] == pytest.approx([8.0], abs=0.06)
    (ended,) = of(ExamEnded, events)
    assert (ended.status, ended.reason) == ("finished", "withdrawn")
    assert ended.time_s == pytest.approx(10.8, abs=0.05)
    assert exam.view.phase is Phase.ENDED


@pytest.mark.parametrize("view", ["outside", "blur", "frozen", "dark", "bars"])
def test_without_a_clear_live_view_nothing_starts_or_is_credited(view):
    assert play([(view, 5)])[1] == []
    _, events = play([("mucosa", 2), (view, 5)])
    assert not seen(events)
    assert not of(FindingConfirmed, events)


def test_a_time_lapse_is_still_an_exam():
    assert seen(play([("body", 5), ("antrum", 5)], rate_hz=1)[1]).keys() == {"body", "antrum"}


def test_brief_errors_never_add_up_to_a_credit():
    assert seen(play([("body", 6), ("fundus", 0.7)] * 30)[1]).keys() == {"body"}


def test_a_credit_comes_with_the_trace_that_led_to_it():
    _, events = play([("body", 8), ("blur", 1), ("antrum", 3)])
    trace = of(CreditTraced, events)[-1]
    before_s, raw, smoothed = np.array(trace.points).T
    assert (trace.name, trace.time_s, trace.threshold) == ("antrum", seen(events)["antrum"], 0.7)
    assert before_s[0] > 5 > before_s[-1] == 0
    assert np.array_equal(raw, np.where(before_s < trace.time_s - 8.99, 0.95, 0))
    assert (smoothed >= 0.7).sum() == 30


def test_an_unsure_region_earns_nothing():
    assert not seen(play([(lambda t: inside(t, "body", chance=0.6), 10)])[1])


def test_doubled_frames_earn_what_single_ones_do():
    _, events = play([(lambda t: inside(t, "body", repeat=round(t * 60) % 2 == 1), 4)], 60)
    assert seen(events) == pytest.approx(seen(play([("body", 4)], 30)[1]), abs=0.04)


def test_what_is_off_is_not_assessed_and_a_region_never_credits_a_station():
    abilities = replace(ABILITIES, regions={"body": 0.7}, lesions={})
    exam, events = play([("polyp", 4), ("body", 3)], abilities=abilities)
    assert exam.view.regions["antrum"] == exam.view.regions["duodenum"] == "not_assessed"
    assert {e.state for e in of(SiteChanged, events) if e.level == "station"} == {"not_assessed"}
    assert (seen(events).keys(), exam.view.finding_count) == ({"body"}, 0)


def test_graded_stations_are_credited():
    abilities = replace(ABILITIES, stations={"A1": 0.7, "L1": 0.7})
    _, events = play([(lambda t: inside(t, "antrum", stations={"A1": 0.9}), 4)], 30, abilities)
    assert seen(events).keys() == {"antrum", "A1"}


@pytest.mark.parametrize(
    ("view", "length_s"), [("frozen", 120), ("outside", 8), ("bars", 40), ("dark", 40)]
)
def test_an_exam_survives_a_pause(view, length_s):
    exam, events = play([("body", 4), (view, length_s), ("antrum", 3)], 10)
    assert len(of(ExamStarted, events)) == 1
    assert seen(events).keys() == {"body", "antrum"}
    assert exam.view.elapsed_s == pytest.approx(7 + length_s, abs=0.2)


@pytest.mark.parametrize(
    ("view", "length_s", "reason"),
    [
        ("outside", 11, "withdrawn"),
        ("bars", 61, "no_picture"),
        (None, 61, "no_picture"),
        ("frozen", 301, "frozen"),
    ],
)
def test_the_next_patient_starts_with_no_credit(view, length_s, reason):
    exam, events = play([("polyp", 4), (view, length_s), ("body", 4)], 10)
    assert [event.reason for event in of(ExamEnded, events)] == [reason]
    assert [name for name, state in exam.view.regions.items() if state == "seen"] == ["body"]
    assert exam.view.finding_count == 0
    assert exam.view.elapsed_s == pytest.approx(4, abs=0.2)


def test_stray_frames_outside_the_body_do_not_keep_an_exam_open():
    _, events = play([("body", 4), *[("outside", 3), ("mucosa", 0.1)] * 4])
    assert of(ExamEnded, events)[0].time_s == pytest.approx(4, abs=0.05)


def test_time_in_the_dark_before_insertion_is_not_exam_time():
    exam, _ = play([("blur", 0.2), ("dark", 100), ("body", 4)], 10)
    assert exam.view.elapsed_s == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize(("view", "cause"), [("bars", "colour_bars"), (None, "no_frames")])
def test_a_gap_is_logged(view, cause):
    (gap,) = of(AnalysisMissed, play([("body", 4), (view, 3), ("body", 1)])[1])
    assert (gap.time_s, gap.duration_s) == pytest.approx((4, 3), abs=0.05)
    assert gap.cause == cause


def test_unplugging_the_scope_after_withdrawal_is_no_gap():
    assert not of(AnalysisMissed, play([("body", 4), ("outside", 1), ("bars", 20)])[1])


def test_stills_make_one_exam_in_which_one_picture_is_enough():
    exam = Exam(SETTINGS, ABILITIES)
    events = [
        e for name in ("outside", "body", "blur", "polyp") for e in exam.step_still(VIEWS[name](0))
    ]
    assert seen(events).keys() == {"body", "antrum"}
    assert len(of(ExamStarted, events)) == len(of(FindingConfirmed, events)) == 1


@given(
    st.lists(
        st.tuples(st.sampled_from([*VIEWS, None]), st.sampled_from([0.1, 0.6, 2, 12])), max_size=12
    )
)
def test_any_script_gives_well_formed_exams_and_earned_credits(script):
    exam, events = play(script, 10)
    running = False
    for event in events + exam.end("interrupted", "stopped"):
        assert running != isinstance(event, ExamStarted)
        assert 0 <= event.time_s <= sum(length_s for _, length_s in script)
        running = not isinstance(event, ExamEnded)
    assert not running
    for region in seen(events):
        views = (region, "polyp") if region == "antrum" else (region,)
        assert sum(length_s for view, length_s in script if view in views) >= SETTINGS.dwell_s


@given(st.lists(st.tuples(st.integers(1, 30), st.booleans()), min_size=1, max_size=300))
def test_a_ring_sums_what_a_list_would(rows):
    ring, ticks = Ring(1.0), []
    for span, value in rows:
        ticks += [value] * span
        ring.push(len(ticks) / 100, span / 100, value)
    assert ring.seconds(len(ticks) / 100)[0] == pytest.approx(sum(ticks[-100:]) / 100, abs=1e-4)
