from dataclasses import replace

import pytest

from appliance.clinical.anatomy import STATION_REGIONS, STATIONS
from appliance.clinical.protocol import load_protocol
from appliance.exam.events import Acted, Press, Prompted
from appliance.exam.prompts import PROMPTS
from tests.exam.scripts import POLYP, RATES_HZ, of, play
from tests.fakes import ABILITIES, inside

IN = ["oesophagus", "body", "antrum"]
RETROFLEXION = ["incisura", "body-retroflexed", "fundus"]
DUODENUM_FIRST = [*IN, "duodenum", "antrum", *RETROFLEXION, "body", "oesophagus"]
STOMACH_FIRST = [*IN, *RETROFLEXION, "body", "antrum", "duodenum", "antrum", "body", "oesophagus"]


def tour(places, each_s=10, without=None):
    return [("outside", 2), *((place, each_s) for place in places if place != without)]


def said(script, *arguments, kind="missing", **options):
    return [p for p in of(Prompted, play(script, *arguments, **options)[1]) if p.kind == kind]


@pytest.mark.parametrize("rate_hz", RATES_HZ)
@pytest.mark.parametrize("order", [DUODENUM_FIRST, STOMACH_FIRST])
def test_what_is_missing_sounds_once_on_the_way_out_in_the_stomach(order, rate_hz):
    prompts = said(tour(order, without="fundus"), rate_hz)
    (heard,) = [prompt for prompt in prompts if prompt.audible]
    assert (heard, heard.words) == (prompts[-1], "Retroflex before leaving: Fundus")
    assert heard.time_s == pytest.approx(71.2 if order is DUODENUM_FIRST else 83.0, abs=0.3)


def test_looks_back_at_the_junction_spend_no_prompt_of_the_way_out():
    looks = [("outside", 2), ("oesophagus", 5), ("body", 22), *[("oesophagus", 4), ("body", 4)] * 3]
    prompts = said([*looks, *tour(DUODENUM_FIRST[2:], without="fundus")[1:]], 10)
    assert [(p.words, p.audible) for p in prompts] == [
        ("Go back: 4 regions of the stomach", False),
        ("Retroflex before leaving: Fundus", True),
    ]


def test_a_list_is_not_repeated_until_the_scope_leaves_long_after():
    way_out = tour([*IN, "duodenum", "antrum", "body"])
    wandering = [("antrum", 5), ("body", 5)] * 5
    prompts = said([*way_out, *wandering, *[("oesophagus", 4), ("body", 4)] * 3], 10)
    assert [(p.words, p.audible) for p in prompts] == [
        ("Retroflex before leaving", True),
        ("Go back and retroflex", False),
    ]


def test_with_no_retroflexion_it_is_asked_for_while_still_in_the_body():
    views, script = [], [*tour([*IN, "duodenum", "antrum"]), ("body", 15), ("oesophagus", 9)]
    (prompt,) = said(script, 10, ABILITIES, views.append)
    assert (prompt.words, prompt.audible) == ("Retroflex before leaving", True)
    assert next(view for view in views if view.prompt).region == "body"


@pytest.mark.parametrize("name", ["sss", "wisense", "weo"])
def test_where_stations_cannot_be_judged_a_region_is_asked_for(name):
    (prompt,) = said(tour(DUODENUM_FIRST, without="fundus"), 10, protocol=load_protocol(name))
    assert prompt.words == "Retroflex before leaving: Fundus"


def test_the_next_step_follows_the_route_in_the_protocols_own_words():
    views = []
    play(tour(DUODENUM_FIRST), 10, watch=views.append, protocol=load_protocol("esge"))
    assert [views[100 * number + 115].next_step for number in range(len(DUODENUM_FIRST))] == [
        None,
        "Advance: Antrum",
        "Retroflex: Cardia and fundus; Body, retroflexed; Angulus",
        "Confirm: Duodenum",
        "Retroflex: Cardia and fundus; Body, retroflexed; Angulus",
        "Retroflex: Cardia and fundus and Body, retroflexed",
        "Retroflex: Cardia and fundus",
        None,
        None,
        None,
    ]
    assert (views[-1].stomach_s, views[-1].withdrawal_s) == pytest.approx((70, 9), abs=1)


