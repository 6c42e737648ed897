import time
from contextlib import closing
from dataclasses import replace
from itertools import groupby

import pytest

from appliance.exam.events import FindingConfirmed
from appliance.exam.exam import Phase, View
from appliance.exam.findings import Mark
from appliance.exam.observation import Lesion
from appliance.signals.alerts import deserves_beep, lamps_for
from appliance.signals.tower_light import Lamp, TowerLight
from tests.fakes import ABILITIES, PtyLight, until


@pytest.fixture
def link(tmp_path):
    return tmp_path / "lamp"


def shows(light, port, lamps):
    until(lambda: light.show(lamps) or port.states()[-1] == lamps)


def test_the_bytes_are_adafruits_and_closing_clears_the_light(link):
    port = PtyLight(link)
    with closing(TowerLight(str(link))) as light:
        shows(light, port, Lamp.GREEN)
        shows(light, port, Lamp.RED)
    until(lambda: port.states()[-1] == 0)
    assert {0x14, 0x11} <= set(port.received) <= {0x11, 0x14, 0x21, 0x22, 0x24, 0x28}
    assert port.received.endswith(bytes([0x21, 0x22, 0x24, 0x28]))


def test_a_beep_is_two_pulses(link):
    port = PtyLight(link)
    with closing(TowerLight(str(link))) as light:
        shows(light, port, Lamp.GREEN)
        light.beep()
        time.sleep(0.6)
        buzzing = [on for on, _ in groupby(bool(state & Lamp.BUZZER) for state in port.states())]
    assert buzzing == [False, True, False, True, False]


def test_green_does_not_outlive_the_loop_that_asked_for_it(link):
    port = PtyLight(link)
    with closing(TowerLight(str(link))) as light:
        shows(light, port, Lamp.GREEN)
        assert until(lambda: port.states()[-1] == Lamp.RED)


def test_after_replugging_the_state_is_sent_again_but_no_old_beep(link):
    port = PtyLight(link)
    with closing(TowerLight(str(link))) as light:
        shows(light, port, Lamp.GREEN)
        port.unplug()
        assert "offline" in until(lambda: light.fault)
        light.beep()
        time.sleep(0.3)
        port = PtyLight(link)
        shows(light, port, Lamp.GREEN | Lamp.YELLOW)
        until(lambda: not light.fault)
    assert 0x18 not in port.received


def test_a_second_program_cannot_share_the_port(link):
    port = PtyLight(link)
    with closing(TowerLight(str(link))) as first:
        shows(first, port, Lamp.GREEN)
        with closing(TowerLight(str(link))) as second:
            assert until(lambda: second.fault)


def test_only_a_validated_lesion_sounds_and_a_silent_one_lights_nothing():
    polyp = Lesion("polyp", 0.9, (0, 0, 1, 1))
    view = View(Phase.RUNNING, 0, {}, None, (Mark(1, polyp, True, polyp.box),), 1)
    found = [FindingConfirmed(0, 1, "polyp", 0.9, polyp.box, None)]
    experimental = replace(ABILITIES, experimental=frozenset({"polyp"}))
    silent = replace(ABILITIES, silent=frozenset({"polyp"}))
    assert [deserves_beep(found, a) for a in (ABILITIES, experimental, silent)] == [
        True,
        False,
        False,
    ]
    assert lamps_for(view, experimental, faulty=False) == Lamp.GREEN | Lamp.YELLOW
    assert lamps_for(view, silent, faulty=False) == Lamp.GREEN
    assert lamps_for(view, ABILITIES, faulty=True) == Lamp.RED
