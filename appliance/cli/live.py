"""Commands that run the pipeline."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from appliance.cli.options import (
    PATH,
    at_low_priority,
    complain,
    json_option,
    magnified_option,
    print_json,
    with_exam_options,
    with_settings,
)
from appliance.errors import UserError

if TYPE_CHECKING:
    from appliance.settings.model import Action, Settings


@click.command()
@click.option("--replay", type=PATH, help="Play this video in place of the capture device.")
@with_settings
@with_exam_options
def run(settings: Settings, replay: Path | None) -> None:
    """Watch the capture device, and serve the console, until stopped."""
    from appliance.daemon.service import run_daemon

    run_daemon(settings, replay)


@click.command()
@click.argument("recording", type=PATH)
@click.option(
    "--list", "table", type=PATH,
    help="Import a folder of recordings for the audit, by this CSV of File, Accession, Date and "
    "Endoscopist.",
)  # fmt: skip
@click.option("--share", metavar="K/N", help="With --list, do only the Kth share of N machines'.")
@click.option("--every-frame", is_flag=True, help="With --list, analyse every frame, and not 6 Hz.")
@click.option("--fps", help="Treat a folder as a video at this rate, or retime a video.")
@click.option(
    "--realtime", is_flag=True, help="Keep to the clock, drop frames, use the lamp and pedal."
)
@click.option("--window", is_flag=True, help="Show the overlay in a window.")
@click.option("--out", type=PATH, help="Write the overlay to this MP4.")
@click.option("--frames", type=PATH, help="Write each frame's results to this file as JSON lines.")
@click.option(
    "--suspend", type=(float, float), multiple=True, metavar="FROM TO",
    help="Suspend marks between these seconds, as for a biopsy.",
)  # fmt: skip
@click.option(
    "--press", type=(float, str), multiple=True, metavar="SECONDS ACTION",
    help="Do one of the room's actions then, such as bookmark, biopsy or confirm=D2.",
)  # fmt: skip
@click.option(
    "--case", type=(float, str), multiple=True, metavar="SECONDS ID",
    help="Scan this accession number then.",
)  # fmt: skip
@magnified_option
@json_option
@with_settings
@with_exam_options
def replay(
    settings: Settings,
    recording: Path,
    table: Path | None,
    share: str | None,
    every_frame: bool,
    fps: str | None,
    realtime: bool,
    window: bool,
    out: Path | None,
    frames: Path | None,
    suspend: tuple[tuple[float, float], ...],
    press: tuple[tuple[float, str], ...],
    case: tuple[tuple[float, str], ...],
    magnified: bool,
    as_json: bool,
) -> None:
    """Run the whole pipeline on a video, a folder of images, or a list of recordings."""
    if table:
        if fps or realtime or window or out or frames or suspend or press or case or magnified:
            raise click.UsageError("--list takes none of the options for one recording.")
        return _import_list(settings, recording, table, share or "1/1", every_frame, as_json)
    if share or every_frame:
        raise click.UsageError("--share and --every-frame go with --list.")
    from appliance.capture.stills import ImageFolder
    from appliance.capture.video import open_recording
    from appliance.cli.pipeline_runs import play, report
    from appliance.control.inputs import Controls
    from appliance.exam.events import Press
    from appliance.overlay.monitor import Monitor
    from appliance.pipeline.assembly import Sinks
    from appliance.records.tables import DATABASE
    from appliance.settings.model import parse_rate

    try:
        rate_hz = None if fps is None else parse_rate(fps)
    except ValueError as error:
        raise UserError(f"--fps {fps}: {error}") from error
    source = open_recording(recording, settings.capture, rate_hz)
    for output in filter(None, (out, frames)):
        if output.exists() and output.samefile(recording):
            raise UserError(f"{output} is the recording itself; write to another file")
        if output.name.startswith(DATABASE):
            raise UserError(f"{output} is where the record is kept; write to another file")
    if realtime and source.rate_hz is None:
        raise UserError("stills have no clock to keep to; add --fps, or leave out --realtime")
    for option, given in (("suspend", suspend), ("press", press), ("case", case)):
        if given and source.rate_hz is None:
            raise UserError(f"stills have no clock to go by; add --fps, or leave out --{option}")
    if not all(start_s < end_s for start_s, end_s in suspend):
        raise UserError("--suspend must end after it starts; give FROM and then TO")
    script = [(time_s, Press("case", _accession(name))) for time_s, name in case]
    script += [(time_s, Press(*_action(name))) for time_s, name in press]
    sinks = Sinks(Monitor(fullscreen=False) if window else None, out, frames, devices=realtime)
    skipped = [path.name for path in source.skipped] if isinstance(source, ImageFolder) else []
    for name in skipped:
        complain(f"{name} was skipped: it is not a JPEG, PNG, BMP, TIFF, WebP or DICOM still")
    result = play(settings, source, realtime, sinks, Controls(magnified, suspend, script))
    return report(result | {"skipped": skipped}, as_json)


def _import_list(settings: Settings, *arguments: Any) -> None:
    from appliance.cli.recordings import import_recordings

    at_low_priority(lambda settings: import_recordings(settings, *arguments))(settings)


def _accession(name: str) -> str:
    from appliance.clinical.identity import identity_of

    return identity_of({"accession": name}, "--case").accession


def _action(given: str) -> tuple[Action, str | None]:
    from appliance.settings.model import ACTIONS

    name, _, value = given.partition("=")
    if name not in ACTIONS:
        raise UserError(f"--press knows no action {name}; use one of {', '.join(ACTIONS)}")
    return name, value or None


@click.command()
@click.option(
    "--out", type=PATH, default="gastrowatch-demo", show_default=True, help="Output folder."
)
@json_option
@with_settings
@with_exam_options
def demo(settings: Settings, out: Path, as_json: bool) -> None:
    """Play a SIMULATED exam from end to end, in a window where there is a display."""
    from contextlib import suppress

    from appliance import bundled
    from appliance.capture.video import VideoFile
    from appliance.cli.pipeline_runs import play, report
    from appliance.export.bundle import own_folder
    from appliance.export.exporter import Exporter
    from appliance.overlay.monitor import Monitor
    from appliance.pipeline.assembly import Sinks

    # The demo keeps out of the real record unless asked.
    if click.get_current_context().get_parameter_source("data_dir") is ParameterSource.DEFAULT:
        settings = settings.model_copy(update={"data_dir": out / "record"})
    out.mkdir(parents=True, exist_ok=True)
    monitor, video = None, out.resolve() / "annotated.mp4"
    if settings.monitor.enabled:
        with suppress(UserError):
            monitor = Monitor(fullscreen=False)
    source = VideoFile(bundled.PHANTOM_CLIP, settings.capture)
    result = play(settings, source, monitor is not None, Sinks(monitor, video, devices=True))
    exam_ids = [exam.id for exam in result["exams"]]
    exporter = Exporter(settings.data_dir)
    outcome = exporter.export(exam_ids, own_folder(out.resolve(), exporter.key))
    outcome.raise_problems()
    exports = list(map(str, outcome.written))
    report(result | {"video": str(video), "exports": exports}, as_json)
    for line in (f"Annotated video: {video}", *(f"Export: {path}" for path in exports)):
        click.echo(line, err=as_json)


@click.command()
@click.argument("recording", type=PATH, required=False)
@click.option("--realtime", is_flag=True, help="Keep to the clock, and count dropped frames.")
@json_option
@with_settings
def bench(settings: Settings, recording: Path | None, realtime: bool, as_json: bool) -> None:
    """Time each stage on a video, or on the phantom clip. The record is left alone."""
    from tempfile import TemporaryDirectory

    from appliance import bundled
    from appliance.capture.video import open_recording
    from appliance.cli.pipeline_runs import play
    from appliance.cli.printing import print_speed, print_stages
    from appliance.pipeline.assembly import Sinks

    source = open_recording(recording or bundled.PHANTOM_CLIP, settings.capture)
    with TemporaryDirectory() as scratch:
        result = play(
            settings.model_copy(update={"data_dir": Path(scratch)}), source, realtime, Sinks()
        )
    del result["exams"], result["no_exam"]
    if as_json:
        print_json(result)
    else:
        print_stages(result)
        print_speed(result)