@pytest.mark.parametrize(
    ("protocol", "pressed", "count"),
    [("regions", [], 1), ("regions", [Press("confirm", "duodenum")], 0), ("sss", [], 0)],
)
def test_a_duodenum_that_was_neither_entered_nor_confirmed_is_named_once(protocol, pressed, count):
    script = [*tour([*IN, *RETROFLEXION]), *pressed, *[("body", 9), ("oesophagus", 9)] * 3]
    prompts = said(script, 10, kind="duodenum", protocol=load_protocol(protocol))
    assert [prompt.words for prompt in prompts] == ["Not entered: Duodenum"] * count


@pytest.mark.parametrize(
    ("spoilt", "remedy"),
    [
        ({"obscured": True, "cue": "foam"}, "Bubbles: wash"),
        ({"clear": False, "cue": "featureless"}, "Too close: pull back"),
        ({"obscured": True, "cue": "blurred"}, "Blurred: hold still"),
        ({"obscured": True, "cue": "blurred", "steady": True}, "Too close: pull back"),
        ({"obscured": True, "cue": "dark"}, "Too dark: move closer"),
    ],
)
def test_a_poor_view_gives_its_cause_and_remedy(spoilt, remedy):
    views, script = [], [*tour(IN), (lambda t: inside(t, **spoilt), 9), ("body", 3)]
    (prompt,) = said(script, 10, ABILITIES, views.append, kind="poor_view")
    assert (prompt.words, views[335].remedy, views[-1].remedy) == (remedy, remedy, None)


def test_the_time_target_is_a_setting():
    script = tour(DUODENUM_FIRST)
    (prompt,) = said(script, 10, kind="hurried", target_s=600.0)
    assert prompt.words == "Quick exam: 01:21 of 10:00 so far"
    assert said(script, 10, kind="hurried", target_s=120.0) == []


@pytest.mark.parametrize("order", [DUODENUM_FIRST, STOMACH_FIRST])
def test_a_full_and_unhurried_exam_is_never_interrupted(order):
    assert of(Prompted, play(tour(order, 50), 5)[1]) == []


@pytest.mark.parametrize(
    "script",
    [
        tour([*IN, "duodenum", "duodenum", "antrum"]),
        tour([*IN, "incisura", "antrum", "duodenum", "antrum"]),
        [*tour([*IN, "incisura", "antrum"]), ("oesophagus", 2.5), ("duodenum", 9), ("body", 2.5)],
        tour(["oesophagus", "body", "oesophagus", "body"]),
    ],
    ids=["before retroflexion", "past the pylorus", "a bulb that is misread", "a look back"],
)
def test_nothing_is_said_of_what_is_still_to_come(script):
    assert of(Prompted, play(script, 10)[1]) == []


@pytest.mark.parametrize("way_out", [["body", "oesophagus"], ["blur", "oesophagus"]])
def test_with_neither_duodenum_nor_retroflexion_it_sounds_at_the_cardia(way_out):
    prompt = said(tour([*IN, *way_out]), 10)[-1]
    assert (prompt.words, prompt.audible) == ("Go back and retroflex", True)
    assert 40 < prompt.time_s < 44


def test_going_back_clears_the_prompt():
    views, script = (
        [],
        [*tour(DUODENUM_FIRST, without="fundus")[:-2], ("body", 3), ("oesophagus", 2)],
    )
    script += [("fundus", 4), ("body", 4), ("oesophagus", 4)]
    assert len(said(script, 10, ABILITIES, views.append, target_s=60.0)) == 1
    assert views[-125].prompt.words == "Go back and retroflex: Fundus"
    assert not any(view.prompt and view.prompt.kind == "missing" for view in views[-100:])


