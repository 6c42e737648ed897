import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import groupby

import pytest

from appliance.exam.findings import Mark
from appliance.exam.health import BARS, NO_SIGNAL, STALLED, UNCHANGED, Health
from appliance.exam.observation import Lesion
from appliance.exam.prompts import PROMPTS, Prompt
from appliance.exam.view import Phase, View
from appliance.signals.alerts import lamps_for
from appliance.signals.boards import EVERYTHING, PARTS, Board, Lamp
from appliance.signals.lamp_driver import LampDriver
from tests.exam.scripts import play
from tests.fakes import ABILITIES, PtyLight, completeness, gastrowatch, lamp_on, until

BEEP = PROMPTS["lesion"].sound
ADVICE = Lamp.GREEN | Lamp.YELLOW
IN_THE_BODY = [("outside", 1), ("oesophagus", 4), ("body", 4)]
PROMPTED = [*IN_THE_BODY, ("antrum", 4), ("duodenum", 9), ("antrum", 4), ("body", 5)]
BETWEEN_CASES = [*IN_THE_BODY, ("outside", 35)]


@pytest.fixture
def link(tmp_path):
    return tmp_path / "lamp"


def shows(light, port, lamps):
    until(lambda: light.show(lamps) or port.states()[-1] == lamps)


def test_the_bytes_are_adafruits_and_closing_clears_the_light(link):
    port = PtyLight(link)
    with closing(LampDriver(lamp_on(link))) as light:
        shows(light, port, Lamp.GREEN)
        shows(light, port, Lamp.RED)
    until(lambda: port.states()[-1] == 0)
    assert {0x14, 0x11} <= set(port.received) <= {0x11, 0x14, 0x21, 0x22, 0x24, 0x28}
    assert port.received.endswith(bytes([0x22, 0x21, 0x24, 0x28]))


def test_a_beep_is_two_pulses(link):
    port = PtyLight(link)
    with closing(LampDriver(lamp_on(link))) as light:
        shows(light, port, Lamp.GREEN)
        light.play(BEEP)
        time.sleep(0.6)
        buzzing = [on for on, _ in groupby(bool(state & Lamp.BUZZER) for state in port.states())]
    assert buzzing == [False, True, False, True, False]


def test_green_does_not_outlive_the_loop_that_asked_for_it(link):
    port = PtyLight(link)
    with closing(LampDriver(lamp_on(link))) as light:
        shows(light, port, Lamp.GREEN)
        assert until(lambda: port.states()[-1] == Lamp.RED)


def test_after_replugging_the_state_is_sent_again_but_no_old_beep(link):
    port = PtyLight(link)
    with closing(LampDriver(lamp_on(link))) as light:
        shows(light, port, Lamp.GREEN)
        port.unplug()
        assert "offline" in until(lambda: light.device.fault)
        light.play(BEEP)
        time.sleep(0.3)
        port = PtyLight(link)
        shows(light, port, Lamp.GREEN | Lamp.YELLOW)
        until(lambda: not light.device.fault)
    assert 0x18 not in port.received


def test_a_second_program_cannot_share_the_port(link):
    port = PtyLight(link)
    with closing(LampDriver(lamp_on(link))) as first:
        shows(first, port, Lamp.GREEN)
        with closing(LampDriver(lamp_on(link))) as second:
            assert until(lambda: second.device.fault)


def test_a_killed_process_leaves_no_lamp_on(link):
    port = PtyLight(link)
    code = (
        "import sys; from appliance.signals.lamp_driver import *\n"
        "from appliance.settings.model import *\n"
        "beacon = LampDriver(LampSettings.model_validate_json(sys.argv[1]))\n"
        "while True: beacon.show(Lamp.GREEN | Lamp.BUZZER); time.sleep(0.05)"
    )
    command = [sys.executable, "-c", code, lamp_on(link).model_dump_json()]
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            until(lambda: port.states()[-1] == Lamp.GREEN | Lamp.BUZZER)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    until(lambda: port.states()[-1] == Lamp.DARK)


def test_the_bytes_are_those_of_an_lcus_board(link):
    port = PtyLight(link)
    with closing(Board(lamp_on(link, kind="lcus", yellow=0))) as board:
        board.show(Lamp.RED, Lamp.RED)
        board.clear()
    assert port.read().hex(" ", 4) == "a00101a2 a00100a1 a00300a3 a00400a4"


