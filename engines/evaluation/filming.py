"""Films a still as a hand-held scope would, on one of several processors.

It is written apart from the training augmentation, with other means, so that a network which has
merely learnt that augmentation gains nothing here.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from appliance.capture.layout import Outline, circle, octagon, outline_mask
from appliance.geometry import Array, Image, shrink

SCREEN = 640, 400
_SIDE, _CORNER = 384, (240, 8)
_SOURCE_SIDE = 512
_SHUTTER_S = 1 / 40
_WAVES = 3


@dataclass(frozen=True)
class Processor:
    outline: Outline
    balance: tuple[float, float, float]
    """Gains of blue, green and red."""
    saturation: float
    contrast: float
    sharpening: float
    vignette: float
    noise: float


PROCESSORS = (
    Processor(octagon(0.18), (1.0, 1.0, 1.0), 1.0, 1.0, 0.5, 0.2, 1.5),
    Processor(circle(1), (1.14, 1.03, 0.96), 0.8, 0.9, 0.0, 0.5, 2.5),
    Processor(octagon(0.08), (0.86, 0.98, 1.03), 1.15, 1.2, 1.0, 0.4, 2.0),
    Processor(circle(1.2), (0.95, 0.88, 0.88), 0.95, 1.4, 0.0, 0.9, 3.0),
)


class Scope:
    """One exam's hand and processor. Each degree of freedom wanders as a sum of slow waves."""

    def __init__(self, processor: Processor, rng: np.random.Generator) -> None:
        self._processor, self._rng = processor, rng
        self._hz = rng.uniform(0.08, 0.45, (6, _WAVES)) * (1, 1.5, 3)
        self._phases = rng.uniform(0, 2 * np.pi, (6, _WAVES))
        steps = np.linspace(-1, 1, _SIDE, dtype=np.float32)
        off_axis = processor.vignette * (steps**2 + steps[:, None] ** 2) / 2
        falloff = (1 + off_axis) ** -2 * (outline_mask(processor.outline, (_SIDE, _SIDE)) > 0)
        self._falloff = cv2.merge([falloff.astype(np.float32)] * 3)
        grain = rng.standard_normal((2 * _SIDE, _SIDE, 1), np.float32) * processor.noise
        self._grain = grain.repeat(3, axis=2)
        grey = np.full((3, 3), (0.11, 0.59, 0.3))
        self._colours = np.diag(processor.balance) @ (
            grey + processor.saturation * (np.eye(3) - grey)
        )
        levels = np.arange(256) / 255
        self._tones = (
            (255 * 0.6 * (levels / 0.6) ** processor.contrast).clip(0, 255).astype(np.uint8)
        )

    def film(self, still: Image, times_s: Array) -> Iterator[Image]:
        still = cv2.transform(shrink(still, (_SOURCE_SIDE, _SOURCE_SIDE)), self._colours)
        for time_s in times_s:
            exposures = [self._view(still, time_s + _SHUTTER_S * part / 2) for part in range(3)]
            view = cv2.addWeighted(exposures[0], 0.5, exposures[2], 0.5, 0)
            view = cv2.addWeighted(view, 2 / 3, exposures[1], 1 / 3, 0)
            yield _defocused(view, round(4 * max(0, self._wander(time_s)[4])))

    def passage(self, leaving: Image, reaching: Image, count: int) -> Iterator[Image]:
        """The lens slides over the wall between two views."""
        for share in np.linspace(0, 1, count + 2)[1:-1]:
            blend = cv2.addWeighted(leaving, 1 - share, reaching, share, 0)
            yield cv2.blur(blend, (45, 31))

    def screen(self, view: Image, time_s: float) -> Image:
        if amount := self._processor.sharpening:
            view = cv2.addWeighted(view, 1 + amount, cv2.blur(view, (3, 3)), -amount, 0)
        exposure = float(np.exp(0.35 * self._wander(time_s)[5]))
        grain = self._grain[self._rng.integers(_SIDE) :][:_SIDE]
        lit = (cv2.LUT(view, self._tones) * np.float32(exposure) + grain) * self._falloff
        screen, (left, top) = np.zeros((SCREEN[1], SCREEN[0], 3), np.uint8), _CORNER
        screen[top : top + _SIDE, left : left + _SIDE] = lit.clip(0, 255)
        cv2.putText(screen, "FILMED STILLS", (16, 40), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (220,) * 3)
        return screen

    def _wander(self, time_s: float) -> Array:
        """From -1 to 1: across, down, nearness, roll, defocus and exposure."""
        waves = np.sin(2 * np.pi * self._hz * time_s + self._phases)
        return np.asarray(waves @ (0.55, 0.3, 0.15))

    def _view(self, still: Image, time_s: float) -> Image:
        across, down, nearness, roll, *_ = self._wander(time_s)
        zoom = 1.4 + 0.35 * nearness
        centre = _SOURCE_SIDE / 2 * (1 + np.array([across, down]) * (1 - 1 / zoom))
        pose = cv2.getRotationMatrix2D(centre.tolist(), 20 * roll, zoom * _SIDE / _SOURCE_SIDE)
        pose[:, 2] += _SIDE / 2 - centre
        return cv2.warpAffine(still, pose, (_SIDE, _SIDE), borderMode=cv2.BORDER_REFLECT)


def _defocused(view: Image, radius: int) -> Image:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2).astype(np.float32)
    return cv2.filter2D(view, -1, disc / disc.sum()) if radius else view
