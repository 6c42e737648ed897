"""Commands that read the record."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from appliance.cli.options import PATH, json_option, print_json, with_settings
from appliance.errors import UserError

if TYPE_CHECKING:
    from appliance.settings import Settings


@click.command()
@click.argument("exam_id", required=False)
@json_option
@with_settings
def exams(settings: Settings, exam_id: str | None, as_json: bool) -> None:
    """List the recorded exams, or show the one whose id starts with EXAM_ID."""
    from appliance.cli.tables import print_exam, print_exams
    from appliance.records.reader import read_record

    with read_record(settings.data_dir) as record:
        found = [
            record.exam(name) for name in ([record.find(exam_id)] if exam_id else record.ids())
        ]
    if as_json:
        print_json(found)
    elif exam_id:
        print_exam(found[0])
    else:
        print_exams(found)


@click.command()
@click.argument("exam_ids", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Export every exam.")
@click.option("--out", type=PATH, required=True, help="The folder to write into.")
@json_option
@with_settings
def export(
    settings: Settings, exam_ids: tuple[str, ...], everything: bool, out: Path, as_json: bool
) -> None:
    """Write exams as JSON with their photos and clips, a folder for each."""
    from appliance.export.json_folder import export_exam
    from appliance.records.reader import read_record
    from appliance.terminal import track

    if everything == bool(exam_ids):
        raise click.UsageError("Give exam ids or --all.")
    written, lost = [], []
    with read_record(settings.data_dir) as record:
        for exam_id in track(
            record.ids() if everything else list(map(record.find, exam_ids)), "Exporting"
        ):
            path, lost_photos = export_exam(record.exam(exam_id), settings.data_dir, out)
            written.append(str(path))
            lost += lost_photos
    if as_json:
        print_json(written)
    else:
        click.echo(f"Exported {len(written)} exam{'s' * (len(written) != 1)} to {out}")
    if lost:
        raise UserError(
            f"{len(lost)} lost or changed files were left out, first {lost[0]}; "
            "restore them from a backup"
        )


@click.command()
@click.argument("exam_id")
@click.option("--out", type=PATH, required=True, help="The folder to write into.")
@json_option
@with_settings
def explain(settings: Settings, exam_id: str, out: Path, as_json: bool) -> None:
    """Write a page that shows why an exam's findings were made and its sites credited."""
    from appliance.explain.page import Explainer
    from appliance.inference.engine import start_engine
    from appliance.inference.pack import load_pack
    from appliance.records.reader import read_record

    pack = load_pack(settings.pack)
    engine = start_engine(pack, settings.inference)
    with read_record(settings.data_dir) as record:
        explainer = Explainer(record, settings.data_dir, engine, pack.title)
        document = explainer.explain(record.find(exam_id), out)
    if as_json:
        print_json(document)
    else:
        click.echo(f"Open {document['page']}")
