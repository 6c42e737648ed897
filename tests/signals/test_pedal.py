import fcntl
import os
import struct
import time
from contextlib import closing

import pytest
import serial
from hypothesis import given
from hypothesis import strategies as st

from appliance.settings.reading import load_settings
from appliance.signals.gestures import HOLD_S, Gestures
from appliance.signals.pedal import start_pedal
from tests.fakes import PtyLight, until


def pedal_on(device, kind):
    return load_settings().pedal.model_copy(update={"device": str(device), "kind": kind})


def gestures_of(spells):
    """Each spell is whether the switch is down, and for how many hundredths of a second."""
    gestures, levels = Gestures(), [down for down, ticks in spells for _ in range(ticks)]
    made = (gestures.step(down, n / 100) for n, down in enumerate(levels))
    return list(filter(None, made))


@given(st.lists(st.tuples(st.sampled_from([8, 60, 120, 220, 400]), st.integers(0, 4)), max_size=8))
def test_however_it_bounces_a_press_is_one_tap_or_one_hold(presses):
    spells = [(False, 10)]
    for ticks, bounces in presses:
        bounce = [(True, 1), (False, 1)] * bounces
        spells += [*bounce, (True, ticks), *bounce, (False, 10)]
    ends = ["hold" if ticks > 200 else "tap" for ticks, _ in presses]  # a slow foot takes 1.2 s
    assert gestures_of(spells) == [gesture for end in ends for gesture in ("down", end)]


def test_a_switch_that_was_down_when_found_does_nothing():
    assert gestures_of([(True, 300), (False, 10), (True, 10), (False, 10)]) == ["down", "tap"]


def test_a_switch_between_rts_and_cts(monkeypatch):
    port = serial.serial_for_url("loop://")  # which joins the two; a pty has neither
    actions, announced = [], []
    port.rts = False
    monkeypatch.setattr(serial, "Serial", lambda *_, **__: port)
    with closing(start_pedal(pedal_on("", "serial"), actions.append, announced.append)):
        for count, length_s in enumerate((0.3, HOLD_S + 0.5), 1):
            time.sleep(0.3)
            port.rts = True
            time.sleep(length_s)
            port.rts = False
            until(lambda count=count: len(actions) == count)
    assert (actions, announced) == (["bookmark", "undo"], ["undo", "undo"])


def test_an_input_device_is_grabbed_and_read_again_after_replugging(tmp_path, monkeypatch):
    device, actions, grabs = tmp_path / "event3", [], []
    os.mkfifo(device)
    monkeypatch.setattr(fcntl, "ioctl", lambda _, *request: grabs.append(request))

    def tap(file, key):
        for value in (1, 2, 0):  # down, repeated, up; each with a scan code and a sync
            time.sleep(0.15)
            events = (4, 4, 0x70004), (1, key, value), (0, 0, 0)
            file.write(b"".join(struct.pack("llHHi", 0, 0, *event) for event in events))

    with closing(start_pedal(pedal_on(device, "evdev"), actions.append)) as pedal:
        for count, key in enumerate((48, 46), 1):
            assert "offline" in until(lambda: pedal.fault)
            with device.open("r+b", buffering=0) as file:
                until(lambda: not pedal.fault)
                tap(file, 99)
                tap(file, key)
                until(lambda count=count: len(actions) == count)
    assert (actions, grabs[0]) == (["confirm", "suspend"], (0x40044590, 1))


@pytest.mark.parametrize("kind", ["serial", "evdev"])
def test_a_device_of_the_wrong_kind_is_a_fault(tmp_path, kind):
    port = PtyLight(tmp_path / "pty")
    with closing(start_pedal(pedal_on(tmp_path / "pty", kind), print)) as pedal:
        assert "offline" in until(lambda: pedal.fault)
    port.unplug()
