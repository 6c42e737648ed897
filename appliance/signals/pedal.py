"""A foot pedal, on a serial port's modem lines or as an input device."""

import time
from collections.abc import Callable
from contextlib import closing

import serial

from appliance.language.phrase import Phrase
from appliance.settings.model import Action, PedalSettings, Switch
from appliance.signals.gestures import Gestures
from appliance.signals.keyboard import KEYS_LOST, Keyboard
from appliance.system.device_thread import DeviceThread

POLL_S = 0.01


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
        self._keyboard, self._down = Keyboard(device), set[str | int]()
        self.close = self._keyboard.close

    def down(self) -> set[str | int]:
        for code, value in self._keyboard.events():
            if code == KEYS_LOST:  # a lost release would pass for a hold, so it is opened afresh
                raise OSError("keys were lost")
            (self._down.add if value else self._down.discard)(code)
        return set(self._down)


def open_switches(settings: PedalSettings) -> ModemLines | InputKeys:
    return (ModemLines if settings.kind == "serial" else InputKeys)(settings.device)


def _action_for(gesture: str, switch: Switch) -> Action | None:
    """A switch with one action does it at once, however long the foot stays."""
    if not switch.hold:
        return switch.tap if gesture == "down" else None
    return switch.hold if gesture == "hold" else switch.tap


def start_pedal(
    settings: PedalSettings,
    act: Callable[[Action], None],
    holding: Callable[[Action], None] = lambda action: None,
) -> DeviceThread:
    def serve(device: DeviceThread) -> None:
        gestures = {name: Gestures() for name in settings.inputs}
        with closing(open_switches(settings)) as switches:
            while device.rest(POLL_S):
                down, now_s = switches.down(), time.monotonic()
                for name, switch in zip(settings.inputs, settings.switches, strict=True):
                    gesture = gestures[name].step(name in down, now_s)
                    if gesture == "down" and switch.hold:
                        holding(switch.hold)
                    elif gesture and (action := _action_for(gesture, switch)):
                        act(action)
                device.note_working()

    return DeviceThread(Phrase("pedal"), settings.device, serve)
