"""The route decides the organ, and a frame only the region."""

from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.exam.events import (
    Acted,
    BoundaryDoubted,
    ExamEnded,
    ExamStarted,
    Press,
    SiteChanged,
    StillRunning,
)
from appliance.exam.view import Phase
from tests.exam.scripts import RATES_HZ, VIEWS, of, play, seen
from tests.fakes import ABILITIES, inside

BEGUN = [("outside", 2), ("oesophagus", 5), ("body", 5)]
OUT = [("outside", 31)]


def like_colon(region):
    """A soft view of this region, which taken alone is more like a colon."""
    return lambda t: inside(t, region, chance=0.29, foreign=0.7)


@pytest.mark.parametrize("rate_hz", RATES_HZ)
def test_once_the_organ_is_known_the_colon_no_longer_competes(rate_hz):
    exam, events = play([*BEGUN, (like_colon("incisura"), 4)], rate_hz)
    assert seen(events).keys() == {"oesophagus", "body", "incisura"}
    assert exam.on_route.regions["incisura"] == pytest.approx(0.29 / 0.3)


def test_before_that_it_does():
    exam, events = play([("outside", 2), (like_colon("antrum"), 20)], 10)
    assert (events, exam.view.phase) == ([], Phase.STANDING_BY)
    assert exam.on_route.regions["antrum"] == 0.29


@pytest.mark.parametrize(
    ("script", "starts"),
    [
        ([("outside", 2), ("oesophagus", 1.2)], True),
        ([("outside", 2), ("oesophagus", 0.8)], False),
        ([("outside", 2), ("fundus", 60)], False),
        ([("outside", 2), ("antrum", 60)], False),
        ([("outside", 2), ("antrum", 2), ("mucosa", 50), ("incisura", 2)], True),
        ([("outside", 2), ("antrum", 2), ("mucosa", 70), ("incisura", 2)], False),
        ([("outside", 2), ("fundus", 2), ("incisura", 2), ("body-retroflexed", 2)], False),
        ([("fundus", 1.2)], True),
        ([("mucosa", 10), ("fundus", 5)], False),
        ([("mucosa", 10), ("fundus", 11)], True),
        ([("body", 1.2)], True),
        ([("outside", 2), ("body", 60), ("antrum", 2)], False),
    ],
)
def test_the_organ_is_set_by_two_landmarks_or_by_one_that_leads(script, starts):
    assert bool(of(ExamStarted, play(script, 10)[1])) == starts


def test_earlier_views_are_credited_when_the_organ_is_known_and_keep_their_times():
    script = [("outside", 2), ("body", 10), ("frozen", 5), ("antrum", 10), ("fundus", 5), *OUT]
    events = play(script, 10)[1]
    since_s = {e.name: e.since_s for e in of(SiteChanged, events) if e.state == "seen"}
    assert since_s == pytest.approx({"body": 0, "antrum": 15, "fundus": 25}, abs=0.3)
    assert of(ExamEnded, events)[0].time_s == pytest.approx(30, abs=0.2)
    assert sum(report.clear_s for report in of(StillRunning, events)) == pytest.approx(25, abs=0.3)
    assert not of(BoundaryDoubted, events)


@pytest.mark.parametrize("between", [("outside", 2), ("bars", 11), ("colon", 60)])
def test_held_views_never_reach_the_next_patient(between):
    script = [("outside", 2), ("body", 10), between, ("oesophagus", 15), ("antrum", 5)]
    assert seen(play(script, 10)[1]).keys() == {"oesophagus", "antrum"}


@pytest.mark.parametrize(
    "colonoscopy",
    [
        [("fundus", 8), ("colon", 100)],
        [("colon", 100), ("fundus", 20), ("colon", 5)],
        [("colon", 100), ("fundus", 4), ("oesophagus", 3)],
        [("colon", 10), ("oesophagus", 4), ("colon", 70), ("fundus", 6)],
    ],
)
@pytest.mark.parametrize("before", [[], BEGUN])
def test_a_colonoscopy_with_a_rectal_retroflexion_earns_nothing(before, colonoscopy):
    events = play([*before, ("outside", 3), *colonoscopy, ("outside", 100)], 10)[1]
    assert len(of(ExamStarted, events)) == bool(before)
    assert seen(events).keys() == ({"oesophagus", "body"} if before else set())


