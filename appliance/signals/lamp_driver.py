"""Keeps the lamp and buzzer at what is wanted now."""

import math
import time
from contextlib import closing

from appliance.exam.prompts import Sound
from appliance.language.phrase import Phrase
from appliance.settings.model import LampSettings
from appliance.signals.boards import EVERYTHING, Board, Lamp
from appliance.signals.lamp_reset import LampReset
from appliance.system.device_thread import DeviceThread

_TICK_S, _REFRESH_S = 0.02, 0.5
_STALE_S = 1.0
_SOUND_KEEPS_S = 0.25


class LampDriver:
    def __init__(self, settings: LampSettings) -> None:
        self._settings = settings
        self._wanted = Lamp.DARK, time.monotonic()
        self._sound: tuple[Sound, float] = (), -math.inf
        self._guardian = LampReset(settings)
        self.device = DeviceThread(Phrase("lamp"), settings.port, self._serve)

    def show(self, lamps: Lamp) -> None:
        """Must be repeated: a second's silence turns the light red."""
        self._wanted = lamps, time.monotonic()

    def play(self, sound: Sound) -> None:
        """Sounds now or never. A late beep would mislead."""
        self._sound = sound, time.monotonic()

    def close(self) -> None:
        self.device.close()
        self._guardian.close()

    def _serve(self, device: DeviceThread) -> None:
        with closing(Board(self._settings)) as board:
            shown, refreshed_s = Lamp.DARK, -math.inf
            heard, steps, step_ends_s = self._sound, list[float](), 0.0
            while device.rest(_TICK_S):
                now_s, (lamps, asked_s) = time.monotonic(), self._wanted
                if self._sound is not heard:
                    sound, played_s = heard = self._sound
                    if now_s - played_s <= _SOUND_KEEPS_S:
                        steps, step_ends_s = [0.0, *sound], now_s
                if steps and now_s >= step_ends_s:  # one at a time, so a slow board skips no pulse
                    del steps[0]
                    step_ends_s = now_s + sum(steps[:1])
                lamps = Lamp.RED if now_s - asked_s > _STALE_S else lamps
                lamps |= Lamp.BUZZER if len(steps) % 2 else Lamp.DARK
                # Most boards never answer, so only writing can reveal that one was unplugged.
                refresh = now_s - refreshed_s >= _REFRESH_S and not steps
                board.show(lamps, EVERYTHING if refresh else lamps ^ shown)
                shown, refreshed_s = lamps, now_s if refresh else refreshed_s
                device.note_working()
            board.clear()
