"""Small copies of one exam's stored photos, for the monitor."""

from dataclasses import dataclass

import cv2
import numpy as np

from appliance.exam.photo_choice import Shot
from appliance.geometry import Image, place, shrink, size_of
from appliance.privacy.clean import CleanFile

_HEIGHT = 256
_AROUND_A_LESION = 1.5


@dataclass(frozen=True, eq=False)
class Thumbnail:
    shot: Shot
    pixels: Image


class Gallery:
    def __init__(self) -> None:
        self.thumbnails: tuple[Thumbnail, ...] = ()
        """The latest of each subject and occasion."""

    def add(self, shot: Shot, jpeg: CleanFile) -> None:
        """On the record's thread, once the photo is stored."""
        pixels = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_REDUCED_COLOR_2)
        assert pixels is not None
        if shot.box:
            pixels = _square_around(pixels, shot)
        width, height = size_of(pixels)
        small = shrink(pixels, (max(1, round(width * _HEIGHT / height)), _HEIGHT))
        others = (old for old in self.thumbnails if _kind(old.shot) != _kind(shot))
        self.thumbnails = (*others, Thumbnail(shot, small))


def _kind(shot: Shot) -> tuple[object, ...]:
    return shot.subject, shot.site, shot.occasion == "automatic"


def _square_around(pixels: Image, shot: Shot) -> Image:
    assert shot.box
    width, height = size_of(pixels)
    left, top, right, bottom = place(shot.box, (0, 0, width, height))
    side = max(_AROUND_A_LESION * max(right - left, bottom - top), height / 3)
    side = int(min(side, width, height))
    x = int(np.clip((left + right - side) / 2, 0, width - side))
    y = int(np.clip((top + bottom - side) / 2, 0, height - side))
    return pixels[y : y + side, x : x + side]
