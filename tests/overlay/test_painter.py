from contextlib import closing
from dataclasses import replace
from itertools import combinations

import numpy as np
import pygame
import pytest

from appliance.capture.frame import Frame
from appliance.capture.screen import Screen
from appliance.clinical.anatomy import REGIONS, STATIONS
from appliance.clinical.protocol import load_protocol
from appliance.errors import UserError
from appliance.exam.events import Characterised
from appliance.exam.findings import Mark, Pin
from appliance.exam.health import Health
from appliance.exam.observation import Lesion, Observation, Signal
from appliance.exam.prompts import Prompt
from appliance.exam.view import Phase, View
from appliance.inference.characterisation import ShownAnswer
from appliance.overlay import canvas as ink
from appliance.overlay.checklist import draw_checklist
from appliance.overlay.monitor import Monitor
from appliance.overlay.painter import Painter
from appliance.overlay.picture_area import AREA
from appliance.overlay.scene import Scene
from appliance.overlay.setup import Setup
from tests.fakes import (
    ABILITIES,
    ASSESSABLE,
    GRADES,
    PROTOCOL,
    completeness,
    inside,
    phantom,
    share_of,
    until,
    x_screen,
)
from tests.overlay.screens import picture, scenes

SETUP = Setup(
    "simulated", GRADES, replace(ABILITIES, experimental=frozenset({"polyp"})), True, True
)
RED = (200, 90, 80)
PICTURE = np.full((AREA.height, 1000, 3), RED[::-1], np.uint8)
SCENE = Scene(View(Phase.RUNNING, 65, completeness()), inside(0), None, None, Health(), 0)
STAGE = np.s_[AREA.top : AREA.bottom, AREA.left : AREA.right]


def with_view(**changes):
    return replace(SCENE, view=replace(SCENE.view, **changes))


def pins(count):
    return tuple(Pin(number, "polyp", "body") for number in range(1, count + 1))


def marked(*boxes):
    marks = tuple(Mark(n, Lesion("polyp", 0.9, box), True, box) for n, box in enumerate(boxes, 1))
    return with_view(marks=marks, pins=pins(len(marks)))


def verdict(answer, heat_map=None):
    said = Characterised(0, "a long task " * 5, "experimental", "", 1, None, answer, "B1", 0.6, 3)
    return ShownAnswer(said, heat_map)


BUSY = with_view(
    prompt=Prompt("missing", "Retroflex: Fundus"),
    muted=True,
    exam_type="therapeutic",
    site_to_confirm=PROTOCOL.sites[-1],
)
SCENES = [
    (SCENE, PICTURE),
    (marked((0, 0, 0.1, 0.1)), PICTURE),
    (marked((0.9, 0, 1, 1)), PICTURE[:500, :800]),
    (replace(SCENE, seen=Observation(0, Signal.BARS), health=Health(video="Colour bars")), None),
    (replace(SCENE, health=Health(*["A very long fault. " * 7] * 4)), None),
    (
        with_view(
            completeness=completeness([], load_protocol("weo"), STATIONS),
            inside_s=7000,
            pins=pins(120),
        ),
        PICTURE,
    ),
    (
        with_view(completeness=completeness(ASSESSABLE, confirmed=["duodenum"]), region="body"),
        PICTURE,
    ),
    (with_view(completeness=completeness(assessable=()), phase=Phase.ENDED), PICTURE),
    (with_view(phase=Phase.STANDING_BY), PICTURE),
    (with_view(phase=Phase.WITHDRAWN, ends_in_s=20), PICTURE),
    (with_view(phase=Phase.WAITING), PICTURE),
    (BUSY, PICTURE),
    (with_view(pause="suspended"), PICTURE),
    (replace(SCENE, answers_shown=(verdict("B1", PICTURE[:340, :340]),), magnified=True), PICTURE),
    (replace(SCENE, answers_shown=(verdict("uncertain"),) * 6), PICTURE),
    (SCENE.stalled(), None),
    (SCENE.stalled(), PICTURE),
    (replace(with_view(phase=Phase.READY), console="https://10.0.0.5:8470"), PICTURE),
    (replace(with_view(phase=Phase.READY), console="https://10.0.0.5:8470"), None),
    (with_view(phase=Phase.READY), None),
    (SCENE, PICTURE),
]


def test_a_picture_scaled_ahead_of_its_scene_is_drawn_the_same():
    first, second = (Screen(None, 256).read(Frame(0, 0, s, 0)) for s in phantom(11, 12)[::29])
    painter, scene = Painter(SETUP), marked((0.2, 0.2, 0.4, 0.4))
    for prepared, shown in ((first, first), (second, second), (second, first), (first, None)):
        painter.picture_area.prepare(prepared)
        expected = Painter(SETUP).draw(scene, shown).pixels
        assert np.array_equal(painter.draw(scene, shown).pixels, expected)
    assert np.array_equal(
        painter.draw(SCENE, first).pixels, Painter(SETUP).draw(SCENE, first).pixels
    )


def test_nothing_is_left_over_from_an_earlier_scene():
    painter = Painter(SETUP)
    played = [(scene, picture() if shown else None) for scene, shown in scenes("bsg").values()]
    for scene, pixels in [*SCENES, *played]:
        fresh = Painter(SETUP).draw(scene, pixels).pixels
        assert np.array_equal(painter.draw(scene, pixels).pixels, fresh)


