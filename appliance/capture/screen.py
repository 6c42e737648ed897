"""Follows the processor's screen from frame to frame, and cuts the picture out of it."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from appliance.capture.frame import Frame
from appliance.capture.layout import Layout, find_layout, outline_mask
from appliance.capture.profile import Profile
from appliance.capture.signal import (
    FreezeWatch,
    LoopWatch,
    MotionWatch,
    StuckWatch,
    placeholder,
)
from appliance.exam.health import UNCHANGED
from appliance.exam.observation import Signal
from appliance.geometry import Image, Size, brought_near, shrink, size_of
from appliance.language.phrase import Phrase

_SURVEY_EVERY_S = 0.2
_AGREEING_SURVEYS = 4


@dataclass(frozen=True)
class Picture:
    frame: Frame
    layout: Layout
    pixels: Image
    """Masked, at the network's size."""
    grey: Image
    signal: Signal = Signal.LIVE
    repeat: bool = False
    cut: bool = False
    """It does not follow from the picture before."""
    steady: bool = False
    reduced: Image | None = None
    """Unmasked, on its way down to the network's size."""

    def unmasked(self, side: int) -> Image:
        """A square copy, from the smaller picture where that has the detail."""
        if self.reduced is not None and len(self.reduced) >= side:
            return cv2.resize(self.reduced, (side, side))
        return cv2.resize(self.layout.unmasked(self.frame.screen), (side, side))


class Screen:
    def __init__(self, profile: Profile | None, side: int) -> None:
        self._profile, self._side = profile, side
        self._size: Size | None = None
        self._fixed: Layout | None = None
        self._finder, self._loop = _LayoutFinder(), LoopWatch()
        self._freeze, self._motion, self._stuck = FreezeWatch(), MotionWatch(), StuckWatch()

    @property
    def fault(self) -> str | None:
        if self._stuck.stuck:
            return UNCHANGED
        misfit = self._profile and self._size and not self._fixed
        return Phrase("The processor profile is for a screen of another shape") if misfit else None

    def read(self, frame: Frame) -> Picture | Signal:
        """The next frame of a video: its picture, or what it shows instead."""
        if instead := placeholder(frame.screen):
            return instead
        if size_of(frame.screen) != self._size:
            self._start_afresh(size_of(frame.screen))
        layout = self._fixed or self._finder.step(frame)
        if layout is None:
            return Signal.NONE
        size = self._side, self._side
        reduced = brought_near(layout.unmasked(frame.screen), size)
        pixels = layout.mask(shrink(reduced, size))
        grey = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
        signal, repeat = self._freeze.step(grey, frame.time_s)
        echo, looped = self._loop.step(grey, frame.time_s, repeat)
        if looped:
            return Signal.LOOPED
        repeat |= echo
        self._stuck.step(frame.screen, signal, frame.time_s)
        cut, steady = self._motion.step(pixels, frame.time_s)
        return Picture(frame, layout, pixels, grey, signal, repeat, cut, steady, reduced)

    def read_still(self, frame: Frame) -> Picture | Signal:
        self._size = None
        return self.read(frame)

    def _start_afresh(self, size: Size) -> None:
        self._size = size
        self._fixed = self._profile.layout_on(size) if self._profile else None
        self._finder, self._freeze, self._motion = _LayoutFinder(), FreezeWatch(), MotionWatch()
        self._loop = LoopWatch()


class _LayoutFinder:
    """Keeps a layout until several surveys in a row agree on a better one."""

    def __init__(self) -> None:
        self._layout: Layout | None = None
        self._surveyed_s = 0.0
        self._rivals: deque[Layout] = deque(maxlen=_AGREEING_SURVEYS)

    def step(self, frame: Frame) -> Layout | None:
        if self._layout and frame.time_s - self._surveyed_s < _SURVEY_EVERY_S:
            return self._layout
        self._surveyed_s = frame.time_s
        found, size = find_layout(frame.screen), size_of(frame.screen)
        if found is None or self._layout is None:
            self._layout = self._layout or found
            return self._layout
        gained, lost = _difference(self._layout, found, size)
        # A dark scene looks like a smaller picture, so only a hard edge may take area away.
        if (lost > 0.02 and not found.crisp) or gained + lost < 0.02:
            self._rivals.clear()
            return self._layout
        if self._rivals and sum(_difference(self._rivals[0], found, size)) > 0.02:
            self._rivals.clear()
        self._rivals.append(found)
        if len(self._rivals) == _AGREEING_SURVEYS or not self._layout.crisp:
            self._layout = found
            self._rivals.clear()
        return self._layout


def _difference(old: Layout, new: Layout, size: Size) -> tuple[float, float]:
    """The area that `new` adds and the area that it loses, as shares of `old`."""
    before, after = (
        outline_mask(_on_screen(layout, size), (240, 240)) > 0 for layout in (old, new)
    )
    whole = np.count_nonzero(before)
    return np.count_nonzero(after & ~before) / whole, np.count_nonzero(before & ~after) / whole


def _on_screen(layout: Layout, size: Size) -> tuple[tuple[float, float], ...]:
    corners = (np.array(layout.outline) * layout.size + layout.box[:2]) / size
    return tuple((x, y) for x, y in corners.tolist())