def test_a_missing_station_is_named():
    def at(name):
        return lambda t: inside(t, STATION_REGIONS[name], stations={name: 0.99})

    abilities = replace(ABILITIES, stations=dict.fromkeys(STATIONS, 0.7))
    script = tour([*(at(name) for name in STATIONS if name != "P4"), "body", "oesophagus"], 5)
    exam, events = play(script, 10, abilities, protocol=load_protocol("sss"))
    assert exam.view.completeness.summary == "21 of 22 assessable"
    assert of(Prompted, events)[0].words == "Retroflex: Fundus, posterior"


def test_a_hurried_exam_is_told_once_after_what_is_missing_and_only_if_timed_from_insertion():
    script = tour(DUODENUM_FIRST, without="fundus")
    kinds = [(p.kind, p.audible) for p in of(Prompted, play(script, 10)[1])]
    assert kinds == [("missing", True), ("hurried", False)]
    assert said(script[1:], 10, kind="hurried") == []


@pytest.mark.parametrize("exam_type", ["altered-anatomy", "therapeutic", "aborted"])
def test_other_types_of_exam_excuse_sites_and_silence_their_prompts(exam_type):
    exam, events = play(tour(DUODENUM_FIRST, without="fundus"), 10, type=exam_type)
    assert of(Prompted, events) == []
    assert exam.view.completeness.summary == "5 of 5 assessable; 2 not applicable"
    assert not exam.view.completeness.complete


def test_a_type_or_a_mute_holds_for_one_exam_and_is_logged():
    whole = [*tour(DUODENUM_FIRST, without="fundus"), ("outside", 31)]
    events = play([Press("mute"), *whole, *whole[:3], Press("type"), *whole[3:], *whole], 5)[1]
    assert [(a.action, a.value) for a in of(Acted, events)] == [
        ("mute", None),
        ("type", "altered-anatomy"),
    ]
    audible = [p.audible for p in of(Prompted, events) if p.kind == "missing"]
    assert audible == [False, True]


@pytest.mark.parametrize(
    ("kind", "spell"),
    [
        ("poor_view", [("foam", 12), ("body", 12)]),
        ("fault", [("bars", 2), ("body", 2)]),
    ],
)
def test_each_occasion_is_spoken_of_once_up_to_a_cap(kind, spell):
    counts = [len(said([*tour([*IN, "body"]), *spell * n], 10, kind=kind)) for n in (1, 2, 6)]
    assert counts == [1, 2, PROMPTS[kind].most]


def test_a_freeze_a_biopsy_and_unplugging_afterwards_prompt_nothing():
    script = [*tour(["body"]), ("frozen", 30), ("suspend", 0), ("blur", 30), ("outside", 2)]
    assert of(Prompted, play([*script, ("bars", 10)], 10)[1]) == []


def test_a_lesion_is_announced_once_and_sounds_only_if_validated():
    script = [("antrum", 3), ("polyp", 4), ("blur", 2), ("polyp", 4)]
    labels = frozenset({POLYP.label})
    packs = ABILITIES, replace(ABILITIES, experimental=labels), replace(ABILITIES, silent=labels)
    heard = [[p.audible for p in said(script, 10, pack, kind="lesion")] for pack in packs]
    assert heard == [[True], [False], []]


def test_a_fault_cuts_in_on_another_prompt():
    exam, _ = play([*tour([*IN, "body"]), ("oesophagus", 2), ("bars", 0.5)], 10)
    assert exam.view.prompt.words == "Colour bars"


def test_no_sound_has_the_pulses_of_a_clinical_alarm():
    sounds = [rule.sound for rule in PROMPTS.values() if rule.sound]
    assert len(set(sounds)) == len(sounds) == 6
    assert all(len(sound) % 2 and len(sound[::2]) not in (1, 3, 10) for sound in sounds)


def test_record_only_credits_sites_and_says_nothing():
    exam, events = play(tour(DUODENUM_FIRST, without="fundus"), 10, record_only=True)
    assert (of(Prompted, events), exam.view.completeness.seen) == ([], 5)
