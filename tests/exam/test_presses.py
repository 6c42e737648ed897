from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.clinical.protocol import load_protocol
from appliance.exam import events as e
from appliance.exam.events import Press
from appliance.exam.view import Phase
from appliance.settings.model import ACTIONS
from tests.exam.scripts import POLYP, VIEWS, of, play, seen
from tests.fakes import inside

IN = [("outside", 2), ("oesophagus", 4), ("body", 4), ("antrum", 4)]
OUT = [("body", 3), ("oesophagus", 4), ("outside", 31)]
CONFIRM, UNDO = Press("confirm"), Press("undo")


def by_foot(action):
    return Press(action, may_be_a_slip=True)


def acted(events):
    return [(event.action, event.value) for event in of(e.Acted, events)]


@given(
    st.lists(
        st.tuples(st.sampled_from(list(VIEWS)), st.sampled_from([0.6, 4, 12]))
        | st.builds(by_foot, st.sampled_from(ACTIONS)),
        max_size=8,
    ),
    st.builds(by_foot, st.sampled_from(ACTIONS)) | st.just(Press("case", "A1")),
    st.sampled_from(list(VIEWS)),
    st.booleans(),
)
def test_every_press_is_answered_on_its_own_frame(script, press, view, record_only):
    views = []
    play(
        [*IN, *script, (view, 1), press, (view, 0.2)],
        5,
        watch=views.append,
        record_only=record_only,
    )
    assert views[-1].reply not in (None, views[-2].reply)


@pytest.mark.parametrize("action", ["exam", "type"])
def test_no_single_press_ends_the_exam_or_excuses_its_blind_spots(action):
    views, slips = [], [by_foot(action), ("antrum", 7), by_foot(action), ("antrum", 1)]
    script = [*IN, *slips, by_foot("undo"), ("antrum", 1), by_foot(action), ("antrum", 7)]
    exam, events = play(script, 10, watch=views.append)
    assert (acted(events), exam.view.phase, exam.view.exam_type) == (
        [],
        Phase.RUNNING,
        "diagnostic",
    )
    asked = views[140].reply
    assert (asked.words[:11], asked.outcome, asked.until_s) == ("Press again", "waiting", 20)


def test_a_second_press_changes_the_type_and_undo_brings_the_blind_spots_back():
    views, twice = [], [by_foot("type"), ("antrum", 3), by_foot("type"), ("antrum", 1)]
    exam, events = play([*IN, *twice, UNDO, ("antrum", 1)], 10, watch=views.append)
    assert (views[-11].exam_type, views[-11].completeness.to_see) == ("altered-anatomy", {})
    assert len(exam.view.completeness.to_see) == 3
    (undone,), (changed,) = of(e.Undone, events), of(e.Acted, events)
    assert (undone.action, undone.since_s) == ("type", changed.time_s)


@pytest.mark.parametrize("resume", ["undo", "exam"])
def test_an_exam_ended_by_mistake_resumes_whole(resume):
    ended = [
        Press("case", "A1"),
        by_foot("exam"),
        by_foot("exam"),
        ("incisura", 5),
        ("fundus", 200),
    ]
    _, events = play([*IN, ("polyp", 2), *ended, by_foot(resume), ("fundus", 2), *OUT], 5)
    (_,), (end,), (pause,) = (
        of(kind, events) for kind in (e.ExamStarted, e.ExamEnded, e.MarksPaused)
    )
    assert seen(events).keys() == {"oesophagus", "body", "antrum", "incisura", "fundus"}
    assert (end.reason, len(of(e.FindingConfirmed, events))) == ("withdrawn", 1)
    assert of(e.StillRunning, events)[-1].inside_s == pytest.approx(228, abs=0.5)
    assert (pause.cause, pause.duration_s) == ("ended", pytest.approx(205, abs=0.5))
    assert [undone.action for undone in of(e.Undone, events)] == ["end"]


@pytest.mark.parametrize(
    "leaving", [("outside", 2), ("bars", 2), ("dark", 11), ("frozen", 31), Press("case", "B2")]
)
def test_an_ended_exam_closes_at_the_press_once_the_scope_may_have_left(leaving):
    script = [*IN, Press("exam"), ("fundus", 5), leaving, ("fundus", 0.4), UNDO, ("fundus", 0.2)]
    _, events = play(script, 5)
    (end,) = of(e.ExamEnded, events)
    assert (end.reason, end.time_s) == ("pedal", pytest.approx(12, abs=0.3))
    assert (of(e.Undone, events), "fundus" in seen(events)) == ([], False)