@contextmanager
def modbus_board(link, reply=lambda request: request):
    port, stop = PtyLight(link), threading.Event()

    def answer():
        done = 0
        while not stop.wait(0.002):
            if len(request := port.read()[done : done + 8]) == 8:
                port.answer(reply(request))
                done += 8

    with ThreadPoolExecutor() as pool:
        pool.submit(answer)
        try:
            yield port
        finally:
            stop.set()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "01050000ff008c3a 010500000000cdca"),
        ({"modbus_unit": 255}, "ff050000ff0099e4 ff0500000000d814"),
        ({"red": 2, "yellow": 1, "modbus_on": 0x0100}, "0105000101009d9a 0105000100009c0a"),
    ],
)
def test_the_bytes_are_modbus_and_noise_before_the_echo_is_passed_over(link, options, expected):
    with (
        modbus_board(link, lambda request: b"\0\xff" + request) as port,
        closing(Board(lamp_on(link, kind="modbus", **options))) as board,
    ):
        board.show(Lamp.RED, Lamp.RED)
        board.show(Lamp.DARK, Lamp.RED)
    assert port.read().hex(" ", 8) == expected


def test_a_modbus_board_that_stops_answering_is_offline_until_it_answers(link):
    length = [8]
    with (
        modbus_board(link, lambda request: request[: length[0]]) as port,
        closing(LampDriver(lamp_on(link, kind="modbus"))) as light,
    ):
        until(lambda: light.show(Lamp.RED) or bytes.fromhex("01050000ff008c3a") in port.received)
        length[0] = 5
        assert "offline" in until(lambda: light.device.fault)
        length[0] = 8
        until(lambda: not light.device.fault)
    assert [port.received[-32:][start + 4] for start in range(0, 32, 8)] == [0] * 4


def test_yellow_is_never_alone(link):
    port = PtyLight(link)
    with closing(Board(lamp_on(link))) as board:
        for lamps in (Lamp.GREEN | Lamp.YELLOW, Lamp.DARK, Lamp.GREEN | Lamp.YELLOW, Lamp.RED):
            board.show(lamps, EVERYTHING)
    assert Lamp.YELLOW not in port.states()
    assert port.states()[-1] == Lamp.RED


def test_what_each_state_of_an_exam_lights():
    polyp = Lesion("polyp", 0.9, (0, 0, 1, 1))
    plain = View(Phase.RUNNING, 0, completeness())
    marked = replace(plain, marks=(Mark(1, polyp, True, polyp.box),))
    silent = replace(ABILITIES, silent=frozenset({"polyp"}))
    for view, abilities, record_only, lamps in [
        (marked, ABILITIES, False, ADVICE),
        (replace(plain, prompt=Prompt("missing", "")), ABILITIES, False, ADVICE),
        (marked, silent, False, Lamp.GREEN),
        (marked, ABILITIES, True, Lamp.DARK),
        (replace(plain, phase=Phase.STANDING_BY), ABILITIES, False, Lamp.DARK),
    ]:
        assert lamps_for(view, abilities, Health(), record_only) == lamps


@pytest.mark.parametrize(
    ("script", "health", "lamps"),
    [
        (BETWEEN_CASES, Health(video=BARS), Lamp.DARK),
        (BETWEEN_CASES, Health(video=NO_SIGNAL), Lamp.DARK),
        (BETWEEN_CASES, Health(analysis=STALLED), Lamp.RED),
        (IN_THE_BODY, Health(video=UNCHANGED), ADVICE),
        (IN_THE_BODY, Health(pedal="offline", barcode="offline"), Lamp.GREEN),
        (PROMPTED, Health(pedal="offline"), ADVICE),
        (PROMPTED, Health(record="The disk is full"), ADVICE),
        (IN_THE_BODY, Health(record="The disk is full"), Lamp.RED),
        (IN_THE_BODY, Health(video=BARS), Lamp.RED),
        (PROMPTED, Health(analysis=STALLED), Lamp.RED),
    ],
)
def test_red_means_that_guidance_or_the_record_is_lost(script, health, lamps):
    assert lamps_for(play(script, 5)[0].view, ABILITIES, health, False) == lamps


def test_the_wiring_check_walks_the_lamp_and_names_a_missing_pedal(link, tmp_path):
    port = PtyLight(link)
    (tmp_path / "box.toml").write_text(f"[lamp]\nport = '{link}'\n[pedal]\ndevice = '{link}-no'")
    result = gastrowatch("signals", "--config", tmp_path / "box.toml")
    assert {*PARTS} <= set(port.states())
    assert (port.states()[-1], result.returncode) == (Lamp.DARK, 1)
    assert f"cannot use {link}-no" in result.stderr
