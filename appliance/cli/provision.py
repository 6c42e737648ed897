"""Commands that install, update and retire a box."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from appliance.cli.options import PATH, json_option, print_json, with_settings
from appliance.clinical.wording import counted
from appliance.errors import UserError

if TYPE_CHECKING:
    from appliance.provision.box import Box
    from appliance.settings.model import Settings

_TITLES = {
    "device": "Device id", "room": "Room", "time_zone": "Time zone", "version": "Version",
    "other_version": "Other slot", "phase": "State", "console": "Console",
    "direct_cable": "Direct cable", "certificate": "Certificate", "signers": "Updates from",
    "login": "Login", "password": "Password",
}  # fmt: skip


def _with_box(command: Callable[..., Any]) -> Callable[..., Any]:
    @click.option(
        "--root", type=PATH, default="/", envvar="GASTROWATCH_ROOT",
        help="Use a box in this folder, for tests. The system is left alone.",
    )  # fmt: skip
    @wraps(command)
    def locate(root: Path, **rest: Any) -> Any:
        from appliance.provision.box import Box

        return command(box=Box(root), **rest)

    return locate


def _print_status(status: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(status)
        return
    for key, title in _TITLES.items():
        if value := status.get(key):
            click.echo(f"{title:<13}{' '.join(value) if isinstance(value, list) else value}")


@click.group(epilog="For a forgotten password, see `users reset`.")
def provision() -> None:
    """Install, update, clone and retire a box that has no internet."""


@provision.command()
@click.argument("file", type=PATH)
def keygen(file: Path) -> None:
    """Make the key that signs bundles. Keep it safe, and off the boxes."""
    from appliance.records.keys import SigningKey

    if file.exists():
        raise UserError(f"{file} is already there, and boxes may trust it; give a new file's name")
    click.echo(SigningKey(file).public)


@provision.command()
@click.argument("platform", type=click.Choice(["x86-64", "jetpack6", "jetpack7"]))
@click.option("--key", type=PATH, required=True, help="A key from `provision keygen`.")
@click.option("--out", type=PATH, default="dist", show_default=True, help="Where to put it.")
@click.option("--source", type=PATH, default=".", help="The checkout, if it is not this folder.")
@click.option(
    "--python", type=click.Choice(["3.10", "3.11", "3.12", "3.13", "3.14"]),
    help="The box's Python, if it is not the platform's usual one.",
)  # fmt: skip
@click.option(
    "--apt", "apt_settings", type=PATH,
    help="A copy of the box's /etc/apt, to fetch its packages on a machine that is unlike it.",
)  # fmt: skip
def bundle(
    platform: str, key: Path, out: Path, source: Path, python: str | None, apt_settings: Path | None
) -> None:
    """Build a signed folder that installs or updates a box with no internet."""
    from appliance.provision.building import build_bundle
    from appliance.records.keys import SigningKey

    if not key.is_file():
        raise UserError(f"there is no key at {key}; make one with `provision keygen`")
    folder, release = build_bundle(source, platform, python, SigningKey(key), out, apt_settings)
    click.echo(f"{folder}: {release.size / 1e6:.0f} MB, for {release.runs_on}")
    if not release.packages_for:
        needed = " ".join(release.packages)
        click.echo(f"It has no system packages. Add --apt, or see that the box has {needed}")


@provision.command()
@click.argument("bundle", type=PATH, required=False)
@click.option("--room", help="Stored with each exam.")
@click.option("--time-zone", help="Such as Europe/London.")
@click.option(
    "--network", metavar="dhcp|ADDRESS/PREFIX|keep|none",
    help="dhcp at first. keep leaves the network as it is; none keeps the console off it.",
)  # fmt: skip
@click.option("--gateway", help="With a fixed address.")
@click.option("--backend", type=click.Choice(["cpu", "cuda", "tensorrt"]))
@click.option("--from", "clone", type=PATH, help="Settings that `provision clone` wrote.")
@click.option("--login", default="technician", show_default=True, help="The first login's name.")
@json_option
@_with_box
def install(
    box: Box,
    bundle: Path | None,
    network: str | None,
    gateway: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Set up this box from BUNDLE. Run again, it changes only what is given."""
    from appliance.provision import installing, service
    from appliance.provision.network import network_of
    from appliance.provision.status import status_of

    wanted = network_of(network or "dhcp", gateway) if network or gateway else None
    label = installing.install(box, bundle, installing.InstallOptions(network=wanted, **given))
    try:
        _print_status(status_of(box) | label | {"phase": None}, as_json)
        if "password" in label and not as_json and box.is_real:
            click.pause("Note the password. Then press a key, and gastrowatch takes the monitor.")
    finally:
        service.start(box)


