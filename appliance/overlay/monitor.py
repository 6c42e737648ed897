"""The second monitor, through SDL: KMSDRM on a bare box, or a window on a desktop."""

import os

import cv2
import pygame

from appliance.errors import UserError
from appliance.geometry import shrink
from appliance.overlay.canvas import SIZE, Canvas

CLOSED = "closed"


class Monitor:
    def __init__(self, fullscreen: bool) -> None:
        os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
        if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            os.environ.setdefault("SDL_VIDEODRIVER", "kmsdrm")
        try:
            pygame.display.init()
            # With no screen SDL quietly draws to nowhere, which would look like success.
            if pygame.display.get_driver() in ("offscreen", "dummy"):
                raise pygame.error("none is connected")
            if fullscreen:
                desktop = pygame.display.get_desktop_sizes()[0]
                pygame.display.set_mode(desktop, pygame.FULLSCREEN)
            else:
                pygame.display.set_mode((1280, 720), pygame.RESIZABLE)
        except pygame.error as error:
            pygame.display.quit()
            raise UserError(
                f"cannot open a monitor: {error}; connect one, or set monitor.enabled = false"
            ) from error
        pygame.display.set_caption("gastrowatch")
        pygame.mouse.set_visible(not fullscreen)

    def show(self, canvas: Canvas) -> list[str]:
        """Returns the names of the keys pressed since, with CLOSED if the window was."""
        pressed = [
            CLOSED if event.type == pygame.QUIT else pygame.key.name(event.key)
            for event in pygame.event.get()
            if event.type in (pygame.QUIT, pygame.KEYDOWN)
        ]
        window = pygame.display.get_surface()
        assert window
        area = pygame.Rect((0, 0), SIZE).fit(window.get_rect())
        scaled = canvas.pixels if area.size == SIZE else shrink(canvas.pixels, area.size)
        # SDL's own conversion from 24 bits is several times slower.
        padded = cv2.cvtColor(scaled, cv2.COLOR_BGR2BGRA)
        picture = pygame.image.frombuffer(padded.data, area.size, "BGRA")
        picture.set_alpha(None)
        window.blit(picture, area)
        pygame.display.flip()
        return pressed

    def close(self) -> None:
        pygame.display.quit()
