"""Tells a live picture from a frozen, looped or steady one, a cut, and a converter's stand-in."""

import math

import cv2
import numpy as np

from appliance.exam.health import STUCK_AFTER_S
from appliance.exam.observation import Signal
from appliance.geometry import Array, Image
from appliance.settings.model import FASTEST_RATE_HZ

_FROZEN_AFTER_S = 0.4
_NOISE_LEVEL = 1.5
_MOST_FLICKER = 0.25
_CHANGED_SHARE = 0.12  # of the picture; a clock or a small live inset changes less
_CUT_LEVELS = 30  # between pictures of two patients it is 57, and between frames in a row 5
_STEADY_LEVELS = 5
_STEADY_AFTER_S = 0.4
_LONGEST_LOOP_S = 2.2
_LOOP_SIDE = 16
_ECHO_LEVELS = 0.7  # what coding the same picture twice may leave
_ECHO_HOLDS_S, _SHORTEST_ECHO_S, _SHORTEST_FAULT_S = 0.3, 0.1, 0.5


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
            changed = np.count_nonzero(_change(small, self._anchor) > _NOISE_LEVEL)
            if changed < _CHANGED_SHARE * small.size:
                frozen = time_s - self._changed_s >= _FROZEN_AFTER_S
                return Signal.FROZEN if frozen else Signal.LIVE, True
        self._anchor, self._changed_s = small, time_s
        return Signal.LIVE, False


def _change(picture: Image, before: Image) -> Array:
    """How far each pixel has moved, apart from a flicker of the whole."""
    lit = (before > 0).view(np.uint8)
    now, then = picture.astype(np.float32), before.astype(np.float32)
    (now_mean, now_spread), (then_mean, then_spread) = (
        [figure.item() for figure in cv2.meanStdDev(pixels, mask=lit)] for pixels in (now, then)
    )
    gain = np.clip(now_spread / max(then_spread, 1e-6), 1 - _MOST_FLICKER, 1 + _MOST_FLICKER)
    if abs(now_mean - then_mean) <= _MOST_FLICKER * then_mean:
        then[:] = ((then - then_mean) * float(gain) + now_mean) * lit
    return np.asarray(np.abs(now - then))


class LoopWatch:
    """A faulty card or recorder may play its last second or two again and again."""

    def __init__(self) -> None:
        count = int(_LONGEST_LOOP_S * FASTEST_RATE_HZ) + 2
        self._pictures = np.zeros((count, _LOOP_SIDE**2), np.int16)
        self._times_s = np.full(count, -np.inf)
        self._next = 0
        self._changed_s = self._since_s = self._echoed_s = -math.inf
        self._period_s = 0.0

    def step(self, grey: Image, time_s: float, repeat: bool) -> tuple[bool, bool]:
        """Whether this picture has been shown before, and whether for the third time running."""
        small = cv2.resize(
            cv2.resize(grey, (64, 64)), (_LOOP_SIDE,) * 2, None, 0, 0, cv2.INTER_AREA
        )
        if time_s - self._echoed_s > _ECHO_HOLDS_S:
            self._since_s = time_s
        if not repeat:
            self._look_back(small.ravel(), time_s)
            self._changed_s = time_s
        self._pictures[self._next], self._times_s[self._next] = small.ravel(), time_s
        self._next = (self._next + 1) % len(self._times_s)
        # One repeat is no loop: a processor may freeze the sharpest of its last few pictures.
        run_s = self._echoed_s - self._since_s
        return run_s >= _SHORTEST_ECHO_S, run_s >= max(1.5 * self._period_s, _SHORTEST_FAULT_S)

    def _look_back(self, small: Array, time_s: float) -> None:
        recent = np.flatnonzero(self._times_s >= time_s - _LONGEST_LOOP_S)
        apart = np.abs(self._pictures[recent] - small).mean(axis=1)
        earlier = self._times_s[recent] < self._changed_s
        if earlier.any() and not earlier.all():
            match = np.where(earlier, apart, np.inf).argmin()
            if apart[match] <= min(_ECHO_LEVELS, apart[~earlier].max() / 2):
                same = earlier & (apart <= apart[match] + _ECHO_LEVELS / 4)
                self._echoed_s, self._period_s = time_s, time_s - self._times_s[recent][same].max()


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
