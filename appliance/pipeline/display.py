"""What to draw next. When analysis falls behind, the picture goes on without it."""

import math
from dataclasses import replace

from appliance.overlay.scene import Scene
from appliance.pipeline.captured_frame import CapturedFrame

_MARKS_LAST_S = 0.25
_STALLED_S = 0.8


class Display:
    def __init__(self) -> None:
        self._scene: Scene | None = None
        self._analysed_s = self._arrived_s = -math.inf
        self._shown = self._newest = -1
        self.stalled = False

    def step(
        self, analysed: Scene | None, newest: CapturedFrame | None, now_s: float
    ) -> Scene | None:
        """Returns None if there is nothing new to draw."""
        if newest and newest.frame.number != self._newest:
            self._newest, self._arrived_s = newest.frame.number, now_s
        if analysed:
            self._scene, self._analysed_s = analysed, now_s
        if not (scene := self._scene):
            return None
        age_s = now_s - self._analysed_s
        self.stalled = age_s >= _STALLED_S
        if self.stalled:
            scene = scene.stalled()
        elif not analysed and self._newest == self._shown:
            return None
        elif age_s >= _MARKS_LAST_S:
            scene = replace(scene, view=replace(scene.view, marks=()))
        if scene.picture and (not analysed or scene.picture.frame.number < self._shown):
            fresh = now_s - self._arrived_s < _STALLED_S
            scene = replace(scene, picture=newest.picture if newest and fresh else None)
        self._shown = scene.picture.frame.number if scene.picture else self._newest
        return scene