@pytest.mark.parametrize("region", ["body", "fundus", "incisura"])
def test_the_duodenum_earns_nothing_until_a_landmark_returns(region):
    views = []
    script = [*BEGUN[:2], ("antrum", 5), ("blur", 8), (like_colon(region), 30), ("body", 5)]
    events = play([*script, ("antrum", 3), ("body-retroflexed", 4), *OUT], 10, watch=views.append)[
        1
    ]
    assert seen(events).keys() == {"oesophagus", "antrum", "body-retroflexed"}
    assert sum(view.past_pylorus for view in views) == pytest.approx(350, abs=5)
    organs = sum((Counter(report.organ_s) for report in of(StillRunning, events)), Counter())
    assert organs["past_pylorus"] == pytest.approx(35, abs=0.5)


def test_unknown_anatomy_competes_only_just_after_the_antrum():
    exam, events = play([*BEGUN, ("antrum", 5), ("mucosa", 6), (like_colon("fundus"), 5)], 10)
    assert ("fundus" in seen(events), exam.view.past_pylorus) == (True, False)


def test_a_pack_that_knows_the_duodenum_credits_it():
    def duodenum(time_s):
        view = inside(time_s)
        return replace(view, regions={**view.regions, "duodenum": 0.95})

    abilities = replace(ABILITIES, regions={**ABILITIES.regions, "duodenum": 0.7})
    exam, events = play([*BEGUN, ("antrum", 4), (duodenum, 5)], 10, abilities)
    assert "duodenum" in seen(events)
    assert (exam.view.region, exam.view.past_pylorus) == ("duodenum", True)


@pytest.mark.parametrize("view", ["ulcer", "blood", "blur"])
def test_minutes_on_a_bleeding_lesion_put_the_exam_in_doubt_and_never_end_it(view):
    phases, bookmark = set(), Press("bookmark")
    script = [*BEGUN, (view, 100), bookmark, (view, 100), bookmark, (view, 10), ("fundus", 5)]
    events = play([*script, *OUT], 10, watch=lambda shown: phases.add(shown.phase))[1]
    (ended,) = of(ExamEnded, events)
    assert (ended.reason, round(ended.time_s)) == ("withdrawn", 225)
    assert [acted.action for acted in of(Acted, events)] == ["bookmark"] * 2
    assert [doubt.cause for doubt in of(BoundaryDoubted, events)] == ["anatomy_lost"]
    assert seen(events).keys() == {"oesophagus", "body", "fundus"}
    assert not phases & {Phase.STANDING_BY, Phase.WAITING}


def test_after_long_in_unknown_anatomy_a_region_must_be_sure_by_itself():
    events = play([*BEGUN, ("ulcer", 60), (like_colon("fundus"), 10)], 10)[1]
    assert seen(events).keys() == {"oesophagus", "body"}


def test_a_long_wait_before_the_pedal_is_no_lost_anatomy():
    events = play([("outside", 200), Press("exam"), ("outside", 200), ("mucosa", 5), *OUT], 5)[1]
    assert (len(of(ExamEnded, events)), of(BoundaryDoubted, events)) == (1, [])


def test_a_stray_frame_in_blood_is_no_withdrawal():
    events = play([*BEGUN, ("blood", 5), ("outside", 0.1), ("blood", 60), ("body", 2), *OUT], 10)[1]
    assert [round(ended.time_s) for ended in of(ExamEnded, events)] == [77]


def test_a_second_that_looks_like_the_room_does_not_split_an_exam():
    events = play([*BEGUN, ("outside", 1.2), ("body", 200), *OUT], 10)[1]
    assert [round(ended.time_s) for ended in of(ExamEnded, events)] == [211]


@given(st.lists(st.tuples(st.sampled_from(list(VIEWS)), st.sampled_from([0.4, 2, 9])), max_size=10))
def test_chances_on_the_route_stay_chances(script):
    exam, _ = play([*BEGUN, *script], 5)
    assert min(exam.on_route.regions.values(), default=0) >= 0
    assert sum(exam.on_route.regions.values()) <= 1 + 1e-9
