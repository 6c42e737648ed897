"""A barcode reader, on a serial port or as a keyboard with the US layout."""

import re
import time
from collections.abc import Callable
from contextlib import closing

import serial

from appliance.clinical.identity import LONGEST
from appliance.language.phrase import Phrase
from appliance.settings.model import BarcodeSettings
from appliance.signals.keyboard import KEYS_LOST, Keyboard
from appliance.system.device_thread import DeviceThread

_WAIT_S = 0.1  # on the device itself: the kernel keeps only about ten keys for us
_UNREADABLE = "\ufffd"
_SCAN_ENDS_S = 0.3  # for a reader that sends no Enter
_SHIFTS, _ENTERS = (42, 54), (15, 28, 96)
_KEY_ROWS = {
    2: ("1234567890-=", "!@#$%^&*()_+"),
    16: ("qwertyuiop[]", "QWERTYUIOP{}"),
    30: ("asdfghjkl;'`", 'ASDFGHJKL:"~'),
    44: ("zxcvbnm,./", "ZXCVBNM<>?"),
    57: (" ", " "),
}
_LETTERS = {
    first + place: pair
    for first, rows in _KEY_ROWS.items()
    for place, pair in enumerate(zip(*rows, strict=True))
}


class _SerialReader:
    def __init__(self, device: str) -> None:
        self._port = serial.Serial(device, 9600, timeout=_WAIT_S, exclusive=True)
        self.close = self._port.close

    def typed(self) -> str:
        return self._port.read(self._port.in_waiting or 1).decode("ascii", "replace")


class _KeyboardReader:
    def __init__(self, device: str) -> None:
        self._keyboard, self._shifted = Keyboard(device), False
        self.close = self._keyboard.close

    def typed(self) -> str:
        text = ""
        for code, value in self._keyboard.events(_WAIT_S):
            if code == KEYS_LOST:  # perhaps the release of Shift among them
                text, self._shifted = text + _UNREADABLE, False
            elif code in _SHIFTS:
                self._shifted = value > 0
            elif value == 1:
                letters = "\r\r" if code in _ENTERS else _LETTERS.get(code, _UNREADABLE * 2)
                text += letters[self._shifted]
        return text


def start_barcode(settings: BarcodeSettings, scanned: Callable[[str | None], None]) -> DeviceThread:
    """`scanned` gets None for a scan that could not be read whole."""

    def serve(device: DeviceThread) -> None:
        kind = _SerialReader if settings.kind == "serial" else _KeyboardReader
        with closing(kind(settings.device)) as reader:
            text, typed_s = "", 0.0
            while not device.stopping.is_set():
                if more := reader.typed():
                    text, typed_s = text + more, time.monotonic()
                elif time.monotonic() - typed_s > _SCAN_ENDS_S:
                    text += "\r"
                *scans, text = re.split(r"[\r\n\t\x02\x03]", text)
                text = text[: LONGEST + 1]
                for scan in filter(None, map(str.strip, scans)):
                    scanned(scan if re.fullmatch(rf"[ -\[\]-~]{{1,{LONGEST}}}", scan) else None)
                device.note_working()

    return DeviceThread(Phrase("barcode reader"), settings.device, serve)
