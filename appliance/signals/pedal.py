"""A foot pedal, on a serial port's modem lines or as an input device."""

import fcntl
import os
import struct
import time
from collections.abc import Callable
from contextlib import closing, suppress

import serial

from appliance.settings import Action, PedalSettings
from appliance.signals.device import DeviceThread
from appliance.signals.gestures import Gestures

POLL_S = 0.01
_INPUT_EVENT = struct.Struct("llHHi")  # seconds, microseconds, type, code, value
_EV_KEY = 1
_EVIOCGRAB = 0x40044590


class ModemLines:
    """A switch joins RTS or DTR, which opening the port raises, to one of its inputs."""

    def __init__(self, device: str) -> None:
        self._port = serial.Serial(device, exclusive=True)

    def down(self) -> set[str | int]:
        return {line for line in ("cts", "dsr", "cd", "ri") if getattr(self._port, line)}

    def close(self) -> None:
        self._port.close()


class InputKeys:
    def __init__(self, device: str) -> None:
        self._descriptor = os.open(device, os.O_RDONLY | os.O_NONBLOCK)
        self._down: set[str | int] = set()
        try:
            fcntl.ioctl(self._descriptor, _EVIOCGRAB, 1)  # or the monitor would get its keys too
        except OSError:
            self.close()
            raise

    def down(self) -> set[str | int]:
        with suppress(BlockingIOError):
            if not (events := os.read(self._descriptor, 64 * _INPUT_EVENT.size)):
                raise OSError("the device has gone")
            for _, _, kind, code, value in _INPUT_EVENT.iter_unpack(events):
                if kind == _EV_KEY:
                    (self._down.add if value else self._down.discard)(code)
        return set(self._down)

    def close(self) -> None:
        os.close(self._descriptor)


def open_switches(settings: PedalSettings) -> ModemLines | InputKeys:
    return (ModemLines if settings.kind == "serial" else InputKeys)(settings.device)


def start_pedal(settings: PedalSettings, act: Callable[[Action], None]) -> DeviceThread:
    def serve(device: DeviceThread) -> None:
        gestures = {name: Gestures() for name in settings.inputs}
        with closing(open_switches(settings)) as switches:
            while not device.stopping.wait(POLL_S):
                down, now_s, device.fault = switches.down(), time.monotonic(), None
                for name, switch in zip(settings.inputs, settings.switches, strict=True):
                    gesture = gestures[name].step(name in down, now_s)
                    # On a switch with one action, a slow foot means the same as a quick one.
                    action = switch.hold if gesture == "hold" and switch.hold else switch.tap
                    if gesture and action:
                        act(action)

    return DeviceThread("pedal", settings.device, serve)
