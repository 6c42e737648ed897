"""Plays one exam's recordings into a record of their own, in a process of its own.

So a file that crashes the decoder costs only itself, and half an exam never reaches the record.
"""

import multiprocessing
import os
import signal
from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from appliance.capture.parts import VideoParts
from appliance.capture.video import VideoFile
from appliance.errors import UserError
from appliance.pipeline.assembly import Sinks, assemble
from appliance.records.imports import UNREADABLE
from appliance.records.reader import read_record
from appliance.settings.model import Settings
from appliance.system.workers import Worker

RESULT = "result.json"


class Played(BaseModel):
    exams: list[list[tuple[str, float]]] = []
    """The pieces of each, with the second at which each began."""
    duration_s: float = 0
    reason: str | None = None
    """Why there is no exam."""
    problem: str = ""
    """With no reason, it is not the recording's fault, and would stop every other too."""


def play_in_process(
    settings: Settings, files: Sequence[Path], at_most_hz: float | None, threads: int
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops us
    Worker("parent watch", _exit_with_parent).start()
    try:
        played = play(settings, files, at_most_hz, threads)
    except (UserError, OSError) as error:
        played = Played(problem=str(error))
    (settings.data_dir / RESULT).write_text(played.model_dump_json(), encoding="utf-8")


def play(
    settings: Settings, files: Sequence[Path], at_most_hz: float | None, threads: int
) -> Played:
    try:
        source = VideoParts(
            [VideoFile(f, settings.capture, None, at_most_hz, threads) for f in files]
        )
    except UserError as error:
        return Played(reason=UNREADABLE, problem=str(error))
    try:
        with assemble(settings, source, False, Sinks(drawn=False)) as pipeline:
            pipeline.loop.run()
    except UserError:
        if not source.fault:
            raise
        return Played(reason=UNREADABLE, problem=source.fault)
    played, last_part = Played(duration_s=source.ends_s[-1]), len(files)
    with read_record(settings.data_dir) as record:
        for exam_id, start_s in pipeline.exam_starts_s.items():
            # An exam that a change of file cut in two is one. Two within one file stay apart.
            if bisect_right(source.ends_s, start_s) <= last_part:
                played.exams.append([])
            played.exams[-1].append((exam_id, start_s))
            last_part = bisect_right(source.ends_s, start_s + record.exam(exam_id).duration_s)
    played.reason = None if played.exams else pipeline.analysis.no_exam.reason
    return played


def _exit_with_parent(_: Worker) -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
