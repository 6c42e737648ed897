"""Tries the monitor, the lamp, the pedal and the barcode reader, while nothing else holds them."""

import os
import termios
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from appliance.commissioning import causes
from appliance.commissioning.checks import Result, failed, passed
from appliance.overlay import canvas as ink
from appliance.overlay.canvas import Canvas
from appliance.overlay.connectors import choose_route, connected
from appliance.overlay.monitor import Monitor
from appliance.settings.model import Settings
from appliance.signals.boards import EVERYTHING, Board, Lamp
from appliance.signals.lamp_reset import LampReset
from appliance.signals.pedal import open_switches

REMEDIES = {
    "monitor": "connect the second monitor and switch it on, or set monitor.enabled = false",
    "lamp": "check its cable, lamp.port and lamp.kind, and that this user is in the group dialout",
    "pedal": "check its cable, pedal.device and pedal.kind",
    "barcode": "check its cable and barcode.device",
}


def unfitted(settings: Settings) -> dict[str, Result]:
    """Those that the settings do without."""
    absent = {
        "monitor": (settings.monitor.enabled, "monitor.enabled is false"),
        "lamp": (settings.lamp.port, "lamp.port is not set"),
        "pedal": (settings.pedal.device, "pedal.device is not set"),
        "barcode": (settings.barcode.device, "barcode.device is not set"),
    }
    return {part: Result("not_fitted", why) for part, (used, why) in absent.items() if not used}


def check_peripheral(part: str, settings: Settings, root: Path, seconds: float) -> Result:
    """The monitor and the lamp show something for those seconds."""
    trials: dict[str, Callable[[], Result]] = {
        "monitor": lambda: _monitor(settings, root, seconds),
        "lamp": lambda: _lamp(settings, seconds),
        "pedal": lambda: _pedal(settings),
        "barcode": lambda: _barcode(settings),
    }
    try:
        return trials[part]()
    except (OSError, termios.error) as error:
        return failed(f"it cannot be used: {error.args[-1]}", REMEDIES[part])


def _monitor(settings: Settings, root: Path, seconds: float) -> Result:
    if cause := causes.of_monitor(root):
        return cause
    if (outputs := connected(choose_route(root))) == []:
        return failed("no video output has a monitor on it", REMEDIES["monitor"])
    card = Canvas()
    card.fill(card.surface.get_rect(), ink.SEEN)
    card.fill(card.surface.get_rect().inflate(-24, -24), ink.BACKGROUND)
    card.text("gastrowatch doctor", 96, ink.TEXT, center=(960, 480))
    card.text("All four green edges should show.", 48, ink.MUTED, center=(960, 610))
    with closing(Monitor(settings.monitor.fullscreen)) as monitor:
        monitor.show(card)
        time.sleep(seconds)
        monitor.show(card)
        if monitor.fault:
            return failed(monitor.fault, REMEDIES["monitor"])
    return passed(f"a test card was drawn, on {', '.join(outputs or ['a display'])}")


def _lamp(settings: Settings, seconds: float) -> Result:
    lamp = settings.lamp
    with closing(Board(lamp)) as board, closing(LampReset(lamp)):
        try:
            board.show(Lamp.RED | Lamp.YELLOW | Lamp.GREEN, EVERYTHING)
            time.sleep(seconds)
        finally:
            board.clear()
    if lamp.kind == "modbus":
        return passed("the relay board switched each colour, and answered")
    return passed("its port took each colour's command; this kind never answers, so watch it light")


def _pedal(settings: Settings) -> Result:
    with closing(open_switches(settings.pedal)) as switches:
        switches.down()
    return passed("it can be read; `gastrowatch signals` tries each switch")


def _barcode(settings: Settings) -> Result:
    os.close(os.open(settings.barcode.device, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY))
    return passed("its device opens")
