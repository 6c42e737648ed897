import pytest

from appliance.exam.events import (
    Acted,
    AnalysisMissed,
    BoundaryDoubted,
    ExamEnded,
    ExamStarted,
    FindingConfirmed,
    Press,
    StillRunning,
)
from appliance.exam.view import Phase
from tests.exam.scripts import RATES_HZ, of, play, seen

BEGUN = [("outside", 2), ("oesophagus", 5), ("body", 10)]
OUT = [("outside", 31)]
PEDAL = Press("exam")


def doubts(events):
    return [doubt.cause for doubt in of(BoundaryDoubted, events)]


def endings(events):
    return [(ended.reason, round(ended.time_s)) for ended in of(ExamEnded, events)]


@pytest.mark.parametrize(
    ("view", "length_s"), [("frozen", 120), ("outside", 25), ("bars", 80), ("dark", 25)]
)
def test_an_exam_survives_a_pause(view, length_s):
    exam, events = play([("antrum", 4), (view, length_s), ("oesophagus", 4)], 10)
    assert len(of(ExamStarted, events)) == 1
    assert seen(events).keys() == {"antrum", "oesophagus"}
    assert exam.view.elapsed_s == pytest.approx(8 + length_s, abs=0.2)


@pytest.mark.parametrize(
    ("view", "length_s", "reason"),
    [
        ("outside", 31, "withdrawn"),
        ("bars", 91, "no_picture"),
        (None, 91, "no_picture"),
        ("frozen", 301, "frozen"),
        ("dark", 31, "presence_in_doubt"),
        ("warm", 31, "presence_in_doubt"),
    ],
)
def test_the_next_patient_starts_with_no_credit(view, length_s, reason):
    exam, events = play([("polyp", 4), (view, length_s), ("oesophagus", 4)], 10)
    assert [event.reason for event in of(ExamEnded, events)] == [reason]
    assert [site.name for site in exam.view.completeness.having("seen")] == ["oesophagus"]
    assert exam.view.finding_count == 0
    assert exam.view.elapsed_s == pytest.approx(4, abs=0.2)


def test_stray_frames_outside_the_body_do_not_keep_an_exam_open():
    _, events = play([("antrum", 4), *[("outside", 3), ("mucosa", 0.1)] * 12])
    assert of(ExamEnded, events)[0].time_s == pytest.approx(4, abs=0.05)


def test_time_in_the_dark_before_insertion_is_not_exam_time():
    exam, _ = play([("blur", 0.2), ("dark", 100), ("oesophagus", 4)], 10)
    assert exam.view.elapsed_s == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize(("view", "cause"), [("bars", "colour_bars"), (None, "no_frames")])
def test_a_gap_is_logged(view, cause):
    (gap,) = of(AnalysisMissed, play([("antrum", 4), (view, 3), ("body", 1)])[1])
    assert (gap.time_s, gap.duration_s) == pytest.approx((4, 3), abs=0.05)
    assert gap.cause == cause


def test_unplugging_the_scope_after_withdrawal_is_no_gap():
    events = play([("antrum", 4), ("outside", 1), ("bars", 20)])[1]
    assert (len(of(ExamStarted, events)), of(AnalysisMissed, events)) == (1, [])


def test_an_ordinary_exam_raises_no_doubt():
    events = play([*BEGUN, ("outside", 5), ("bars", 200), *BEGUN, *OUT], 10)[1]
    assert (endings(events), doubts(events)) == ([("withdrawn", 15)] * 2, [])


@pytest.mark.parametrize("rate_hz", RATES_HZ)
def test_a_scope_swap_is_one_exam_flagged_for_review_and_its_time_outside_does_not_count(rate_hz):
    swap = [("outside", 20), ("bars", 40), ("outside", 15)]
    events = play([*BEGUN, *swap, ("oesophagus", 4), ("antrum", 6), *OUT], rate_hz)[1]
    assert (endings(events), doubts(events)) == ([("withdrawn", 100)], ["rejoined"])
    assert seen(events).keys() == {"oesophagus", "body", "antrum"}
    assert of(StillRunning, events)[-1].inside_s == pytest.approx(25, abs=0.1)
    assert not of(AnalysisMissed, events)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ([*BEGUN, ("outside", 4), ("body", 3), *OUT], []),
        ([*BEGUN, ("bars", 4), ("body", 3), *OUT], []),
        ([*BEGUN, ("bars", 20), ("body", 3), *OUT], ["rejoined"]),
        ([*BEGUN, ("frozen", 100), ("blur", 1), ("body", 3), *OUT], ["rejoined"]),
        ([*BEGUN, ("outside", 40), *BEGUN, *OUT], ["soon_after_last"]),
        ([("antrum", 5), *OUT], ["insertion_not_seen"]),
        ([*BEGUN, ("bars", 91)], ["withdrawal_not_seen"]),
        (
            [("outside", 2), ("duodenum", 70), ("antrum", 15), ("fundus", 15), *OUT],
            ["recognised_late"],
        ),
    ],
)
def test_a_doubtful_boundary_is_flagged(script, expected):
    assert doubts(play(script, 10)[1]) == expected


