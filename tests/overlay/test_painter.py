from contextlib import closing
from dataclasses import replace
from itertools import combinations

import numpy as np
import pygame
import pytest

from appliance.anatomy import REGIONS
from appliance.capture.stillness import Watch
from appliance.errors import UserError
from appliance.exam.events import Characterised
from appliance.exam.exam import Phase, View
from appliance.exam.findings import Mark
from appliance.exam.observation import Lesion, Observation, Signal
from appliance.overlay import canvas as ink
from appliance.overlay.monitor import Monitor
from appliance.overlay.painter import Painter, Setup
from appliance.overlay.scene import Health, Scene, Verdict
from appliance.overlay.stage import AREA
from tests.fakes import ABILITIES, ASSESSABLE, GRADES, inside, share_of, until, x_screen

SETUP = Setup("simulated", GRADES, replace(ABILITIES, experimental=frozenset({"polyp"})), True)
UNSEEN = {region: "not_seen" if region in ASSESSABLE else "not_assessed" for region in REGIONS}
RED = (200, 90, 80)
PICTURE = np.full((892, 1000, 3), RED[::-1], np.uint8)
SCENE = Scene(View(Phase.RUNNING, 65, UNSEEN, None, (), 0), inside(0), None, Watch(), Health(), 0)
STAGE = np.s_[AREA.top : AREA.bottom, AREA.left : AREA.right]


def with_view(**changes):
    return replace(SCENE, view=replace(SCENE.view, **changes))


def marked(*boxes):
    marks = tuple(Mark(n, Lesion("polyp", 0.9, box), True, box) for n, box in enumerate(boxes, 1))
    return with_view(marks=marks, finding_count=len(marks))


def verdict(answer, heat_map=None):
    said = Characterised(0, "a long task " * 5, "experimental", "", 1, None, answer, "B1", 0.6, 3)
    return Verdict(said, heat_map)


SCENES = [
    (SCENE, PICTURE),
    (marked((0, 0, 0.1, 0.1)), PICTURE),
    (marked((0.9, 0, 1, 1)), PICTURE[:500, :800]),
    (replace(SCENE, seen=Observation(0, Signal.BARS), health=Health(video="Colour bars")), None),
    (replace(SCENE, health=Health(*["A very long fault. " * 7] * 4)), None),
    (
        with_view(regions=dict.fromkeys(REGIONS, "not_seen"), elapsed_s=7000, finding_count=120),
        PICTURE,
    ),
    (with_view(regions=UNSEEN | dict.fromkeys(ASSESSABLE, "seen"), region="body"), PICTURE),
    (with_view(regions=dict.fromkeys(REGIONS, "not_assessed"), phase=Phase.ENDED), PICTURE),
    (with_view(pause="suspended"), PICTURE),
    (replace(SCENE, verdicts=(verdict("B1", PICTURE[:340, :340]),), magnified=True), PICTURE),
    (replace(SCENE, verdicts=(verdict("uncertain"),) * 6), PICTURE),
    (SCENE.stalled(), None),
    (SCENE, PICTURE),
]


def test_nothing_is_left_over_from_an_earlier_scene():
    painter = Painter(SETUP)
    for scene, picture in SCENES:
        fresh = Painter(SETUP).draw(scene, picture).pixels
        assert np.array_equal(painter.draw(scene, picture).pixels, fresh)


def test_each_region_lights_its_own_part_of_the_map():
    def lit(regions):
        pixels = Painter(SETUP).draw(with_view(regions=regions), PICTURE).pixels[254:794, 1256:]
        return (pixels == ink.SEEN[::-1]).all(axis=2)

    parts = [lit(UNSEEN | {region: "seen"}) & ~lit(UNSEEN) for region in ASSESSABLE]
    assert min(part.sum() for part in parts) > 5000
    assert np.sum(parts, axis=0).max() == 1


def test_no_two_missing_regions_are_written_over_each_other(monkeypatch):
    painter, write, areas = Painter(SETUP), ink.Canvas.text, []
    monkeypatch.setattr(
        ink.Canvas, "text", lambda *a, **k: areas.append(write(*a, **k)) or areas[-1]
    )
    for count in range(1, len(REGIONS) + 1):
        for missing in combinations(REGIONS, count):
            areas.clear()
            painter._missing(dict.fromkeys(missing, "not_seen"), ended=False)
            names = [area.inflate(0, -8) for area in areas[1:]]  # less the space between lines
            assert len(names) == count
            assert not any(a.colliderect(b) for a, b in combinations(names, 2))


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
    pixels = Painter(SETUP).draw(marked(*boxes), PICTURE).pixels[STAGE][:, 104:1104]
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
