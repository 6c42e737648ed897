"""A few dozen screens, spread over a while, held in memory only."""

import time
from collections import Counter
from dataclasses import dataclass, field

import cv2

from appliance.capture.frame import Source
from appliance.capture.signal import placeholder
from appliance.errors import UserError
from appliance.exam.observation import Signal
from appliance.geometry import Image, Size, size_of

_MOST_SCREENS = 48
_WIDEST = 1280
_LOOK_EVERY_S = 0.1
_WAKING_S = 3.0  # that a card may take over its first frame


@dataclass
class Sample:
    screens: list[Image] = field(default_factory=list)
    """Those that may hold a picture, no wider than `_WIDEST`."""
    sizes: Counter[Size] = field(default_factory=Counter)
    """Of those, as they came."""
    bars: Image | None = None
    frames: int = 0
    rate_hz: float = 0.0

    @property
    def size(self) -> Size | None:
        """None if there is no screen."""
        if len(self.sizes) > 1:
            named = " and ".join(f"{w}x{h}" for (w, h), _ in self.sizes.most_common(2))
            raise UserError(
                f"the screens differ in size, {named}; give one processor's, in one mode"
            )
        return next(iter(self.sizes), None)

    @property
    def shown_instead(self) -> str:
        return "only colour bars" if self.bars is not None else "no picture"


def take_sample(source: Source, seconds: float) -> Sample:
    """Of a video's first `seconds`, or of all stills."""
    sample = Sample()
    ends_s, stride, pictures = time.monotonic() + _WAKING_S, 1, 0
    first, looked_s = None, float("-inf")
    for frame in source.frames():
        if frame is None:
            if time.monotonic() > ends_s:
                break
            continue
        if first is None:
            first, ends_s = frame, time.monotonic() + seconds
        sample.frames += 1
        if (span_s := frame.time_s - first.time_s) > 0:
            sample.rate_hz = (frame.number - first.number) / span_s
        if source.rate_hz is None or frame.time_s - looked_s >= _LOOK_EVERY_S:
            looked_s, instead = frame.time_s, placeholder(frame.screen)
            if instead is Signal.BARS:
                sample.bars = frame.screen
            elif instead is None:
                sample.sizes[size_of(frame.screen)] += 1
                if pictures % stride == 0:
                    sample.screens.append(_narrowed(frame.screen))
                if len(sample.screens) > _MOST_SCREENS:
                    sample.screens, stride = sample.screens[::2], 2 * stride
                pictures += 1
        if span_s >= seconds:
            return sample
    if first and source.origin == "live":  # it fell silent, and the silence counts
        sample.rate_hz *= span_s / seconds
    return sample


def _narrowed(screen: Image) -> Image:
    width, height = size_of(screen)
    if width <= _WIDEST:
        return screen
    size = _WIDEST, max(1, round(height * _WIDEST / width))
    return cv2.resize(screen, size, interpolation=cv2.INTER_AREA)
