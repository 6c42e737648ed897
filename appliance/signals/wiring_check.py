"""Lets a technician check the wiring of the lamp and the pedal."""

import termios
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from appliance.errors import UserError
from appliance.settings.model import LampSettings, PedalSettings
from appliance.signals.boards import EVERYTHING, PARTS, Board, Lamp
from appliance.signals.lamp_reset import LampReset
from appliance.signals.pedal import POLL_S, open_switches


@contextmanager
def explaining_device_errors(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, termios.error) as error:
        raise UserError(
            f"cannot use {path}: {error.args[-1]}; check its cable and kind, and stop `run`"
        ) from error


def cycle_lamp(lamp: LampSettings, say: Callable[[str], None]) -> None:
    with closing(Board(lamp)) as board, closing(LampReset(lamp)):
        try:
            for part in PARTS:
                say(f"Lamp: {str(part.name).lower()}")
                board.show(part, EVERYTHING)
                time.sleep(0.2 if part is Lamp.BUZZER else 0.8)
        finally:
            board.clear()


def watch_pedal(pedal: PedalSettings, seconds: float, say: Callable[[str], None]) -> None:
    known = dict(zip(pedal.inputs, pedal.switches, strict=True))
    with closing(open_switches(pedal)) as switches:
        say("Press each pedal switch.")
        before, ends_s = set[str | int](), time.monotonic() + seconds
        while time.monotonic() < ends_s:
            down = switches.down()
            for name in down - before:
                switch = known.get(name)
                does = (
                    f"tap {switch.tap}, hold {switch.hold}" if switch else "not in pedal.switches"
                )
                say(f"Pedal: {name}, {does}")
            before = down
            time.sleep(POLL_S)
