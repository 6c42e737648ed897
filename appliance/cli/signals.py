"""The technician's check of the lamp's and the pedal's wiring."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from appliance.cli.options import with_settings
from appliance.errors import UserError

if TYPE_CHECKING:
    from appliance.settings.model import Settings


@click.command()
@click.option(
    "--seconds", type=click.FloatRange(0, 3600), default=15, show_default=True,
    help="How long to watch the pedal.",
)  # fmt: skip
@click.option("--off", is_flag=True, help="Only switch the lamp off, if there is one.")
@with_settings
def signals(settings: Settings, seconds: float, off: bool) -> None:
    """Switch on each part of the lamp in turn, then name each pedal switch that is pressed."""
    from appliance.signals.lamp_reset import switch_off
    from appliance.signals.wiring_check import cycle_lamp, explaining_device_errors, watch_pedal

    lamp, pedal = settings.lamp, settings.pedal
    if off:
        if lamp.port and Path(lamp.port).exists():
            with explaining_device_errors(lamp.port):
                switch_off(lamp)
        return
    if not (lamp.port or pedal.device):
        raise UserError("there is nothing to check; set lamp.port or pedal.device in --config")
    if lamp.port:
        with explaining_device_errors(lamp.port):
            cycle_lamp(lamp, click.echo)
    if pedal.device:
        with explaining_device_errors(pedal.device):
            watch_pedal(pedal, seconds, click.echo)
