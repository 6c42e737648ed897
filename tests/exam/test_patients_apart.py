"""No finding, second or case crosses from one patient to another."""

from dataclasses import replace
from itertools import product

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from appliance.exam import events as e
from appliance.exam.events import Press
from appliance.exam.states import NO_EXAM, Effect, Input, State, transition
from tests.exam.scripts import POLYP, of, play
from tests.fakes import inside

A, B, POT = (Press("case", code) for code in ("A", "B", "POT"))
HOLD_B = Press("hold", "B", "7")
BEGUN = [("outside", 2), ("oesophagus", 3), ("body", 3)]
OUT = ("outside", 31)


def exams_of(script, rate_hz=10):
    """Each exam's events."""
    exam, events = play(script, rate_hz)
    exams = []
    for event in [*events, *exam.end("finished", "input_ended")]:
        exams += [[]] * isinstance(event, e.ExamStarted)
        exams[-1].append(event)
    return exams


def case_of(events):
    return next((given.accession for given in reversed(of(e.CaseGiven, events))), None)


def inside_s(events):
    return of(e.StillRunning, events)[-1].inside_s


def summary(script):
    return [(case_of(events), round(inside_s(events))) for events in exams_of(script)]


def doubts(events):
    return {doubt.cause for doubt in of(e.BoundaryDoubted, events)}


def test_an_exam_begins_and_ends_only_as_the_table_says():
    for state, input_ in product(State, Input):
        then, effect = transition(state, input_)
        begins = effect in (Effect.BEGIN, Effect.BEGIN_BY_PEDAL)
        ends = effect in (Effect.END, Effect.END_FOR_NEXT_CASE)
        assert (state not in NO_EXAM) + begins - ends == (then not in NO_EXAM)
        assert not (ends and input_ in (Input.HOLD, Input.BADGE))


@pytest.mark.parametrize("view", ["warm", "dark", "outside"])
@pytest.mark.parametrize("scanned_after_s", [2, 12, 45])
@pytest.mark.parametrize("first", [[], [A]])
def test_a_warm_room_between_two_patients_is_nobodys_time(view, scanned_after_s, first):
    between = [(view, scanned_after_s), B, (view, 50 - scanned_after_s)]
    script = [*first, *BEGUN, *between, ("oesophagus", 7)]
    assert summary(script) == [("A" if first else None, 6), ("B", 7)]
    assert "soon_after_last" in doubts(exams_of(script)[1])


def test_after_long_doubt_two_exams_stay_apart_and_both_are_flagged():
    stray = [("warm", 9), ("mucosa", 0.1)]
    first, second = exams_of(
        [*BEGUN, ("bars", 2), ("warm", 11), *stray * 4, ("oesophagus", 7), OUT]
    )
    assert (doubts(first), doubts(second)) == ({"withdrawal_not_seen"}, {"soon_after_last"})
    assert inside_s(first) == pytest.approx(6, abs=0.2)


@pytest.mark.parametrize(("view", "length_s"), [("warm", 20), ("bars", 16), ("frozen", 60)])
def test_a_long_spell_not_known_to_be_inside_is_not_inside_time(view, length_s):
    (events,) = exams_of([*BEGUN, (view, length_s), ("body", 5), OUT])
    assert inside_s(events) == pytest.approx(11, abs=0.25)
    assert doubts(events) == {"rejoined"}


@pytest.mark.parametrize("view", ["warm", "bars", "frozen"])
def test_a_short_one_is(view):
    (events,) = exams_of([*BEGUN, (view, 8), ("body", 5), OUT])
    assert (inside_s(events), doubts(events)) == (pytest.approx(19, abs=0.2), set())


@pytest.mark.parametrize(
    ("view", "press"),
    [*product(["bars", "outside", "warm", "body"], [HOLD_B]), ("bars", B)],
)
def test_the_next_case_waits_while_this_exam_goes_on(view, press):
    back = [("oesophagus", 2)] * (view == "outside") + [("polyp", 24), OUT]
    script = [A, *BEGUN, (view, 12), press, (view, 4), *back, ("bars", 200), *BEGUN]
    first, second = exams_of(script)
    assert (case_of(first), case_of(second)) == ("A", "B")
    assert (len(of(e.FindingConfirmed, first)), of(e.FindingConfirmed, second)) == (1, [])