@provision.command()
@click.argument("bundle", type=PATH)
@click.option("--allow-older", is_flag=True, help="Accept a release older than the installed one.")
@click.option("--one-way", is_flag=True, help="Accept one that cannot be rolled back.")
@_with_box
def update(box: Box, bundle: Path, allow_older: bool, one_way: bool) -> None:
    """Move to a signed BUNDLE between exams, or stay as before if it fails its tests."""
    from appliance.provision import updating

    click.echo(updating.update(box, bundle, allow_older, one_way))


@provision.command()
@_with_box
def rollback(box: Box) -> None:
    """Go back to the release in the other slot. Every exam stays."""
    from appliance.provision.updating import roll_back

    click.echo(roll_back(box))


@provision.command()
@json_option
@_with_box
def status(box: Box, as_json: bool) -> None:
    """Give the box's id, releases and addresses."""
    from appliance.provision.status import status_of

    _print_status(status_of(box), as_json)


@provision.command("self-test")
@click.option("--keep", is_flag=True, hidden=True)
@click.option("--again", is_flag=True, hidden=True)
@json_option
@with_settings
def self_test(settings: Settings, keep: bool, again: bool, as_json: bool) -> None:
    """Try the engines and the monitor, and a SIMULATED exam in a copy of the record."""
    from appliance.provision import selftest

    result = selftest.self_test(settings, keep, again)
    if as_json:
        print_json(result)
    else:
        if fault := result["monitor_fault"]:
            raise UserError(fault)
        words = "Version {version} passed, on {backend} in {precision}. The monitor {monitor}"
        click.echo(words.format(**result))


@provision.command(hidden=True)
@with_settings
def identify(settings: Settings) -> None:
    """The part of an install that runs as the record's owner."""
    from appliance.provision import status

    print_json(status.identify(settings))


@provision.command()
@click.argument("folder", type=PATH)
@_with_box
def clone(box: Box, folder: Path) -> None:
    """Write this box's settings to FOLDER for the next, without keys, logins or device paths."""
    from appliance.provision import cloning

    box.require_installed()
    left_out = ", ".join(cloning.clone(box.config, folder))
    click.echo(f"Install the next box with --from {folder}. Left out: {left_out}")


@provision.command()
@click.argument("file", type=PATH)
@_with_box
def support(box: Box, file: Path) -> None:
    """Write a zip FILE of settings, checks and logs, with no patient data."""
    from appliance.provision.support import write_support_bundle

    click.echo(f"{file} holds {', '.join(write_support_bundle(box, file))}")


@provision.command()
@click.argument("device_id")
@click.option("--backup", type=PATH, help="First back the record up here, and read it back.")
@click.option("--no-backup", is_flag=True, help="Destroy the record without a last backup.")
@_with_box
def wipe(box: Box, device_id: str, backup: Path | None, no_backup: bool) -> None:
    """Destroy the record, keys, logins and settings of the box DEVICE_ID, for good."""
    from appliance.provision import wiping

    if bool(backup) == no_backup:
        raise click.UsageError("Give either --backup or --no-backup.")
    click.echo(f"Overwrote {counted(wiping.wipe(box, device_id, backup), 'file')}, and uninstalled")
    click.echo("Flash memory can keep old copies: erase the whole drive before the box leaves")
