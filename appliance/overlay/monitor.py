"""The second monitor, through SDL: KMSDRM or our own X server on a box, or a desktop's window."""

import math
import os
import time
from contextlib import suppress
from pathlib import Path

import cv2
import pygame

from appliance.errors import UserError
from appliance.geometry import shrink
from appliance.language.phrase import Phrase
from appliance.overlay.canvas import SIZE, Canvas
from appliance.overlay.connectors import choose_route, connected

CLOSED = "closed"
_LOOK_EVERY_S, _RETRY_S = 0.25, 1.0
_OFFLINE = Phrase("The second monitor is offline")


class Monitor:
    def __init__(
        self, fullscreen: bool, may_wait: bool = False, outputs: Path | None = None
    ) -> None:
        """With `may_wait`, it may be plugged in later. It may always be unplugged and come back."""
        os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
        self._fullscreen, self._outputs = fullscreen, outputs or choose_route()
        self._plugged: list[str] | None = None
        self._looks_s = -math.inf
        self.fault: str | None = _OFFLINE
        try:
            self._open()
        except pygame.error as error:
            if not may_wait:
                raise UserError(
                    f"cannot open a monitor: {error}; connect one, or set monitor.enabled = false"
                ) from error

    def show(self, canvas: Canvas) -> list[str]:
        """Returns the names of the keys pressed since, with CLOSED if the window was."""
        if time.monotonic() >= self._looks_s:
            self._look()
        if self.fault:
            return []
        try:
            pressed = [
                CLOSED if event.type == pygame.QUIT else pygame.key.name(event.key)
                for event in pygame.event.get()
                if event.type in (pygame.QUIT, pygame.KEYDOWN)
            ]
            _present(canvas)
        except pygame.error:
            self.close()
            return []
        return pressed

    def close(self) -> None:
        self.fault = _OFFLINE
        pygame.display.quit()

    def _look(self) -> None:
        """Another monitor, or the same on another output, needs its mode set again."""
        now = connected(self._outputs)
        if self._plugged and now != self._plugged:
            self.close()
        if self.fault and (now or not self._plugged):
            with suppress(pygame.error):
                self._open()
        self._looks_s = time.monotonic() + (_RETRY_S if self.fault else _LOOK_EVERY_S)

    def _open(self) -> None:
        try:
            pygame.display.init()
            # With no screen SDL quietly draws to nowhere, which would look like success.
            if pygame.display.get_driver() in ("offscreen", "dummy"):
                raise pygame.error("none is connected")
            if self._fullscreen:
                pygame.display.set_mode(pygame.display.get_desktop_sizes()[0], pygame.FULLSCREEN)
            else:
                pygame.display.set_mode((1280, 720), pygame.RESIZABLE)
        except pygame.error:
            self.close()
            raise
        pygame.display.set_caption("gastrowatch")
        pygame.mouse.set_visible(not self._fullscreen)
        self.fault, self._plugged = None, connected(self._outputs) if self._fullscreen else None


def _present(canvas: Canvas) -> None:
    if not (window := pygame.display.get_surface()):
        raise pygame.error("the window has gone")
    area = pygame.Rect((0, 0), SIZE).fit(window.get_rect())
    scaled = canvas.pixels if area.size == SIZE else shrink(canvas.pixels, area.size)
    # SDL's own conversion from 24 bits is several times slower.
    padded = cv2.cvtColor(scaled, cv2.COLOR_BGR2BGRA)
    picture = pygame.image.frombuffer(padded.data, area.size, "BGRA")
    picture.set_alpha(None)
    window.blit(picture, area)
    pygame.display.flip()
