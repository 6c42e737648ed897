"""Tells a live picture from a frozen one, a steady one, a cut, and a converter's stand-in."""

import cv2
import numpy as np

from appliance.exam.observation import Signal
from appliance.geometry import Image

_FROZEN_AFTER_S = 0.4
STUCK_AFTER_S = 15
_NOISE_LEVEL = 1
_CHANGED_SHARE = 0.12  # of the picture; a clock or a small live inset changes less
_CUT_LEVELS = 30  # between pictures of two patients it is 57, and between frames in a row 5
_STEADY_LEVELS = 5
_STEADY_AFTER_S = 0.4


def placeholder(screen: Image) -> Signal | None:
    """Colour bars, or a plain screen with at most a message on it."""
    coarse = cv2.resize(screen, (64, 36), interpolation=cv2.INTER_NEAREST).astype(np.int16)
    upper = coarse[2:19]
    columns = np.sort(upper, axis=0)[len(upper) // 2]
    if np.mean(np.abs(upper - columns).max(axis=2) <= 12) > 0.7:
        vivid = columns[np.ptp(columns, axis=1) > 100]
        if len(np.unique((vivid > 110) @ np.array([1, 2, 4]))) >= 5:
            return Signal.BARS
    usual = np.sort(columns, axis=0)[len(columns) // 2]
    blue, green, red = usual
    red_out = red > blue + 40 and green > 15  # the lens against mucosa can fill a whole screen
    if not red_out and np.mean(np.abs(coarse - usual).max(axis=2) <= 5) > 0.94:
        return Signal.NONE
    return None


class FreezeWatch:
    """Compares with the last picture that differed, so that a slow drift still counts as live."""

    def __init__(self) -> None:
        self._anchor: Image | None = None
        self._changed_s = 0.0

    def step(self, grey: Image, time_s: float) -> tuple[Signal, bool]:
        """The signal, and whether this picture repeats the one before."""
        small = cv2.resize(grey, (64, 64), interpolation=cv2.INTER_AREA)
        if self._anchor is not None:
            changed = np.count_nonzero(cv2.absdiff(small, self._anchor) > _NOISE_LEVEL)
            if changed < _CHANGED_SHARE * small.size:
                frozen = time_s - self._changed_s >= _FROZEN_AFTER_S
                return Signal.FROZEN if frozen else Signal.LIVE, True
        self._anchor, self._changed_s = small, time_s
        return Signal.LIVE, False


class StuckWatch:
    """Some cards repeat their last frame once the cable is out. That stops the processor's clock
    and its noise too, which an endoscopist's freeze seldom does, and seldom for long."""

    def __init__(self) -> None:
        self._since: tuple[Image, float] | None = None
        self.stuck = False

    def step(self, screen: Image, signal: Signal, time_s: float) -> None:
        if signal is not Signal.FROZEN:
            self._since = None
        elif self._since is None or cv2.norm(screen, self._since[0], cv2.NORM_INF):
            self._since = screen, time_s
        self.stuck = self._since is not None and time_s - self._since[1] >= STUCK_AFTER_S


class MotionWatch:
    """Measures how far the picture's broad colours move, in mean levels."""

    def __init__(self) -> None:
        self._previous: Image | None = None
        self._anchor: Image | None = None
        self._anchored_s = 0.0

    def step(self, pixels: Image, time_s: float) -> tuple[bool, bool]:
        """Whether this picture follows from no earlier one, and whether it is held steady."""
        coarse = cv2.resize(cv2.resize(pixels, (64, 64)), (8, 8), interpolation=cv2.INTER_AREA)
        cut = _distance(coarse, self._previous) > _CUT_LEVELS
        if _distance(coarse, self._anchor) > _STEADY_LEVELS:
            self._anchor, self._anchored_s = coarse, time_s
        self._previous = coarse
        return cut, time_s - self._anchored_s >= _STEADY_AFTER_S


def _distance(a: Image, b: Image | None) -> float:
    return np.inf if b is None else cv2.norm(a, b, cv2.NORM_L1) / a.size
