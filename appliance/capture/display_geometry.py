"""Crops, stretches and turns a decoded picture as its container says."""

import struct

import av
import cv2
import numpy as np

from appliance.geometry import Image

_SQUARE_ENOUGH = 0.01
_MOST_STRETCH = 4


class DisplayGeometry:
    def __init__(self, stream: av.VideoStream) -> None:
        aspect = float(stream.sample_aspect_ratio or 1)
        credible = 1 / _MOST_STRETCH <= aspect <= _MOST_STRETCH
        self._aspect = aspect if credible and abs(aspect - 1) > _SQUARE_ENOUGH else 1
        told = getattr(stream.codec_context, "coded_side_data", {})  # PyAV has it from 19
        self._crop = struct.unpack("<4I", told.get("frame_cropping", bytes(16))[:16])

    def __call__(self, screen: Image, frame: av.VideoFrame) -> Image:
        (top, bottom, left, right), (height, width) = self._crop, screen.shape[:2]
        if top + bottom < height and left + right < width:
            screen = screen[top : height - bottom, left : width - right]
        screen = with_square_pixels(screen, self._aspect)
        if matrix := frame.side_data.get("DISPLAYMATRIX"):
            a, b, _, c, d, *_ = struct.unpack("9i", bytes(matrix))
            if abs(b) > abs(a):  # a quarter turn
                screen, a, d = screen.swapaxes(0, 1), c, b
            screen = screen[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
        return np.ascontiguousarray(screen)


def with_square_pixels(screen: Image, aspect: float) -> Image:
    """`aspect` is a pixel's width over its height."""
    if aspect == 1:
        return screen
    return cv2.resize(screen, (2 * max(1, round(screen.shape[1] * aspect / 2)), len(screen)))
