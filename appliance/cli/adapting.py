"""The commands that take a unit from its recordings to a pack of its own."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from appliance.cli.options import (
    PATH,
    at_low_priority,
    complain,
    device_option,
    json_option,
    needing_train_extra,
    print_json,
    with_settings,
)
from appliance.clinical.wording import counted
from appliance.errors import UserError

if TYPE_CHECKING:
    from appliance.settings.model import Settings


@click.command()
@click.argument("recordings", type=PATH, nargs=-1)
@click.option("--out", type=PATH, required=True, help="The folder to label in.")
@click.option("--list", "table", type=PATH, help="The folder's CSV, which tells patients apart.")
@click.option(
    "--each", type=click.IntRange(1, 200), default=20, show_default=True,
    help="Frames from each patient.",
)  # fmt: skip
@click.option(
    "--patients", "most", type=click.IntRange(1), default=250, show_default=True,
    help="At most so many more patients.",
)  # fmt: skip
@json_option
@with_settings
@at_low_priority
def harvest(
    settings: Settings,
    recordings: tuple[Path, ...],
    out: Path,
    table: Path | None,
    each: int,
    most: int,
    as_json: bool,
) -> None:
    """Pick the frames worth labelling from RECORDINGS, or with none from the record."""
    from engines.adapting.harvest import Harvester
    from engines.adapting.harvest_sources import patients_in_record, patients_in_recordings

    problems: list[str] = []
    if recordings or table:
        patients, problems = patients_in_recordings(recordings, table, settings)
    else:
        patients = patients_in_record(settings.data_dir)
    found = Harvester(settings, out, each).harvest(patients, most)
    problems += found.problems
    if as_json:
        print_json(vars(found) | {"problems": problems, "out": str(out)})
    else:
        frames = found.frames
        click.echo(
            f"{counted(frames.total(), 'frame')} from {counted(found.patients, 'new patient')}, "
            f"of whom {found.held_out} are held out.\n"
            f"{frames['labelled']} are already labelled. In {out / 'unchecked'}, "
            f"{frames['guessed']} lie under the pack's guess, "
            f"and {frames['unsorted']} are unsorted.\n"
            f"Move each into the folder of its class in {out}, then run `engines adapt`."
        )
    for video in found.empty:
        complain(f"{video} gave no frame that is surely from inside the body")
    for problem in problems:
        complain(problem)
    if problems:
        raise UserError(f"{counted(len(problems), 'recording')} failed; mend or remove them")


@click.command()
@click.argument("labelled", type=PATH)
@click.option("--out", type=PATH, required=True, help="The new pack's folder.")
@click.option("--detector", type=PATH, help="An Ultralytics ONNX export, for the lesion model.")
@click.option(
    "--rename", multiple=True, metavar="THEIRS=OURS",
    help="Read a class by our name, or with none leave it out. May be repeated.",
)  # fmt: skip
@click.option("--steps", type=click.IntRange(1), help="Of training.  [default: by the set's size]")
@device_option
@json_option
@with_settings
@at_low_priority
def adapt(
    settings: Settings,
    labelled: Path,
    out: Path,
    detector: Path | None,
    rename: tuple[str, ...],
    steps: int | None,
    device: str,
    as_json: bool,
) -> None:
    """Teach the active pack a unit's LABELLED pictures, and set the new pack beside the old."""
    from rich.console import Console
    from rich.markdown import Markdown

    from appliance.system.onnx_runtime import onnx_runtime

    if odd := [pair for pair in rename if "=" not in pair]:
        raise click.UsageError(f"--rename {odd[0]} has no = in it.")
    onnx_runtime()
    with needing_train_extra():
        from engines.adapting.adapted_card import summary
        from engines.adapting.adapter import Adapter, Options
        from engines.training.loop import choose_device
    names = {theirs: ours for theirs, _, ours in (pair.rpartition("=") for pair in rename)}
    options = Options(names, detector, steps, choose_device(device))
    adapter = Adapter(labelled, settings.pack, out, options)
    for warning in adapter.warnings:
        complain(f"warning: {warning}")
    pack = adapter.adapt()
    if as_json:
        about = pack.manifest.model_dump(mode="json", include={"sites", "simulated", "adaptation"})
        print_json(
            {"pack": str(out), "grades": pack.manifest.grades, "old_grades": pack.old.grades}
            | {"comparison": about.pop("adaptation")["comparison"], "patients": pack.patients}
            | {"needs": pack.needs, "warnings": pack.warnings, **about}
        )
    else:
        Console().print(Markdown("\n\n".join(summary(pack))))
        click.echo(f"Pack and model card: {out}")