def test_one_press_confirms_the_only_open_site_in_view_after_a_pause():
    views, script = [], [*IN, ("duodenum", 4), CONFIRM, ("duodenum", 4)]
    exam, events = play(script, 10, watch=views.append)
    assert (views[179].site_to_confirm.name, views[200].completeness.confirmed) == (
        "duodenum",
        set(),
    )
    assert [(a.value, a.time_s) for a in of(e.Acted, events)] == [("duodenum", pytest.approx(16))]
    sites = exam.view.completeness
    assert (sites.sites["duodenum"], sites.outputs["duodenum"]) == ("seen", "not_assessed")
    assert sites.summary == "4 of 7 assessable; 1 confirmed by the endoscopist"


@pytest.mark.parametrize("view", ["antrum", "oesophagus"])
@pytest.mark.parametrize("protocol", ["regions", "weo"])
def test_one_press_never_confirms_a_guess(view, protocol):
    script = [*IN, (view, 5), CONFIRM, (view, 4)]
    exam, events = play(script, 10, protocol=load_protocol(protocol))
    assert (acted(events), exam.view.reply.words) == ([], "No site was confirmed")


@pytest.mark.parametrize(("presses", "site"), [(2, "D1"), (3, "D2")])
def test_further_presses_step_through_the_sites(presses, site):
    script = [*IN, ("duodenum", 4), *[CONFIRM, ("duodenum", 1)] * presses, ("duodenum", 3)]
    assert acted(play(script, 10, protocol=load_protocol("bsg"))[1]) == [("confirm", site)]


def test_the_offer_is_the_site_in_view_that_the_pack_would_not_credit():
    exam, _ = play([*IN, (lambda t: inside(t, "incisura", chance=0.4), 3)], 10)
    assert exam.view.site_to_confirm.name == "incisura"


def test_a_dismissed_finding_loses_its_mark_and_pin_and_does_not_return():
    views = []
    script = [*IN, ("polyp", 1), Press("dismiss"), ("polyp", 1), ("antrum", 2), ("polyp", 2)]
    exam, events = play([*script, UNDO, ("polyp", 1)], 10, watch=views.append)
    assert not any(view.pins or view.prompt for view in views[150:200])
    assert not any(mark.number for view in views[150:200] for mark in view.marks)
    assert [(pin.number, pin.region) for pin in exam.view.pins] == [(1, "antrum")]
    assert (len(of(e.FindingConfirmed, events)), exam.view.marks[0].number) == (1, 1)


def test_biopsies_are_numbered_placed_and_counted_and_suspend_the_marks():
    jar, piece = Press("biopsy"), Press("piece")
    script = [*IN, ("polyp", 1), jar, ("polyp", 1), piece, ("antrum", 12), piece, ("incisura", 3)]
    script += [jar, ("body-retroflexed", 3), jar, UNDO, jar, ("antrum", 3), ("duodenum", 3), jar]
    exam, events = play([*script, ("duodenum", 1)], 10)
    assert [(b.jar, b.region, b.finding) for b in of(e.Biopsied, events)] == [
        (1, "antrum", 1),
        (1, "antrum", 1),
        (1, "antrum", None),
        (2, "incisura", None),
        (3, "body", None),
        (3, "body", None),
        (4, None, None),
    ]
    assert (exam.view.jars, exam.view.sydney, exam.view.pause) == (4, 4, "suspended")


def test_a_freeze_is_answered_within_200_ms_and_a_steady_moment_is_not_recorded():
    def held(t):
        return replace(VIEWS["antrum"](t), repeat=True)

    views, script = [], [*IN, (held, 0.3), ("antrum", 1), (held, 0.4), ("frozen", 1)]
    _, events = play(script, 30, watch=views.append)
    assert (views[425].reply.with_picture, views[430].reply) == (True, None)
    assert (views[-1].reply.words, acted(events)) == ("Picture frozen", [("freeze", None)])


@pytest.mark.parametrize("given", ["after", "during the wait", "held earlier"])
def test_the_next_case_never_shares_the_screen_with_the_last_patient(given):
    views, first = [], [Press("case", "A1"), *IN, ("polyp", 2)]
    script = {
        "after": [*first, *OUT, Press("case", "B2")],
        "during the wait": [*first, ("outside", 3), Press("case", "B2")],
        "held earlier": [*first, Press("hold", "B2"), *OUT],
    }
    play([*script[given], ("outside", 25)], 5, watch=views.append)
    assert all(view.accession == "A1" for view in views if view.pins or view.completeness.seen)
    assert (views[-1].phase, views[-1].accession) == (Phase.READY, "B2")
    assert any(view.phase is Phase.ENDED for view in views) == (given != "during the wait")


def test_a_finding_first_seen_from_afar_is_pinned_where_it_was_longest_seen():
    from_afar = (lambda t: inside(t, "body", [POLYP]), 1)
    exam, _ = play([("oesophagus", 4), ("body", 4), from_afar, ("polyp", 5)], 10)
    assert {pin.region for pin in exam.view.pins} == {"antrum"}
