"""Shows a profile. A plan is drawn from its numbers alone, so it may be kept; the real screen may
hold a name, and goes only to the monitor."""

import time

import cv2
import numpy as np
import pygame

from appliance.capture.profile import Profile
from appliance.commissioning.screen_survey import masked_share, masks_of
from appliance.geometry import Image
from appliance.overlay import canvas as ink
from appliance.overlay.canvas import Canvas, Rect
from appliance.overlay.monitor import Monitor

_STAGE = Rect(60, 100, 1800, 900)
_PICTURE_BGR = (96, 110, 190)


def plan_in_letters(profile: Profile, columns: int = 72) -> str:
    size = columns, max(1, round(columns * profile.screen[1] / profile.screen[0] / 2))
    picture, text = (
        cv2.resize(mask * np.uint8(255), size, interpolation=cv2.INTER_AREA) > level
        for mask, level in zip(masks_of(profile), (127, 80), strict=True)
    )
    edge = f"+{'-' * columns}+"
    rows = np.array(list(" :t#"))[picture + 2 * text]
    legend = "  : picture    t text    # text over the picture, which is blanked"
    return "\n".join([edge, *(f"|{''.join(row)}|" for row in rows), edge, legend])


def plan_png(profile: Profile) -> bytes:
    plan = np.zeros((*profile.screen[::-1], 3), np.uint8)
    plan[masks_of(profile)[0]] = _PICTURE_BGR
    canvas = _marked(profile, plan, "A plan of the screen. It holds none of the video.")
    return cv2.imencode(".png", canvas.pixels)[1].tobytes()


def show_on(monitor: Monitor, profile: Profile, screen: Image, seconds: float) -> None:
    canvas = _marked(profile, screen, "Check that all text over the picture is boxed.")
    ends_s = time.monotonic() + seconds
    while not monitor.show(canvas) and time.monotonic() < ends_s:
        time.sleep(0.05)


def _marked(profile: Profile, screen: Image, caption: str) -> Canvas:
    canvas, area = Canvas(), Rect((0, 0), profile.screen).fit(_STAGE)
    canvas.fill(canvas.surface.get_rect(), ink.CARD)
    stage = canvas.pixels[area.top : area.bottom, area.left : area.right]
    stage[:] = cv2.resize(screen, area.size, interpolation=cv2.INTER_AREA)
    scale, layout = area.width / profile.screen[0], profile.layout_on(profile.screen)
    assert layout
    corners = (np.array(layout.outline) * layout.size + layout.box[:2]) * scale + area.topleft
    pygame.draw.polygon(canvas.surface, ink.SEEN, corners.tolist(), 3)
    for rectangle in profile.text:
        box = Rect(*(n * scale for n in rectangle)).move(area.topleft)
        pygame.draw.rect(canvas.surface, ink.MISSING, box, 2)
    canvas.text(described(profile), 32, ink.TEXT, midleft=(60, 52), widest=_STAGE.width)
    canvas.text(f"Green: the picture. Amber: text. {caption}", 26, ink.MUTED, midleft=(60, 1040))
    return canvas


def described(profile: Profile) -> str:
    (across, down), (x, y, width, height) = profile.screen, profile.picture
    return (
        f"Screen {across}x{down}. Picture {width}x{height} at {x}, {y}, {profile.shape}."
        f" Text areas: {len(profile.text)}, covering {masked_share(profile):.1%} of the picture."
    )
