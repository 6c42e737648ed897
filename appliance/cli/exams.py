"""Commands that read the record."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from appliance.cli.options import (
    PATH,
    complain,
    day_options,
    json_option,
    print_json,
    print_json_list,
    with_settings,
)

if TYPE_CHECKING:
    from datetime import date

    from appliance.settings.model import Settings

_MOST_ROWS = 200


@click.command()
@click.argument("exam_id", required=False)
@day_options
@click.option("--unassigned", is_flag=True, help="Only exams with no accession number.")
@click.option(
    "--last",
    "most",
    type=click.IntRange(1),
    help=f"Only so many; a table has {_MOST_ROWS} unless told.",
)
@json_option
@with_settings
def exams(
    settings: Settings,
    exam_id: str | None,
    days: tuple[date | None, date | None],
    unassigned: bool,
    most: int | None,
    as_json: bool,
) -> None:
    """List the recorded exams, or show the one whose id starts with EXAM_ID."""
    from appliance.cli.printing import print_exam, print_exams
    from appliance.records.reader import Selection, read_record

    with read_record(settings.data_dir) as record:
        chosen = [record.find(exam_id)] if exam_id else record.ids(Selection(*days, unassigned))
        shown = chosen[-(most or (len(chosen) if as_json else _MOST_ROWS)) :]
        found = map(record.exam, shown)
        if as_json:
            print_json_list(exam.model_dump_json() for exam in found)
        elif exam_id:
            print_exam(next(found))
        else:
            print_exams(found, earlier=len(chosen) - len(shown))


@click.command()
@click.argument("exam_id")
@click.option("--out", type=PATH, required=True, help="The folder to write into.")
@json_option
@with_settings
def explain(settings: Settings, exam_id: str, out: Path, as_json: bool) -> None:
    """Write a page that shows why an exam's findings were made and its sites credited."""
    from appliance.explain.page import Explainer
    from appliance.inference.networks import start_networks
    from appliance.inference.pack import load_pack
    from appliance.records.reader import read_record

    pack = load_pack(settings.pack)
    with (
        read_record(settings.data_dir) as record,
        closing(start_networks(pack, settings)) as networks,
    ):
        if networks.fault:
            complain(f"{networks.fault}: {networks.cause}")
        explainer = Explainer(record, settings.data_dir, networks.engine, pack.title)
        document = explainer.explain(record.find(exam_id), out)
    if as_json:
        print_json(document)
    else:
        click.echo(f"Open {document['page']}")
