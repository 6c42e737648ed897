"""Commands for backups and retention."""

from __future__ import annotations

import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from appliance.cli.options import PATH, at_low_priority, with_settings
from appliance.clinical.wording import counted
from appliance.errors import UserError

if TYPE_CHECKING:
    from appliance.settings.model import Settings

_backup_argument = click.argument("place", metavar="BACKUP", type=PATH)


@click.command()
@click.option("--out", type=PATH, required=True, help="The folder to write into.")
@click.option("--accept-loss", is_flag=True, help="Log as lost the pruned exams that it lacks.")
@with_settings
@at_low_priority
def backup(settings: Settings, out: Path, accept_loss: bool) -> None:
    """Copy the whole record, identities included. Only what has changed is written."""
    from appliance.export.backup import back_up

    outcome = back_up(settings.data_dir, out, accept_loss=accept_loss)
    outcome.raise_problems("backup")
    click.echo(f"{out} holds {counted(len(outcome.written), 'exam')} of this record, read back")


@click.command()
@_backup_argument
@click.option("--box", "boxes", multiple=True, help="Which box's, of several. May be repeated.")
@with_settings
@at_low_priority
def restore(settings: Settings, place: Path, boxes: tuple[str, ...]) -> None:
    """Add to the record whatever BACKUP, or a damaged-N folder, has and it lacks."""
    from appliance.export.restore import WhichBoxError, restore

    try:
        mended, problems = restore(settings.data_dir, place, boxes)
    except WhichBoxError as several:
        if not sys.stdin.isatty():
            raise
        for number, (box, words) in enumerate(several.boxes.items(), 1):
            click.echo(f"{number}. Box {box}: {words}")
        number = click.prompt("Which box", type=click.IntRange(1, len(several.boxes)))
        mended, problems = restore(settings.data_dir, place, [list(several.boxes)[number - 1]])
    click.echo(f"Restored or mended {counted(mended, 'exam')}")
    if problems:
        raise UserError(f"damaged exams were passed over, first: {problems[0]}; try another backup")


@click.command()
@_backup_argument
@click.option(
    "--keep-days", type=click.IntRange(1, 36500), required=True, help="Keep exams this young."
)
@click.option(
    "--trust-dates", is_flag=True, help="You have checked the clock and the exams' dates."
)
@with_settings
@at_low_priority
def prune(settings: Settings, place: Path, keep_days: int, trust_dates: bool) -> None:
    """Remove old exams that BACKUP holds in full, leaving a signed tombstone for each."""
    from appliance.export.retention import UNCERTAIN_AGE, prune

    today = datetime.now().astimezone()
    removed, kept = prune(settings.data_dir, place, keep_days, today, trust_dates)
    if any(reason.endswith(UNCERTAIN_AGE) for reason in kept):
        kept.append("If the clock and those exams' dates are right, add --trust-dates")
    click.echo("\n".join([*kept, f"Removed {counted(len(removed), 'exam')}"]))


@click.command("confirm-date")
@click.argument("today", type=click.DateTime(["%Y-%m-%d"]))
@with_settings
def confirm_date(settings: Settings, today: datetime) -> None:
    """Vouch for the box's clock by giving TODAY's date, as after months with no exam."""
    from appliance.records.reviews import confirm_date

    if today.date() != (shown := datetime.now().date()):
        raise UserError(f"the box's clock says {shown}; set it with `timedatectl set-time`")
    confirm_date(settings.data_dir)
    click.echo("Exams from now on are dated with no doubt")