@pytest.mark.parametrize(
    ("name", "outputs", "least"), [("regions", ASSESSABLE, 1500), ("sss", STATIONS, 200)]
)
def test_each_site_lights_its_own_part_of_the_map(name, outputs, least):
    def lit(*seen):
        scene = with_view(completeness=completeness(seen, load_protocol(name), outputs))
        return (painter.draw(scene, PICTURE).pixels[254:794, 1256:] == ink.SEEN[::-1]).all(axis=2)

    painter = Painter(SETUP)
    parts = [lit(output) & ~lit() for output in outputs]
    assert min(part.sum() for part in parts) > least
    assert np.sum(parts, axis=0).max() == 1


def test_no_two_missing_regions_are_written_over_each_other(monkeypatch):
    canvas, write, areas = ink.Canvas(), ink.Canvas.text, []
    monkeypatch.setattr(
        ink.Canvas, "text", lambda *a, **k: areas.append(write(*a, **k)) or areas[-1]
    )
    for count in range(1, len(REGIONS)):
        for missing in combinations(REGIONS[1:], count):
            areas.clear()
            draw_checklist(
                canvas, ink.Rect(0, 0, 640, 178), completeness(assessable=missing), False
            )
            names = [area.inflate(0, -8) for area in areas[1:]]  # less the space between lines
            assert len(names) == count
            assert not any(a.colliderect(b) for a, b in combinations(names, 2))


def words_on(scene, monkeypatch, setup=SETUP):
    write, words = ink.Canvas.text, []
    monkeypatch.setattr(ink.Canvas, "text", lambda *a, **k: words.append(a[1]) or write(*a, **k))
    return words, Painter(setup).draw(scene, PICTURE).pixels


def test_a_held_case_and_a_notice_show_between_exams(monkeypatch):
    scene = replace(with_view(phase=Phase.READY, accession="A-17"), notice="The disk is filling")
    assert {"NEXT A-17", "The disk is filling"} <= set(words_on(scene, monkeypatch)[0])


def test_a_prompt_a_mute_a_type_and_the_offer_are_put_in_words(monkeypatch):
    words, _ = words_on(BUSY, monkeypatch)
    assert {"Retroflex: Fundus", "MUTED", "Therapeutic", "PEDAL CONFIRMS"} <= set(words)
    words, _ = words_on(replace(BUSY, health=Health(pedal="It is offline")), monkeypatch)
    assert {"! Pedal", "Retroflex: Fundus"} <= set(words)


@pytest.mark.parametrize(
    ("phase", "record_only", "said"),
    [(Phase.STANDING_BY, False, "Standing by"), (Phase.RUNNING, True, "Record only")],
)
def test_at_rest_there_is_no_picture_mark_or_map(monkeypatch, phase, record_only, said):
    scene = marked((0.4, 0.4, 0.6, 0.6))
    scene = replace(scene, view=replace(scene.view, phase=phase))
    words, pixels = words_on(scene, monkeypatch, replace(SETUP, record_only=record_only))
    assert said in words
    assert share_of(pixels, RED) == share_of(pixels, ink.LESION) == 0
    assert share_of(pixels[92:984, 1256:], ink.BACKGROUND, 0) == 1


def test_a_mark_surrounds_its_lesion_without_covering_it():
    pixels = Painter(SETUP).draw(marked((0.4, 0.4, 0.6, 0.6)), PICTURE).pixels
    left, top = AREA.centerx - 100, AREA.centery - 89
    assert share_of(pixels[top : top + 178, left : left + 200], RED, 0) == 1
    assert share_of(pixels[top - 20 : top + 198, left - 20 : left + 220], ink.LESION) > 0.03


@pytest.mark.parametrize(
    "boxes",
    [
        [(0.1, 0, 0.6, 1)],
        [(0, 0, 1, 1)],
        [(0.3, 0.02, 0.7, 0.3)],
        [(0.4, 0.5, 0.6, 0.7), (0.4, 0.25, 0.6, 0.45)],
    ],
)
def test_no_label_covers_a_lesion(boxes):
    pixels = Painter(SETUP).draw(marked(*boxes), PICTURE).pixels[STAGE][:, 34:1034]
    for box in boxes:
        left, top, right, bottom = map(round, np.multiply(box, (1000, 892) * 2))
        # A mark at the picture's edge has nowhere to stand but just inside it.
        lesion = pixels[max(top, 12) : min(bottom, 880), max(left, 12) : min(right, 988)]
        assert share_of(lesion, RED, 0) == 1


@pytest.mark.parametrize("pause", ["suspended", "light"])
def test_a_pause_shows_on_the_picture(pause):
    pixels = Painter(SETUP).draw(with_view(pause=pause), PICTURE).pixels
    assert share_of(pixels[STAGE], ink.MISSING) > 0.01


def test_the_monitor_shows_the_canvas(xvfb):
    canvas = Painter(SETUP).draw(*SCENES[1])
    with closing(Monitor(fullscreen=True)) as monitor:
        assert until(
            lambda: not monitor.show(canvas) and np.array_equal(x_screen(xvfb), canvas.pixels)
        )
        pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_SPACE))
        assert monitor.show(canvas) == ["space"]


def test_drawing_to_nowhere_is_not_a_monitor():
    with pytest.raises(UserError, match="cannot open a monitor"):
        Monitor(fullscreen=True)
