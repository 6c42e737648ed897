"""The pathologist's commands."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from appliance import bundled
from appliance.cli.options import (
    PATH,
    at_low_priority,
    complain,
    json_option,
    print_json,
    with_settings,
)
from appliance.clinical.histology import CATEGORIES, diagnosis_title, triage_words
from appliance.clinical.wording import NOT_A_DEVICE
from appliance.errors import UserError

if TYPE_CHECKING:
    from appliance.settings.model import Settings

_by_option = click.option("--by", default="command line", help="Who is entering it.")


@click.command()
@click.argument("files", type=click.Path(path_type=Path, readable=False), nargs=-1, required=True)
@click.option(
    "--mpp",
    type=click.FloatRange(0, min_open=True),
    help="Microns a pixel, for files that state none.",
)
@click.option("--out", type=PATH, help="A new folder for the list, the pages and the GeoJSON.")
@click.option("--exam", "exam_id", help="Attach the results to this exam. Needs --jar.")
@click.option("--jar", type=int, help="The biopsy jar that the slides were cut from.")
@_by_option
@click.option("--submucosal", is_flag=True, help="A submucosal tumour is suspected: do not score.")
@click.option("--wait", is_flag=True, help="If an exam is running, start when it ends.")
@json_option
@with_settings
@at_low_priority
def slide(
    settings: Settings,
    files: tuple[Path, ...],
    mpp: float | None,
    out: Path | None,
    exam_id: str | None,
    jar: int | None,
    by: str,
    submucosal: bool,
    wait: bool,
    as_json: bool,
) -> int:
    """Put biopsy slides, or single fields, in order of suspicion. --pack is a slide pack."""
    from appliance.slides.attaching import JarAttachment, printable
    from appliance.slides.batch import read_batch
    from appliance.slides.model import load_slide_pack, start_model
    from appliance.slides.pages import Pages
    from appliance.slides.triage import Triage, in_reading_order
    from appliance.slides.wait_for_idle import IdleWaiter, exam_is_running
    from appliance.terminal import track

    if (exam_id is None) != (jar is None):
        raise click.UsageError("--exam and --jar go together.")
    if not wait and exam_is_running(settings.data_dir):
        raise UserError("an exam is running, and slides never share the box with one; add --wait")
    pause = IdleWaiter(settings.data_dir, complain).pause
    pause()
    attachment = (
        None
        if exam_id is None or jar is None
        else JarAttachment(settings.data_dir, exam_id, jar, by)
    )
    # The settings' pack is the endoscopy one.
    pack = load_slide_pack(click.get_current_context().params["pack"] or bundled.SLIDE_PACK)
    lines = []
    with ExitStack() as stack:
        model = stack.enter_context(start_model(pack, settings))
        source = attachment.jar if attachment else None
        submucosal |= bool(source and source.submucosal)
        triage = Triage(pack, model, pause, submucosal, source.region if source else None)
        if pages := Pages(out, pack.manifest.notice, pause) if out else None:
            stack.callback(pages.finish, len(files))
        for found in read_batch(
            files if as_json else track(files, "Reading"), mpp, triage, pages, attachment
        ):
            if isinstance(found, UserError):
                complain(str(found))
                continue
            lines.append(found)
            if as_json:
                print_json(found)
    if lines and not as_json:
        headings = "No answer, so not ranked:", "Most suspicious first:"
        for heading, group in zip(headings, in_reading_order(lines), strict=True):
            said = [printable(f"  {line['file']}: {triage_words(line)}") for line in group]
            click.echo("\n".join([heading, *said, ""]) * bool(said), nl=False)
        click.echo(f"{pack.manifest.notice} {NOT_A_DEVICE}")
        if attachment:
            click.echo(f"Attached to jar {jar} of exam {attachment.exam_id[:8]}.")
        click.echo(
            f"Pages: {out / 'index.html'}" if out else "--out gives heat maps and hot spots."
        )
    return 0 if len(lines) == len(files) else 1


@click.command()
@click.argument("exam_id")
@click.argument("jar", type=int)
@click.argument("found", type=click.Choice(CATEGORIES, case_sensitive=False))
@click.option("--text", default="", help="The diagnosis in the pathologist's own words.")
@_by_option
@with_settings
def diagnosis(settings: Settings, exam_id: str, jar: int, found: str, text: str, by: str) -> None:
    """Record the pathologist's diagnosis of an exam's biopsy JAR."""
    from appliance.records.reviews import add_review

    form = {"jar": str(jar), "diagnosis": found, "text": text}
    add_review(settings.data_dir, exam_id, "diagnosis", form, by)
    click.echo(f"Jar {jar}: {diagnosis_title(found)}.")
