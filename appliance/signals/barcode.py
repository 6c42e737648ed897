"""A barcode reader, on a serial port or as a keyboard with the US layout."""

import re
import time
from collections.abc import Callable
from contextlib import closing

import serial

from appliance.identity import LONGEST
from appliance.settings import BarcodeSettings
from appliance.signals.device import DeviceThread
from appliance.signals.keyboard import Keyboard

_POLL_S = 0.02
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
        self._port = serial.Serial(device, 9600, timeout=0, exclusive=True)
        self.close = self._port.close

    def typed(self) -> str:
        return self._port.read(4096).decode("ascii", "replace")


class _KeyboardReader:
    def __init__(self, device: str) -> None:
        self._keyboard, self._shifted = Keyboard(device), False
        self.close = self._keyboard.close

    def typed(self) -> str:
        text = ""
        for code, value in self._keyboard.events():
            if code in _SHIFTS:
                self._shifted = value > 0
            elif value == 1:
                text += "\r" if code in _ENTERS else _LETTERS.get(code, "\ufffd" * 2)[self._shifted]
        return text


def start_barcode(settings: BarcodeSettings, scanned: Callable[[str | None], None]) -> DeviceThread:
    """`scanned` gets None for a scan that could not be read whole."""

    def serve(device: DeviceThread) -> None:
        kind = _SerialReader if settings.kind == "serial" else _KeyboardReader
        with closing(kind(settings.device)) as reader:
            text, typed_s, device.fault = "", 0.0, None
            while not device.stopping.wait(_POLL_S):
                if more := reader.typed():
                    text, typed_s = text + more, time.monotonic()
                elif time.monotonic() - typed_s > _SCAN_ENDS_S:
                    text += "\r"
                *scans, text = re.split(r"[\r\n\t\x02\x03]", text)
                text = text[: LONGEST + 1]
                for scan in filter(None, map(str.strip, scans)):
                    scanned(scan if re.fullmatch(rf"[ -\[\]-~]{{1,{LONGEST}}}", scan) else None)

    return DeviceThread("barcode reader", settings.device, serve)
