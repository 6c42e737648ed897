"""Taps and holds, from a switch that bounces."""

from typing import Literal

from appliance.exam.replies import HOLD_S

_DEBOUNCE_S = 0.03


class Gestures:
    """It counts as held at first, so a switch that is down or jammed when found does nothing."""

    def __init__(self) -> None:
        self._raw = self._down = self._spent = True
        self._changed_s = self._pressed_s = 0.0

    def step(self, down: bool, now_s: float) -> Literal["down", "tap", "hold"] | None:
        if down != self._raw:
            self._raw, self._changed_s = down, now_s
        if down != self._down and now_s - self._changed_s >= _DEBOUNCE_S:
            tapped = not down and not self._spent
            self._down, self._spent, self._pressed_s = down, False, self._changed_s
            return "down" if down else "tap" if tapped else None
        if self._down and not self._spent and now_s - self._pressed_s >= HOLD_S:
            self._spent = True
            return "hold"
        return None
