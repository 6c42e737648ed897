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
def test_what_is_missing_is_said_on_the_way_to_the_cardia_and_again_there(order, rate_hz):
    script = tour(order, without="fundus")
    last_s = 10 * (len(script) - 2)
    prompts = said(script, rate_hz)
    assert [(p.words, p.audible) for p in prompts] == [("Not yet seen: Fundus", True)] * 2
    assert [p.time_s for p in prompts] == pytest.approx([last_s - 8.8, last_s + 1.2], abs=0.1)


@pytest.mark.parametrize("order", [DUODENUM_FIRST, STOMACH_FIRST])
def test_a_full_and_unhurried_exam_is_never_interrupted(order):
    assert of(Prompted, play(tour(order, 50), 5)[1]) == []


@pytest.mark.parametrize(
    "script",
    [
        tour([*IN, "duodenum", "duodenum", "antrum", "body"]),
        tour([*IN, "incisura", "antrum", "duodenum", "antrum"]),
        [*tour([*IN, "incisura", "antrum"]), ("oesophagus", 2.5), ("duodenum", 9), ("body", 2.5)],
        tour(["oesophagus", "body", "oesophagus", "body"]),
    ],
    ids=["before retroflexion", "past the pylorus", "a bulb that is misread", "a look back"],
)
def test_nothing_is_said_of_what_is_still_to_come(script):
    assert of(Prompted, play(script, 10)[1]) == []


@pytest.mark.parametrize("way_out", [["body", "oesophagus"], ["blur", "oesophagus"]])
def test_with_no_retroflexion_at_all_it_is_said_at_the_cardia(way_out):
    (prompt,) = said(tour([*IN, *way_out]), 10)
    assert prompt.words == "Not yet seen: Fundus; Body, retroflexed and 1 more"
    assert 40 < prompt.time_s < 44


def test_going_back_clears_the_prompt():
    views, script = [], [*tour(DUODENUM_FIRST, without="fundus")[:-1], ("oesophagus", 2)]
    script += [("fundus", 4), ("body", 4), ("oesophagus", 4)]
    assert len(said(script, 10, ABILITIES, views.append)) == 2
    assert views[-125].prompt.words == "Not yet seen: Fundus"
    assert not any(view.prompt and view.prompt.kind == "missing" for view in views[-100:])


def test_a_missing_station_is_named():
    def at(name):
        return lambda t: inside(t, STATION_REGIONS[name], stations={name: 0.99})

    abilities = replace(ABILITIES, stations=dict.fromkeys(STATIONS, 0.7))
    script = tour([*(at(name) for name in STATIONS if name != "P4"), "body", "oesophagus"], 5)
    exam, events = play(script, 10, abilities, protocol=load_protocol("sss"))
    assert exam.view.completeness.summary == "21 of 22 assessable"
    assert of(Prompted, events)[0].words == "Not yet seen: Fundus, posterior"


def test_a_hurried_exam_is_told_once_after_what_is_missing_and_only_if_timed_from_insertion():
    script = tour(DUODENUM_FIRST, without="fundus")
    kinds = [(p.kind, p.audible) for p in of(Prompted, play(script, 10)[1])]
    assert kinds == [("missing", True), ("hurried", False), ("missing", True)]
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
    assert audible == [False, False, True, True]


@pytest.mark.parametrize(
    ("kind", "spell"),
    [
        ("poor_view", [("foam", 12), ("body", 12)]),
        ("fault", [("bars", 2), ("body", 2)]),
        ("missing", [("oesophagus", 6), ("body", 6)]),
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
    assert exam.view.prompt.words == "No picture"


def test_no_sound_has_the_pulses_of_a_clinical_alarm():
    sounds = [rule.sound for rule in PROMPTS.values() if rule.sound]
    assert len(set(sounds)) == len(sounds) == 3
    assert all(len(sound) % 2 and len(sound[::2]) not in (1, 3, 10) for sound in sounds)


def test_record_only_credits_sites_and_says_nothing():
    exam, events = play(tour(DUODENUM_FIRST, without="fundus"), 10, record_only=True)
    assert (of(Prompted, events), exam.view.completeness.seen) == ([], 5)


def test_the_pedal_confirms_the_site_on_offer_and_only_that():
    press, views = Press("confirm"), []
    script = [*tour(IN), ("duodenum", 5), press, ("duodenum", 0.3), press, ("antrum", 0.2)]
    exam, events = play(script, 10, watch=views.append)
    assert [(a.action, a.value) for a in of(Acted, events)] == [("confirm", "duodenum")]
    assert views[-6].site_to_confirm.name == "duodenum"
    sites = exam.view.completeness
    assert (sites.sites["duodenum"], sites.outputs["duodenum"]) == ("seen", "not_assessed")
    assert sites.summary == "4 of 7 assessable; 1 confirmed by the endoscopist"


def test_the_offer_is_the_likeliest_site_that_the_pack_would_not_credit():
    exam, _ = play([*tour(IN), (lambda t: inside(t, "incisura", chance=0.4), 3)], 10)
    assert exam.view.site_to_confirm.name == "incisura"
