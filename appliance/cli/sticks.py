"""Commands for USB sticks."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from appliance.cli.options import PATH, identified_option, with_settings

if TYPE_CHECKING:
    from appliance.settings.model import Settings


@click.group()
def sticks() -> None:
    """USB sticks that the box exports to when they are inserted."""


@sticks.command()
@click.argument("mount", type=PATH)
@identified_option
@with_settings
def enrol(settings: Settings, mount: Path, identified: bool) -> None:
    """Enrol the stick that is mounted at MOUNT."""
    from appliance.jobs import usb_export

    click.echo(f"Enrolled as {usb_export.enrol(settings.data_dir, mount, identified)}")


@sticks.command("list")
@with_settings
def list_sticks(settings: Settings) -> None:
    """Name each enrolled stick."""
    from appliance.jobs import usb_export

    for name, enrolled_at, identified in usb_export.enrolled(settings.data_dir):
        click.echo(f"{name} {enrolled_at[:10]} {'identities' if identified else 'pseudonyms'}")


@sticks.command()
@click.argument("stick_id")
@with_settings
def revoke(settings: Settings, stick_id: str) -> None:
    """Stop exporting to a stick."""
    from appliance.jobs import usb_export

    usb_export.revoke(settings.data_dir, stick_id)
