"""Commands that check a box and fit it to its processor."""

from __future__ import annotations

import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from appliance.cli.options import PATH, config_path, json_option, print_json, with_settings
from appliance.errors import UserError
from appliance.files import require_writable

if TYPE_CHECKING:
    from appliance.commissioning.checks import Checks
    from appliance.settings.model import Settings

_STYLES = {"passed": "green", "failed": "bold red", "not_checked": "yellow", "not_fitted": "dim"}
_CARD_S, _VIDEO_S, _SHOWN_S = 15, 60, 30
_ADVICE = "Enter a made-up patient with the longest name, and keep the scope moving inside a fist."


@click.command()
@click.option("--report", type=PATH, help="Write a commissioning report to this PDF.")
@click.option(
    "--seconds", type=click.FloatRange(0.2, 600), default=4, show_default=True,
    help="How long to measure the card, and then the speed.",
)  # fmt: skip
@json_option
@with_settings
def doctor(settings: Settings, report: Path | None, seconds: float, as_json: bool) -> None:
    """Check every part of the box, and give a remedy for each that fails."""
    from appliance.commissioning.checks import verdict
    from appliance.commissioning.doctor import diagnose
    from appliance.commissioning.report import commissioning_pdf
    from appliance.files import write_synced
    from appliance.terminal import console

    if report:
        require_writable(report, ".pdf")
    with console.status("Checking") as status:
        found = diagnose(
            settings, seconds, on_check=lambda name: status.update(f"Checking: {name}")
        )
    if as_json:
        print_json(found.as_json())
    else:
        _print_checks(found.checks)
    if report:
        write_synced(report, commissioning_pdf(found))
        click.echo(f"Report: {report}", err=as_json)
    if verdict(found.checks) == "failed":
        sys.exit(1)


@click.command()
@click.argument("recording", type=PATH, required=False)
@click.option("--out", type=PATH, help="The new profile; by default, beside the config file.")
@click.option("--use", is_flag=True, help="Set screen.profile to it in the config file.")
@click.option("--new-card", is_flag=True, help="Check a replaced card, and then set it in use.")
@click.option("--device", type=PATH, help="With --new-card, which of several it is.")
@click.option(
    "--seconds", type=click.FloatRange(0.2, 3600),
    help=f"How long to look: {_CARD_S} at a card and {_VIDEO_S} at a video, by default.",
)  # fmt: skip
@json_option
@with_settings
def calibrate(
    settings: Settings,
    recording: Path | None,
    out: Path | None,
    use: bool,
    new_card: bool,
    device: Path | None,
    seconds: float | None,
    as_json: bool,
) -> None:
    """Find the picture and the text on the processor's screen, and write a profile.

    It looks at the capture device, or at a video, an image or a folder of images.
    """
    from appliance.commissioning import calibration, service

    if new_card and (recording or out or use):
        raise click.UsageError("--new-card takes no recording, --out or --use.")
    if device and not new_card:
        raise click.UsageError("--device goes with --new-card.")
    config = config_path()
    if (use or new_card) and not config:
        raise UserError("there is no config file to amend; give --config")
    if not recording and service.is_running(settings.data_dir):
        raise UserError(f"the service is running, and holds the card; {service.STOP}")
    seconds = seconds or (_VIDEO_S if recording else _CARD_S)
    if config and new_card:
        _replace_card(settings, config, device, seconds, as_json)
    else:
        out = out or calibration.unused_profile_name(config.parent if config else Path())
        _write_profile(settings, recording, seconds, out, config if use else None, as_json)


def _write_profile(
    settings: Settings,
    recording: Path | None,
    seconds: float,
    out: Path,
    config: Path | None,
    as_json: bool,
) -> None:
    from appliance.capture.device import CaptureDevice
    from appliance.capture.video import open_recording
    from appliance.commissioning import calibration, preview, service
    from appliance.overlay.monitor import Monitor
    from appliance.terminal import console

    calibration.require_new_profile(out)
    if recording:
        source = open_recording(recording, settings.capture)
    else:
        source = CaptureDevice(settings.capture)
        console.print(f"Looking for {seconds:g} s. {_ADVICE}")
    with console.status("Looking"):
        found = calibration.write_profile(source, seconds, out, config)
    profile, plan = found.profile, found.plan
    if not found.scene_moved:
        console.print(
            "The scene hardly moved, so faint text over the picture may have been missed."
        )
    if as_json:
        said = {"profile": str(out), "plan": str(plan), "in_use": bool(config)}
        said["scene_moved"] = found.scene_moved
        print_json(said | profile.model_dump(mode="json", exclude_unset=True))
        return
    click.echo(f"{preview.plan_in_letters(profile)}\n{preview.described(profile)}")
    click.echo(f"Profile: {out}\nPlan: {plan}")
    click.echo(
        f"{config} now uses it, from the service's next start."
        if config
        else f'To use it, set screen.profile = "{out.resolve()}".'
    )
    with suppress(UserError, OSError):  # there may be no monitor
        if sys.stdout.isatty() and not service.is_running(settings.data_dir):
            with closing(Monitor(settings.monitor.fullscreen and not recording)) as monitor:
                click.echo(f"The monitor shows it on the real screen, for {_SHOWN_S} s.")
                preview.show_on(monitor, profile, found.last_screen, _SHOWN_S)


def _replace_card(
    settings: Settings, config: Path, device: Path | None, seconds: float, as_json: bool
) -> None:
    from appliance.commissioning.checks import listed, verdict
    from appliance.commissioning.new_card import blocking_checks, check_new_card, choose_card
    from appliance.settings.editing import amend_config
    from appliance.terminal import console

    link = choose_card(device)
    console.print(f"Looking at {link} for {seconds:g} s. {_ADVICE}")
    with console.status("Looking"):
        checks = check_new_card(settings, link, seconds)
    if not (blocked := blocking_checks(checks, settings.screen.profile != "auto")):
        amend_config(config, {"capture.device": str(link)})
    if as_json:
        outcome = {"device": str(link), "amended": not blocked, "verdict": verdict(checks)}
        print_json(outcome | {"checks": listed(checks)})
    else:
        _print_checks(checks)
    if blocked:
        raise UserError(f"{config} is unchanged; mend {', '.join(blocked)}, and run this again")
    click.echo(f"{config} now uses {link}. Run `gastrowatch doctor`.", err=as_json)


def _print_checks(checks: Checks) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from appliance.commissioning.checks import WORDS, summary

    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for name, result in checks.items():
        said = Text(result.figure)
        said.append(f"\nRemedy: {result.remedy}" if result.remedy else "", "bold")
        table.add_row(name, Text(WORDS[result.status], _STYLES[result.status]), said)
    Console(markup=False, highlight=False, emoji=False).print(table, summary(checks), sep="\n")
