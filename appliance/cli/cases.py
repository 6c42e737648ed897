"""Commands for the expected cases, and for the identity of exams."""

from __future__ import annotations

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import click

from appliance.cli.options import PATH, json_option, print_json, with_settings
from appliance.clinical.wording import counted
from appliance.errors import UserError

if TYPE_CHECKING:
    from appliance.settings.model import Settings


@click.group()
def cases() -> None:
    """The cases that are expected, and the identity of exams."""


@cases.command("import")
@click.argument("file", type=PATH)
@json_option
@with_settings
def import_list(settings: Settings, file: Path, as_json: bool) -> None:
    """Replace the list of expected cases with a workbook or a CSV file."""
    from appliance.cases.csv_list import LARGEST_BYTES, read_list
    from appliance.records.case_list import replace_list

    with file.open("rb") as opened:
        found = read_list(opened.read(LARGEST_BYTES + 1), str(file), settings.code_page)
    replace_list(settings.data_dir, "csv", found.cases)
    if as_json:
        print_json([case.model_dump(mode="json") for case in found.cases])
    click.echo(found.as_read, err=as_json)


@cases.command()
@with_settings
def fetch(settings: Settings) -> None:
    """Fetch today's endoscopies from the DICOM worklist."""
    from appliance.cases.worklist import refresh_worklist

    count, left_out = refresh_worklist(settings, date.today())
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
    from appliance.clinical.identity import identity_of
    from appliance.records import narrative
    from appliance.records.case_list import corrected, filled_in
    from appliance.records.reader import read_record
    from appliance.records.review_model import Case
    from appliance.records.reviews import attach_case

    with read_record(settings.data_dir) as record:
        exam = record.exam(record.find(exam_id))
    # With nobody to look, a new number may be another patient's, so it keeps nothing of the old.
    fill = filled_in if yes else corrected
    case = fill(settings.data_dir, identity_of(given, "the case"), exam.case)
    who = narrative.case_particulars(Case.of(case))
    click.echo("\n".join(f"{name}: {value}" for name, value in who.items()))
    if not yes:
        click.confirm(f"Is this the exam of {narrative.when(exam)}?", abort=True)
    attach_case(settings.data_dir, exam.id, case, "command line")


@cases.command()
@click.argument("exam_id", default="")
@click.option("--patient-id", default="", help="In place of one of the patient's exams.")
@click.option("--dry-run", is_flag=True, help="Only show what it would reach.")
@click.option("--yes", is_flag=True, help="Erase without being asked.")
@with_settings
def erase(settings: Settings, exam_id: str, patient_id: str, dry_run: bool, yes: bool) -> None:
    """Erase the patient of an exam from the record and its backups. The rest still verifies."""
    from appliance.clinical.identity import identity_of
    from appliance.export import erasing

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