def test_a_picture_left_frozen_adds_no_time_and_hides_no_change_of_patient():
    events = play([*BEGUN, ("frozen", 200), ("outside", 5), ("oesophagus", 5), *OUT], 10)[1]
    assert endings(events) == [("withdrawn", 15), ("withdrawn", 5)]
    assert endings(play([*BEGUN, ("frozen", 301)], 10)[1]) == [("frozen", 15)]


def test_quick_freezes_do_not_hold_off_the_start():
    assert of(ExamStarted, play([("antrum", 0.6), ("frozen", 0.6)] * 3)[1])


def test_a_colonoscopy_is_stood_by_though_it_looks_gastric_now_and_then():
    phases, script = set(), [("colon", 30), ("fundus", 4), ("frozen", 5), ("outside", 0.3)] * 20
    _, events = play([("outside", 2), *script], 10, watch=lambda view: phases.add(view.phase))
    assert (events, phases) == ([], {Phase.READY, Phase.STANDING_BY})


def test_a_gastroscopy_after_a_colonoscopy_starts_at_once():
    events = play([("colon", 100), *BEGUN, *OUT], 10)[1]
    assert (endings(events), doubts(events)) == ([("withdrawn", 15)], [])
    assert seen(events).keys() == {"oesophagus", "body"}


@pytest.mark.parametrize("between", [("outside", 3), ("outside", 20), ("bars", 15)])
def test_a_colonoscopy_straight_after_a_gastroscopy_adds_nothing_to_it(between):
    exam, events = play([*BEGUN, between, ("colon", 20), ("antrum", 3), ("colon", 110)], 10)
    assert [duration_s for _, duration_s in endings(events)] == [15]
    assert seen(events).keys() == {"oesophagus", "body"}
    assert not of(FindingConfirmed, events)
    assert sum(report.clear_s for report in of(StillRunning, events)) == pytest.approx(15, abs=0.2)
    assert (exam.view.phase, exam.view.completeness.seen) == (Phase.STANDING_BY, 0)


def test_a_colonoscopy_that_was_mistaken_at_first_is_soon_stood_by():
    events = play([("outside", 2), ("oesophagus", 1.2), ("colon", 200)], 10)[1]
    ((reason, duration_s),) = endings(events)
    assert (reason, seen(events)) == ("other_anatomy", {})
    assert duration_s < 10


def test_the_duodenum_is_part_of_the_exam():
    exam, _ = play([*BEGUN, ("antrum", 10), ("duodenum", 100)], 10)
    assert (exam.view.phase, round(exam.view.inside_s)) == (Phase.RUNNING, 125)


def test_the_pedal_starts_an_exam_that_the_box_would_not():
    events = play([("outside", 2), ("duodenum", 10), PEDAL, ("duodenum", 200), *OUT], 10)[1]
    assert endings(events) == [("withdrawn", 210)]
    assert [acted.action for acted in of(Acted, events)] == ["start"]


def test_an_exam_started_by_pedal_waits_for_insertion_but_not_for_ever():
    events = play([("outside", 2), PEDAL, ("outside", 100), ("body", 10), *OUT], 10)[1]
    assert (endings(events), doubts(events)) == ([("withdrawn", 110)], [])
    assert of(StillRunning, events)[-1].inside_s == pytest.approx(10, abs=0.2)
    assert endings(play([PEDAL, ("outside", 301)], 10)[1]) == [("no_picture", 0)]


def test_an_exam_ended_by_pedal_stays_ended_until_the_next_insertion():
    events = play([*BEGUN, PEDAL, ("antrum", 60), ("outside", 3), ("oesophagus", 5), *OUT], 10)[1]
    assert endings(events) == [("pedal", 15), ("withdrawn", 5)]
    assert "antrum" not in seen(events)


def test_input_that_ends_after_the_withdrawal_leaves_a_finished_exam():
    exam, _ = play([*BEGUN, ("outside", 3)], 10)
    ended = exam.end("interrupted", "stopped")[-1]
    assert (ended.status, ended.reason) == ("finished", "withdrawn")
