"""The technician's check of the lamp's and the pedal's wiring."""

from __future__ import annotations

import termios
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from appliance.cli.options import with_settings
from appliance.errors import UserError

if TYPE_CHECKING:
    from appliance.settings import LampSettings, PedalSettings, Settings


@click.command()
@click.option(
    "--seconds", type=click.FloatRange(0, 3600), default=15, show_default=True,
    help="How long to watch the pedal.",
)  # fmt: skip
@click.option("--off", is_flag=True, help="Only switch the lamp off, if there is one.")
@with_settings
def signals(settings: Settings, seconds: float, off: bool) -> None:
    """Switch on each part of the lamp in turn, then name each pedal switch that is pressed."""
    lamp, pedal = settings.lamp, settings.pedal
    if off:
        from appliance.signals.guardian import switch_off

        if lamp.port and Path(lamp.port).exists():
            with _using(lamp.port):
                switch_off(lamp)
        return
    if not (lamp.port or pedal.device):
        raise UserError("there is nothing to check; set lamp.port or pedal.device in --config")
    if lamp.port:
        with _using(lamp.port):
            _walk(lamp)
    if pedal.device:
        with _using(pedal.device):
            _watch(pedal, seconds)


@contextmanager
def _using(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, termios.error) as error:
        raise UserError(
            f"cannot use {path}: {error.args[-1]}; check its cable and kind, and stop `run`"
        ) from error


def _walk(lamp: LampSettings) -> None:
    from appliance.signals.boards import EVERYTHING, PARTS, Board, Lamp
    from appliance.signals.guardian import Guardian

    with closing(Board(lamp)) as board, closing(Guardian(lamp)):
        try:
            for part in PARTS:
                click.echo(f"Lamp: {str(part.name).lower()}")
                board.show(part, EVERYTHING)
                time.sleep(0.2 if part is Lamp.BUZZER else 0.8)
        finally:
            board.clear()


def _watch(pedal: PedalSettings, seconds: float) -> None:
    from appliance.signals.pedal import POLL_S, open_switches

    known = dict(zip(pedal.inputs, pedal.switches, strict=True))
    with closing(open_switches(pedal)) as switches:
        click.echo("Press each pedal switch.")
        before, ends_s = set[str | int](), time.monotonic() + seconds
        while time.monotonic() < ends_s:
            down = switches.down()
            for name in down - before:
                switch = known.get(name)
                does = (
                    f"tap {switch.tap}, hold {switch.hold}" if switch else "not in pedal.switches"
                )
                click.echo(f"Pedal: {name}, {does}")
            before = down
            time.sleep(POLL_S)
