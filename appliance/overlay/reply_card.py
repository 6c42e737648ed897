"""The card over the picture that answers a press."""

import cv2
import numpy as np
import pygame

from appliance.exam.replies import Reply
from appliance.geometry import Image, shrink, size_of
from appliance.overlay import canvas as ink
from appliance.overlay.canvas import Canvas, Rect

HEIGHT = 112
_COLOURS = {"done": ink.SEEN, "refused": ink.MISSING, "waiting": ink.TEXT}
_STROKES = {
    "done": [[(-18, 2), (-5, 15), (19, -13)]],
    "refused": [[(-14, -14), (14, 14)], [(-14, 14), (14, -14)]],
}


def thumbnail_of(pixels: Image) -> Image:
    width, height = size_of(pixels)
    return shrink(pixels[::4, ::4], (min(200, width * (HEIGHT - 16) // height), HEIGHT - 16))


def draw_reply(
    canvas: Canvas, area: Rect, reply: Reply, seconds_left: int, thumbnail: Image | None
) -> None:
    colour, centre = _COLOURS[reply.outcome], (area.left + 54, area.centery)
    canvas.fill(area, ink.CARD)
    pygame.draw.rect(canvas.surface, colour, area, 4)
    canvas.dot(centre, 36, colour)
    if strokes := _STROKES.get(reply.outcome):
        lines = [np.array(stroke, np.int32) + centre for stroke in strokes]
        cv2.polylines(canvas.pixels, lines, False, ink.BACKGROUND[::-1], 8, cv2.LINE_AA)
    else:
        words = "…" if reply.with_picture else str(seconds_left)
        canvas.text(words, 54, ink.BACKGROUND, weight="Bold", center=centre)
    right = area.right - 8
    if thumbnail is not None:
        frame = Rect((0, 0), size_of(thumbnail)).move_to(midright=(right, area.centery))
        right = canvas.picture(thumbnail, frame).left
    left = area.left + 106
    canvas.text(reply.words, 48, ink.TEXT, widest=right - left - 12, midleft=(left, area.centery))