def test_a_held_case_is_not_given_to_what_may_be_the_rest_of_the_last_exam():
    script = [A, *BEGUN, HOLD_B, ("bars", 100), ("antrum", 20), OUT, ("bars", 200), *BEGUN]
    assert [case for case, _ in summary(script)] == ["A", None, "B"]


@pytest.mark.parametrize("back", [BEGUN, [("oesophagus", 6)]])
def test_a_scan_and_an_insertion_after_a_lost_signal_are_a_new_patient(back):
    assert summary([A, *BEGUN, ("bars", 15), B, ("bars", 5), *back]) == [("A", 6), ("B", 6)]


@pytest.mark.parametrize("during", [[], [("frozen", 3)], [("blood", 3)], [("outside", 0.3)]])
def test_a_specimen_pot_is_noted_and_ends_nothing(during):
    first, second = exams_of([A, *BEGUN, *during, POT, *during, ("body", 5), A, OUT, *BEGUN])
    assert (case_of(first), case_of(second)) == ("A", None)
    assert [noted.code for noted in of(e.CodeNoted, first)] == ["POT"]
    assert doubts(first) == set()


def test_a_held_case_outlasts_a_long_exam():
    assert summary([*BEGUN, HOLD_B, ("body", 1000), OUT, *BEGUN])[1] == ("B", 6)


# Each patient's polyp has a score of its own, which tells whose a finding is.
def visit_of(number):
    return lambda t: inside(t, "antrum", [replace(POLYP, score=0.7 + number / 100)])


WITHIN = st.one_of(
    st.tuples(st.sampled_from(["polyp", "body", "blur", "duodenum"]), st.sampled_from([1, 4])),
    st.tuples(
        st.sampled_from(["bars", "frozen", "warm", "outside"]), st.sampled_from([0.4, 3, 12])
    ),
    st.sampled_from([POT, Press("bookmark"), Press("exam"), Press("endoscopist", "7"), "hold"]),
)
BETWEEN = st.lists(st.sampled_from(["warm", "dark", "outside"]), min_size=1, max_size=3)


@settings(max_examples=60, phases=[Phase.generate])
@given(st.lists(st.tuples(st.lists(WITHIN, max_size=6), BETWEEN, st.booleans()), max_size=3))
def test_nothing_crosses_between_patients_and_times_add_up(patients):
    script, spells, now_s = [("outside", 2)], [], 2
    for number, (steps, between, scanned) in enumerate(patients):
        own = [Press("case", str(number))] * scanned + [("oesophagus", 3)]
        for step in steps:
            if step == "hold":
                own.append(Press("hold", str(number + 1)))
            elif step == POT:  # once the scope is out, a code is the next case by definition
                own += [("body", 2), POT, ("body", 1)]
            elif step == Press("exam"):
                own += [("body", 2), step]
            else:
                own.append(
                    (visit_of(number), step[1]) if step in (("polyp", 1), ("polyp", 4)) else step
                )
        own += [("body", 2)]
        length_s = sum(step[1] for step in own if not isinstance(step, Press))
        spells.append((now_s, now_s + length_s))
        # A scope that was unplugged is given 90 s to be swapped.
        apart_s = 96 if any(step[0] == "bars" for step in own if isinstance(step, tuple)) else 36
        script += own + [(view, apart_s / len(between)) for view in between]
        now_s += length_s + apart_s

    starts_s = []
    exam, events = play(script, 5, started=starts_s.append)
    events += exam.end("finished", "input_ended")
    ends = [n + 1 for n, event in enumerate(events) if isinstance(event, e.ExamEnded)]
    for started_s, first, last in zip(starts_s, [0, *ends], ends, strict=False):
        own, duration_s = events[first:last], events[last - 1].time_s
        (number,) = (n for n, (a, b) in enumerate(spells) if a - 0.3 <= started_s <= b)
        assert started_s + duration_s <= spells[number][1] + 0.3
        assert {round(100 * f.score - 70) for f in of(e.FindingConfirmed, own)} <= {number}
        assert case_of(own) in (None, "", "POT", str(number)) or "soon_after_last" in doubts(own)
        assert all(event.time_s <= duration_s + 1e-6 for event in own)
        by_organ_s = sum(sum(r.organ_s.values()) for r in of(e.StillRunning, own))
        assert by_organ_s == pytest.approx(inside_s(own), abs=0.05)
        assert 0 <= inside_s(own) <= duration_s + 1e-6
    assert len(starts_s) == len(ends) >= len(patients)
