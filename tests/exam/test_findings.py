from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.exam.events import FindingConfirmed, FindingSighted, MarksPaused
from appliance.exam.observation import Lesion
from tests.exam.scripts import POLYP, SETTINGS, of, play
from tests.fakes import ABILITIES, inside

RED, PALE, BLEEDING = np.eye(3)
HERE, THERE = POLYP.box, (0.7, 0.1, 0.8, 0.2)
WHITE_ONLY = replace(ABILITIES, lights={"polyp": frozenset({"white"})})


def showing(*lesions, region="antrum", **changes):
    """Each lesion is a look and a box."""
    found = [Lesion("polyp", 0.8, box, appearance=look) for look, box in lesions]
    return lambda time_s: inside(time_s, region, found, **changes)


def views_of(script, rate_hz=30, abilities=ABILITIES):
    views = []
    exam, events = play([("antrum", 2), *script], rate_hz, abilities, views.append)
    return views[round(2 * rate_hz) :], events + exam.end("finished", "")


def count(script):
    return len(of(FindingConfirmed, views_of(script)[1]))


def test_a_flash_is_no_finding_and_a_lesion_that_returns_is_one():
    assert play([("antrum", 2), *[("polyp", 0.1), ("antrum", 1)] * 5])[0].view.finding_count == 0
    exam, _ = play([("antrum", 2), ("polyp", 1), ("blur", 2), ("polyp", 1)])
    assert [mark.number for mark in exam.view.marks] == [1]
    assert exam.view.finding_count == 1


def test_two_lesions_are_two_findings():
    other = replace(POLYP, box=(0.7, 0.1, 0.8, 0.2))
    exam, _ = play([(lambda t: inside(t, "antrum", [POLYP, other]), 3)])
    assert {mark.number: mark.lesion for mark in exam.view.marks} == {1: POLYP, 2: other}


@pytest.mark.parametrize("after", ["antrum", "blur", "bars", "outside"])
def test_no_mark_outlives_its_lesion(after):
    assert play([("polyp", 3), (after, 0.4)])[0].view.marks == ()


def test_a_mark_stays_on_a_frozen_picture():
    assert len(play([("polyp", 3), ("frozen", 5)])[0].view.marks) == 1


@pytest.mark.parametrize("rate_hz", [10, 25, 60])
def test_a_mark_comes_quickly_and_does_not_blink(rate_hz):
    weak = replace(POLYP, score=0.35)
    wavering = [("blur", 0.2), ("polyp", 0.1), (lambda t: inside(t, "antrum", [weak]), 1)]
    views, _ = views_of([("polyp", 0.5), *wavering * 3], rate_hz)
    first = [bool(view.marks) for view in views].index(True)
    assert 0 < first / rate_hz <= 0.15
    assert all(len(view.marks) == 1 for view in views[first:])


def test_a_mark_ignores_jitter_and_keeps_up_with_motion():
    rng = np.random.default_rng(0)

    def trembling(time_s):
        return showing((RED, tuple(np.add((0.3, 0.3, 0.6, 0.6), rng.normal(0, 0.003, 4)))))(time_s)

    views, _ = views_of([(trembling, 3), (showing((RED, (0.4, 0.3, 0.7, 0.6))), 0.03)])
    drawn, found = np.array(
        [(v.marks[0].box, v.marks[0].lesion.box) for v in views[20:-1]]
    ).T.swapaxes(0, 1)
    assert np.abs(np.diff(drawn)).mean() < 0.4 * np.abs(np.diff(found)).mean()
    assert views[-1].marks[0].box == pytest.approx((0.4, 0.3, 0.7, 0.6))


def test_a_lesion_is_known_again_by_its_look_wherever_it_returns():
    views, events = views_of(
        [(showing((RED, HERE)), 1), ("antrum", 60), (showing((RED, THERE)), 2)]
    )
    assert (views[-1].marks[0].number, views[-1].finding_count) == (1, 1)
    spells = [(s.number, s.time_s, s.duration_s, s.region) for s in of(FindingSighted, events)]
    assert spells == [
        (1, pytest.approx(2), pytest.approx(1, abs=0.05), "antrum"),
        (1, pytest.approx(63), pytest.approx(2, abs=0.05), "antrum"),
    ]


