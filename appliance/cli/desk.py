"""Commands for the console, its logins, the day's cases and USB sticks."""

from __future__ import annotations

import sys
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import click

from appliance.cli.options import PATH, identified_option, json_option, print_json, with_settings
from appliance.errors import UserError
from appliance.wording import counted

if TYPE_CHECKING:
    from appliance.settings import Settings


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), help="In place of console.port.")
@with_settings
def console(settings: Settings, port: int | None) -> None:
    """Serve the console by itself. `run` serves it too."""
    from appliance.console.server import serve

    wanted = settings.console.model_copy(
        update={"enabled": True, "port": port or settings.console.port}
    )
    serve(settings.model_copy(update={"console": wanted}))


@click.group()
def users() -> None:
    """The console's logins."""


@users.command("add")
@click.argument("name")
@click.option("--role", type=click.Choice(["clinician", "auditor", "technician"]), required=True)
@click.option("--generate", is_flag=True, help="Make up the password, and print it.")
@with_settings
def add_user(settings: Settings, name: str, role: str, generate: bool) -> None:
    """Add a login, or give one a new password and role. The password is read from stdin."""
    from appliance.console.accounts import new_password, set_user

    if generate:
        password = new_password()
    elif sys.stdin.isatty():
        password = click.prompt("Password", hide_input=True, confirmation_prompt=True)
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    set_user(settings.data_dir, name, role, password)
    click.echo(f"{name} may sign in as {role}" + f", with the password {password}" * generate)


@users.command("reset")
@click.argument("name")
@with_settings
def reset_user(settings: Settings, name: str) -> None:
    """Replace a forgotten password with a new one, and print it. The access log says so."""
    from appliance.console.accounts import reset_password

    click.echo(f"{name} may sign in with the password {reset_password(settings.data_dir, name)}")


@users.command("remove")
@click.argument("name")
@with_settings
def remove_user(settings: Settings, name: str) -> None:
    """Remove a login, which ends its sessions."""
    from appliance.console import accounts

    accounts.remove_user(settings.data_dir, name)


@users.command("list")
@with_settings
def list_users(settings: Settings) -> None:
    """Name each login and its role."""
    from appliance.console.accounts import all_users

    for user in all_users(settings.data_dir):
        click.echo(f"{user.name} {user.role}")


@click.group()
def cases() -> None:
    """The cases that are expected, and the identity of exams."""


@cases.command("import")
@click.argument("file", type=PATH)
@json_option
@with_settings
def import_list(settings: Settings, file: Path, as_json: bool) -> None:
    """Replace the list of expected cases with a CSV file."""
    from appliance.cases.csv_list import LARGEST_BYTES, read_list
    from appliance.records.listing import replace_list

    with file.open("rb") as opened:
        found = read_list(opened.read(LARGEST_BYTES + 1), str(file))
    replace_list(settings.data_dir, "csv", found)
    if as_json:
        print_json([case.model_dump(mode="json") for case in found])
    else:
        click.echo(f"Listed {counted(len(found), 'case')}")


@cases.command()
@with_settings
def fetch(settings: Settings) -> None:
    """Fetch today's endoscopies from the DICOM worklist."""
    from appliance.cases.worklist import refresh_worklist

    count, left_out = refresh_worklist(settings.data_dir, settings.dicom, date.today())
    click.echo(f"Listed {counted(count, 'case')}")
    if left_out:
        raise UserError(f"{len(left_out)} more were left out, first: {left_out[0]}")


@cases.command()
@click.argument("exam_id")
@click.argument("accession")
@click.option("--endoscopist", default="")
@click.option("--patient-id", default="")
@click.option("--patient-name", default="", help="As Family^Given.")
@click.option("--yes", is_flag=True, help="Confirm without being asked.")
@with_settings
def attach(settings: Settings, exam_id: str, yes: bool, **given: str) -> None:
    """Give a finished exam its case, filled in from the list."""
    from appliance.identity import identity_of
    from appliance.records import narrative
    from appliance.records.listing import filled_in
    from appliance.records.reader import read_record
    from appliance.records.reviews import attach_case

    with read_record(settings.data_dir) as record:
        exam = record.exam(record.find(exam_id))
    case = filled_in(settings.data_dir, identity_of(given, "the case"), exam["case"])
    who = narrative.particulars({"case": case.model_dump(mode="json")})
    click.echo("\n".join(f"{name}: {value}" for name, value in who.items()))
    if not yes:
        click.confirm(f"Is this the exam of {narrative.when(exam)}?", abort=True)
    attach_case(settings.data_dir, exam["id"], case, "command line")


@cases.command()
@click.argument("exam_id", default="")
@click.option("--patient-id", default="", help="In place of one of the patient's exams.")
@click.option("--dry-run", is_flag=True, help="Only show what it would reach.")
@click.option("--yes", is_flag=True, help="Erase without being asked.")
@with_settings
def erase(settings: Settings, exam_id: str, patient_id: str, dry_run: bool, yes: bool) -> None:
    """Erase the patient of an exam from the record and its backups. The rest still verifies."""
    from appliance.export import erasing
    from appliance.identity import identity_of

    if bool(exam_id) == bool(patient_id):
        raise click.UsageError("Give an exam's id, or --patient-id.")
    patient_id = identity_of({"patient_id": patient_id}, "--patient-id").patient_id
    plan = erasing.plan_erasure(
        settings.data_dir, exam_id, patient_id, settings.storage.backup_places
    )
    click.echo("\n".join(plan.lines))
    if dry_run or not (yes or click.confirm("Erase these for good?", abort=True)):
        return
    problems = erasing.erase(settings.data_dir, plan)
    click.echo(f"Erased from {counted(len(plan.exams), 'exam')}")
    if problems:
        raise UserError(f"a copy was not reached, and will be tried again: {problems[0]}")


@click.group()
def sticks() -> None:
    """USB sticks that the box exports to when they are inserted."""


@sticks.command()
@click.argument("mount", type=PATH)
@identified_option
@with_settings
def enrol(settings: Settings, mount: Path, identified: bool) -> None:
    """Enrol the stick that is mounted at MOUNT."""
    from appliance.export import stick

    click.echo(f"Enrolled as {stick.enrol(settings.data_dir, mount, identified)}")


@sticks.command("list")
@with_settings
def list_sticks(settings: Settings) -> None:
    """Name each enrolled stick."""
    from appliance.records.desk import open_desk

    with open_desk(settings.data_dir) as desk:
        for name, enrolled_at, identified in desk.execute("select * from sticks"):
            click.echo(f"{name} {enrolled_at[:10]} {'identities' if identified else 'pseudonyms'}")


@sticks.command()
@click.argument("stick_id")
@with_settings
def revoke(settings: Settings, stick_id: str) -> None:
    """Stop exporting to a stick."""
    from appliance.records.desk import open_desk

    with open_desk(settings.data_dir) as desk:
        if not desk.execute("delete from sticks where id = ?", [stick_id]).rowcount:
            raise UserError(f"no stick {stick_id} is enrolled; see `sticks list`")
