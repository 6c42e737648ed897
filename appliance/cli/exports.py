"""Commands that take the record elsewhere, and check it."""

from __future__ import annotations

from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from appliance.cli.options import (
    PATH,
    at_low_priority,
    day_options,
    identified_option,
    json_option,
    print_json,
    with_settings,
)
from appliance.clinical.wording import counted
from appliance.errors import UserError

if TYPE_CHECKING:
    from datetime import date

    from appliance.settings.model import Settings

_out_option = click.option("--out", type=PATH, required=True, help="The folder to write into.")


@click.command()
@click.argument("exam_ids", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Export every exam.")
@day_options
@_out_option
@identified_option
@click.option(
    "--format", "formats", type=click.Choice(["json", "pdf", "csv", "dicom", "fhir"]),
    multiple=True,
    help="Only these, in place of all but fhir. JSON and photos always come. May be repeated.",
)  # fmt: skip
@json_option
@with_settings
@at_low_priority
def export(
    settings: Settings,
    exam_ids: tuple[str, ...],
    everything: bool,
    days: tuple[date | None, date | None],
    out: Path,
    identified: bool,
    formats: tuple[str, ...],
    as_json: bool,
) -> None:
    """Write exams as a signed bundle, with a PDF, JSON, DICOM and CSV."""
    from appliance.export.exporter import FORMATS, Exporter
    from appliance.records.reader import Selection, read_record

    if everything + bool(exam_ids) + any(days) != 1:
        raise click.UsageError("Give exam ids, or --from and --to, or --all.")
    wanted = set(formats or FORMATS) - {"json"}
    exporter = Exporter(settings.data_dir, identified, wanted, fhir=settings.fhir)
    with read_record(settings.data_dir) as record:
        chosen = list(dict.fromkeys(map(record.find, exam_ids))) or record.ids(Selection(*days))
    outcome = exporter.export(chosen, out)
    if as_json:
        print_json(list(map(str, outcome.written)))
    else:
        click.echo(f"Exported {counted(len(outcome.written), 'exam')} to {out}")
    outcome.raise_problems()


@click.command()
@click.argument("bundle", type=PATH, required=False)
@click.option(
    "--device",
    "devices",
    multiple=True,
    help="Fail unless only this box signed it. May be repeated.",
)
@json_option
@with_settings
@at_low_priority
def verify(
    settings: Settings, bundle: Path | None, devices: tuple[str, ...], as_json: bool
) -> None:
    """Check the record, or a BUNDLE, and name whatever was edited, removed or reordered."""
    from appliance.export.bundle import verify_bundles
    from appliance.records.verify import verify_record

    verdicts = verify_bundles(bundle) if bundle else [verify_record(settings.data_dir)]
    problems = [problem for verdict in verdicts for problem in verdict.problems]
    signers = [signer for verdict in verdicts for signer in (verdict.device, *verdict.erased_by)]
    others = [s for s in signers if devices and s not in [d.lower() for d in devices]]
    problems += [
        f"it was signed by the box {other}, not {' or '.join(devices)}" for other in others
    ]
    if as_json:
        print_json(
            {"intact": not problems, "problems": problems, "sources": list(map(asdict, verdicts))}
        )
    else:
        intact = (
            f"Intact: {counted(v.exams, 'exam')}, signed by the box {v.device}"
            + "".join(f"; names were erased by the box {other}" for other in v.erased_by)
            for v in verdicts
        )
        click.echo("\n".join(problems or intact))
    if problems:
        raise UserError(
            f"{counted(len(problems), 'problem')}, first: {problems[0]}; compare with a backup"
        )


@click.command()
@click.argument("exam_ids", nargs=-1)
@with_settings
@at_low_priority
def send(settings: Settings, exam_ids: tuple[str, ...]) -> None:
    """Queue these exams for the PACS and the FHIR server, and try all that are waiting."""
    from appliance.jobs import outbox, storage_commitment
    from appliance.records.deliveries import TITLES, waiting
    from appliance.records.reader import read_record

    with read_record(settings.data_dir) as record:
        for exam_id in exam_ids:
            outbox.enqueue(settings, record.exam(record.find(exam_id)))
    with closing(storage_commitment.Listener(settings)) as listener:
        with suppress(OSError):  # the service has the port, and hears for us
            listener.listen()
        tries = [item for to in TITLES for item in outbox.send_waiting(settings, to, False).items()]
    failures = {exam_id: error for exam_id, error in tries if error}
    errors = [f"exam {exam_id[:8]}: {error}" for exam_id, error in failures.items()]
    left = {exam_id for to in TITLES for exam_id in waiting(settings.data_dir, to)}
    click.echo(f"Sent {len(dict(tries)) - len(failures)}; {len(left)} waiting")
    if errors:
        raise UserError(errors[0])


@click.command("data-set")
@day_options
@_out_option
@with_settings
@at_low_priority
def data_set(settings: Settings, days: tuple[date | None, date | None], out: Path) -> None:
    """Write the reviewed photos, with a recipe that trains a pack on them."""
    from appliance.export.data_set import export_data_set
    from appliance.records.reader import Selection, read_record

    with read_record(settings.data_dir) as record:
        chosen = record.ids(Selection(*days))
    counts = export_data_set(settings.data_dir, chosen, out)
    click.echo(
        f"Photos: {counts['sites']} of sites, {counts['lesions']} of findings. See recipe.toml"
    )


@click.command()
@click.argument("bundles", type=PATH, nargs=-1)
@click.option("--recordings", is_flag=True, help="Of imported recordings, and not of live exams.")
@day_options
@click.option(
    "--out", type=PATH, help="Write audit.html, audit.pdf and audit.csv into this folder."
)
@identified_option
@json_option
@with_settings
@at_low_priority
def audit(
    settings: Settings,
    bundles: tuple[Path, ...],
    recordings: bool,
    days: tuple[date | None, date | None],
    out: Path | None,
    identified: bool,
    as_json: bool,
) -> None:
    """Give the unit's figures, from this box's record or from several boxes' BUNDLES."""
    from appliance.audit.figures import audit_of
    from appliance.audit.presenting import audit_csv, audit_html
    from appliance.audit.tallies import tallies_of_bundles
    from appliance.audit.tally_cache import tallies_for_audit
    from appliance.cli.printing import print_audit

    tallies = (
        tallies_of_bundles(bundles, identified)
        if bundles
        else tallies_for_audit(settings.data_dir, identified, recordings)
    )
    found = audit_of(tallies, *days, settings.targets, recordings=recordings)
    if out:
        from appliance.audit.pdf import audit_pdf

        out.mkdir(parents=True, exist_ok=True)
        (out / "audit.html").write_text(audit_html(found), encoding="utf-8")
        (out / "audit.pdf").write_bytes(audit_pdf(found))
        (out / "audit.csv").write_bytes(audit_csv(found))
    (print_json if as_json else print_audit)(found)
