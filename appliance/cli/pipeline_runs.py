"""Runs a pipeline from a terminal: progress, Ctrl-C, and the result."""

from contextlib import ExitStack
from typing import Any

from rich.progress import Progress

from appliance.capture.frame import Source
from appliance.cli.options import complain, print_json
from appliance.cli.printing import print_exam, print_speed
from appliance.control.inputs import Controls
from appliance.exam.no_exam import REASONS
from appliance.pipeline.assembly import Sinks, assemble
from appliance.records.reader import read_record
from appliance.settings.model import Settings
from appliance.terminal import console


def play(
    settings: Settings,
    source: Source,
    realtime: bool,
    sinks: Sinks,
    controls: Controls | None = None,
) -> dict[str, Any]:
    quiet = not console.is_terminal
    with ExitStack() as stack:
        pipeline = stack.enter_context(assemble(settings, source, realtime, sinks, controls))
        stack.enter_context(pipeline.stopping_on_signals())
        progress = stack.enter_context(Progress(console=console, transient=True, disable=quiet))
        task = progress.add_task("Analysing", total=source.frame_count)
        pipeline.loop.run(lambda captured: progress.update(task, completed=captured))
    if damaged := pipeline.writer.damaged:
        complain(
            f"a damaged record lies in {settings.data_dir / damaged}; `restore` it or a backup"
        )
    with read_record(settings.data_dir) as record:
        exams = [record.exam(exam_id) for exam_id in pipeline.writer.exam_ids]
    why_none = None if exams else REASONS[pipeline.analysis.no_exam.reason]
    return {"origin": source.origin, **pipeline.figures(), "exams": exams, "no_exam": why_none}


def report(result: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(result | {"exams": [exam.as_json() for exam in result["exams"]]})
        return
    for exam in result["exams"]:
        print_exam(exam)
    if not result["exams"]:
        console.print(f"No exam: {result['no_exam']}.")
    print_speed(result)
