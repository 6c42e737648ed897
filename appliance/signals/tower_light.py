"""The Adafruit 5125 tower light, on its own thread so that video never waits for the port."""

import termios
import threading
import time
from contextlib import suppress
from enum import IntFlag

import serial

_ON, _OFF = 0x10, 0x20
_TICK_S, _RETRY_S, _REFRESH_S = 0.02, 1.0, 1.0
_STALE_S = 1.0
_PULSE_S = 0.08
_BEEP = (True, False, True)  # two pulses: clinical alarms have one, three or ten


class Lamp(IntFlag):
    DARK = 0
    RED = 1
    YELLOW = 2
    GREEN = 4
    BUZZER = 8


_PARTS = (Lamp.RED, Lamp.YELLOW, Lamp.GREEN, Lamp.BUZZER)


class TowerLight:
    def __init__(self, port: str) -> None:
        self._name = port
        self._wanted = Lamp.DARK, time.monotonic()
        self._beeped_s = float("-inf")
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, name="lamp")
        self.fault: str | None = None
        self._thread.start()

    def show(self, lamps: Lamp) -> None:
        """Must be repeated: a second's silence turns the light red."""
        self._wanted = lamps, time.monotonic()

    def beep(self) -> None:
        """Sounds now or never. An old beep would point at nothing."""
        self._beeped_s = time.monotonic()

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _work(self) -> None:
        while not self._stopping.is_set():
            try:
                with serial.Serial(self._name, 9600, write_timeout=0.5, exclusive=True) as port:
                    self._drive(port)
            except (OSError, termios.error):
                self.fault = f"The lamp at {self._name} is offline"
                self._stopping.wait(_RETRY_S)

    def _drive(self, port: serial.Serial) -> None:
        shown, refreshed_s = Lamp.DARK, float("-inf")
        while True:
            now_s, lamps = time.monotonic(), self._current()
            # The light never answers, so only writing can reveal that it was unplugged.
            refresh = now_s - refreshed_s >= _REFRESH_S
            if parts := [part for part in _PARTS if refresh or part in lamps ^ shown]:
                port.write(bytes(part.value | (_ON if part in lamps else _OFF) for part in parts))
            shown, refreshed_s, self.fault = lamps, now_s if refresh else refreshed_s, None
            if self._stopping.wait(_TICK_S):
                with suppress(OSError):
                    port.write(bytes(part.value | _OFF for part in _PARTS))
                return

    def _current(self) -> Lamp:
        lamps, asked_s = self._wanted
        now_s = time.monotonic()
        if now_s - asked_s > _STALE_S:
            return Lamp.RED
        pulse = (now_s - self._beeped_s) / _PULSE_S
        return lamps | Lamp.BUZZER if pulse < len(_BEEP) and _BEEP[int(pulse)] else lamps
