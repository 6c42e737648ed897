"""The phantom's view outside the body: a ceiling, a drape and a trolley, slightly out of focus."""

from functools import cache

import cv2
import numpy as np

from appliance.geometry import Image, Size

_SIDE = 1200


def room_view(time_s: float, size: Size) -> Image:
    """The scope sways in a hand, so the picture is never frozen."""
    centre = _SIDE / 2 + 150 * np.sin(0.55 * time_s), _SIDE / 2 + 120 * np.cos(0.8 * time_s)
    sway = cv2.getRotationMatrix2D(centre, 14 * np.sin(0.6 * time_s), size[0] / 620)
    sway[:, 2] += np.subtract(np.array(size) / 2, centre)
    return cv2.warpAffine(_room(), sway, size, borderMode=cv2.BORDER_REFLECT)


@cache
def _room() -> Image:
    y, x = np.mgrid[:_SIDE, :_SIDE].astype(np.float32) / _SIDE
    room = (0.75 - 0.35 * y)[..., None] * np.array([205, 208, 200], np.float32)
    for offset in range(-600, 1900, 190):
        cv2.line(room, (offset, 0), (600 + (offset - 600) // 3, 560), (105, 108, 104), 3)
    for row in (190, 330, 430, 505, 560):
        cv2.line(room, (0, row), (_SIDE, row), (105, 108, 104), 3)
    cv2.fillConvexPoly(room, np.array([(450, 335), (690, 335), (675, 425), (475, 425)]), (255,) * 3)
    cv2.rectangle(room, (760, 470), (1040, 900), (58, 56, 54), -1)
    cv2.rectangle(room, (785, 495), (1015, 650), (120, 78, 36), -1)
    folds = 0.72 + 0.2 * np.sin(34 * x + 15 * y + 3 * np.sin(9 * y)) + 0.08 * np.sin(71 * x - 9 * y)
    draped = (y > 0.6 + 0.05 * np.sin(7 * x) + 0.12 * x)[..., None]
    room = np.where(draped, folds[..., None] * np.array([176, 132, 52], np.float32), room)
    return np.asarray(cv2.GaussianBlur(room, (0, 0), 2.5).clip(0, 255), np.uint8)
