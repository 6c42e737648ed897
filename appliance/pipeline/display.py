"""What to draw next. When analysis falls behind, the picture goes on without it."""

import math
from dataclasses import replace

from appliance.capture.frame import Frame
from appliance.geometry import size_of
from appliance.overlay.scene import Scene

_MARKS_LAST_S = 0.25
_STALLED_S = 0.8


class Display:
    def __init__(self) -> None:
        self._scene: Scene | None = None
        self._analysed_s = self._arrived_s = -math.inf
        self._shown = self._newest = -1
        self.stalled = False

    def step(self, scene: Scene | None, newest: Frame | None, now_s: float) -> Scene | None:
        """`scene` is newly analysed, if any is. Returns None if there is nothing new to draw."""
        waiting = newest is not None and newest.number > self._shown
        if newest and newest.number != self._newest:
            self._newest, self._arrived_s = newest.number, now_s
        if scene:
            self._scene, self._analysed_s = scene, now_s
        if not (drawn := self._scene):
            return None
        age_s = now_s - self._analysed_s
        self.stalled = age_s >= _STALLED_S
        if self.stalled:
            drawn = drawn.stalled()
        elif not (scene or waiting):
            return None
        elif age_s >= _MARKS_LAST_S:
            drawn = replace(drawn, view=replace(drawn.view, marks=()))
        picture = drawn.picture
        if picture and newest and (not scene or picture.frame.number < self._shown):
            fits = size_of(newest.screen) == size_of(picture.frame.screen)
            fresh = now_s - self._arrived_s < _STALLED_S
            picture = replace(picture, frame=newest) if fits and fresh else None
        self._shown = picture.frame.number if picture else self._newest
        return replace(drawn, picture=picture)
