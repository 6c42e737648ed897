"""The bytes that switch one part on each kind of lamp."""

import struct
import time
from collections.abc import Callable
from enum import IntFlag
from pathlib import Path
from typing import TYPE_CHECKING

import serial

from appliance.settings.model import LampSettings

if TYPE_CHECKING:
    from appliance.signals.ch340 import Ch340

USB_NODES = "/dev/bus/usb"
_LCUS_REST_S = 0.02  # it may drop a command that follows hard on another
_MODBUS_REST_S = 0.005  # a frame ends with 3.5 characters of silence
_WRITE_COIL = 5


class Lamp(IntFlag):
    DARK = 0
    RED = 1
    YELLOW = 2
    GREEN = 4
    BUZZER = 8


PARTS = (Lamp.RED, Lamp.YELLOW, Lamp.GREEN, Lamp.BUZZER)
EVERYTHING = Lamp(sum(PARTS))


class Board:
    """An open port. Any failure is an OSError."""

    def __init__(self, settings: LampSettings) -> None:
        self._settings = settings
        wiring = settings.red, settings.yellow, settings.green, settings.buzzer
        self._relays = dict(zip(PARTS, wiring, strict=True))
        drivers = {"adafruit": self._adafruit, "lcus": self._lcus, "modbus": self._modbus}
        self._switch: Callable[[Lamp, bool], None] = drivers[settings.kind]
        self._port = _open_port(settings.port)

    def show(self, lamps: Lamp, parts: Lamp) -> None:
        """Send the state of these parts. Yellow is last on and first off, so it is never alone."""
        others = [part for part in PARTS if part is not Lamp.YELLOW]
        for part in [*others, Lamp.YELLOW] if Lamp.YELLOW in lamps else [Lamp.YELLOW, *others]:
            if part in parts:
                self._switch(part, part in lamps)

    def clear(self) -> None:
        self.show(Lamp.DARK, EVERYTHING)

    def close(self) -> None:
        self._port.close()

    def _adafruit(self, part: Lamp, on: bool) -> None:
        self._port.write(bytes([(0x10 if on else 0x20) | part.value]))

    def _lcus(self, part: Lamp, on: bool) -> None:
        if relay := self._relays[part]:
            self._port.write(bytes([0xA0, relay, on, (0xA0 + relay + on) & 0xFF]))
            time.sleep(_LCUS_REST_S)

    def _modbus(self, part: Lamp, on: bool) -> None:
        if not (relay := self._relays[part]):
            return
        unit, value = self._settings.modbus_unit, self._settings.modbus_on * on
        request = struct.pack(">BBHH", unit, _WRITE_COIL, relay - 1, value)
        request += _crc(request)
        self._port.reset_input_buffer()
        self._port.write(request)
        # The adapter takes bytes whether or not a board is there. Only the echo tells.
        if not self._port.read_until(request, 256).endswith(request):
            raise OSError("the relay board did not answer")
        time.sleep(_MODBUS_REST_S)


def _open_port(name: str) -> "serial.Serial | Ch340":
    if (node := Path(name).resolve()).is_relative_to(USB_NODES):  # our udev rule's, with no tty
        from appliance.signals.ch340 import Ch340

        return Ch340(node)
    return serial.Serial(name, 9600, timeout=0.3, write_timeout=0.5, exclusive=True)


def _crc(frame: bytes) -> bytes:
    crc = 0xFFFF
    for byte in frame:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0xA001 * (crc & 1)
    return crc.to_bytes(2, "little")