def test_another_lesion_is_not_taken_for_it():
    first = showing((RED, HERE)), 1
    assert count([first, ("blur", 0.6), (showing((PALE, THERE)), 1)]) == 2
    assert count([first, ("antrum", 2), (showing((PALE, HERE)), 1)]) == 2
    assert count([first, ("body", 9), (showing((RED, HERE), region="body"), 1)]) == 2
    assert count([first, (showing((RED, HERE), (RED, THERE)), 1)]) == 2
    assert count([first, (showing(cut=True), 0.03), (showing((PALE, HERE)), 1)]) == 2


def test_a_lesion_boxed_whole_and_in_part_is_one():
    assert count([(showing((RED, (0.2, 0.2, 0.5, 0.5)), (RED, (0.1, 0.1, 0.9, 0.9))), 2)]) == 1


def test_a_biopsy_makes_no_finding_and_neither_does_its_wound():
    forceps, wound = showing((PALE, THERE)), showing((BLEEDING, (0.1, 0.6, 0.3, 0.8)))
    biopsy = [(forceps, 3), ("blur", 20), (wound, 1)]
    script = [(showing((RED, HERE)), 1), ("suspend", 0), *biopsy, ("resume", 0), (wound, 2)]
    views, events = views_of(script)
    assert all(view.pause == "suspended" and not view.marks for view in views[30:750])
    assert [mark.number for mark in views[-1].marks] == [1]
    assert of(MarksPaused, events) == [MarksPaused(3, pytest.approx(24), "suspended")]
    assert (count(script), count([script[0], *biopsy])) == (1, 3)
    assert count([*script, ("antrum", 15), (forceps, 1)]) == 2


def test_a_forgotten_suspension_ends_by_itself_and_never_reaches_the_next_patient():
    views, _ = views_of([("suspend", 0), ("polyp", SETTINGS.longest_suspension_s + 1)], 10)
    assert (views[-12].marks, len(views[-1].marks)) == ((), 1)
    views, _ = views_of([("suspend", 0), ("outside", 31), ("oesophagus", 2), ("polyp", 3)])
    assert (views[-1].pause, len(views[-1].marks)) == (None, 1)


def test_marks_pause_in_an_unmeasured_light_but_not_for_one_odd_frame():
    white, enhanced = (showing((RED, HERE), light=light) for light in ("white", "enhanced"))
    script = [(white, 1), (enhanced, 0.1), (white, 0.9), (enhanced, 5), (white, 1)]
    views, events = views_of(script, abilities=WHITE_ONLY)
    assert all(view.marks and not view.pause for view in views[10:60])
    assert all(view.pause == "light" and not view.marks for view in views[80:210])
    assert (views[-1].pause, [mark.number for mark in views[-1].marks]) == (None, [1])
    assert [(p.cause, round(p.duration_s)) for p in of(MarksPaused, events)] == [("light", 5)]
    assert not WHITE_ONLY.shows(POLYP, enhanced(0))


@pytest.mark.parametrize(("region", "findings"), [("oesophagus", 1), (None, 1), ("antrum", 0)])
def test_barretts_is_not_found_deep_in_the_stomach(region, findings):
    abilities, patch = (
        replace(ABILITIES, lesions={"barretts": 0.5}),
        replace(POLYP, label="barretts"),
    )
    exam, _ = play(
        [("fundus", 1.1), (lambda t: inside(t, region, [patch]), 3)], abilities=abilities
    )
    assert exam.view.finding_count == findings


_VIEWS = [
    "antrum", "body", "blur", "bars", "frozen", showing(cut=True), showing((RED, HERE)),
    showing((RED, THERE)), showing((PALE, HERE), (RED, THERE)),
]  # fmt: skip
_STEPS = st.tuples(st.sampled_from(_VIEWS), st.sampled_from([0.1, 0.4, 1.5, 5]))


@given(st.lists(_STEPS | st.sampled_from([("suspend", 0), ("resume", 0)]), max_size=14))
def test_findings_count_up_and_none_is_ever_in_two_places(script):
    views, events = views_of(script, 10)
    numbers = [event.number for event in of(FindingConfirmed, events)]
    assert numbers == list(range(1, len(numbers) + 1))
    assert {event.number for event in of(FindingSighted, events)} == set(numbers)
    for before, view in pairwise(views):
        shown = [mark.number for mark in view.marks if mark.number]
        assert len(shown) == len(set(shown))
        assert view.pause is None or (view.marks, view.finding_count) == ((), before.finding_count)
