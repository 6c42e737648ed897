"""Brings a list of recordings into the record, one on each core, and each only once."""

import fcntl
import multiprocessing
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Literal

from appliance.errors import UserError
from appliance.exam.no_exam import REASONS
from appliance.files import descriptor_of, fingerprint
from appliance.inference.pack import load_pack
from appliance.recordings import playing
from appliance.recordings.listing import Listed
from appliance.recordings.playing import Played
from appliance.records import imports
from appliance.records.exam_model import Imported
from appliance.records.imports import UNREADABLE, Outcome
from appliance.records.journal import Journal, now
from appliance.records.keys import Pseudonyms
from appliance.records.reader import RecordReader, read_record
from appliance.settings.model import Settings

QUICK_HZ = 6.0
_SCRATCH = "importing"


@dataclass(frozen=True)
class Result:
    listed: Listed
    state: Literal["imported", "no_exam", "already", "failed"]
    words: str = ""
    exams: Sequence[str] = ()
    duration_s: float = 0


@dataclass(frozen=True)
class _Job:
    listed: Listed
    outcome: Outcome
    replaces: Sequence[str]


class Batch:
    def __init__(self, settings: Settings, at_most_hz: float | None) -> None:
        self._settings, self._at_most_hz = settings, at_most_hz
        self._pack, self._cores = load_pack(settings.pack).title, len(os.sched_getaffinity(0))
        self._scratch = settings.data_dir / _SCRATCH
        self._running: dict[BaseProcess, _Job] = {}
        self._known: dict[str, Outcome] = {}
        """By each recording's fingerprint, and by each exam's key."""

    def run(self, exams: Sequence[Listed]) -> Iterator[Result]:
        """A result for each, as they finish."""
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([playing.__name__])
        with closing(Journal(self._settings.data_dir)) as journal, self._alone():
            for outcome in imports.outcomes_in(RecordReader(journal.db, recording=True)):
                if outcome.exams or (outcome.reason != UNREADABLE and outcome.pack == self._pack):
                    self._remember(outcome)
            for number, listed in enumerate(exams):
                if isinstance(job := self._plan(listed), Result):
                    yield job
                    continue
                yield from self._collect(journal, most=self._cores - 1)
                self._check_disk()
                (folder := self._scratch / job.outcome.key).mkdir()
                settings = self._settings.model_copy(update={"data_dir": folder})
                threads = max(1, self._cores // (len(exams) - number + len(self._running)))
                arguments = settings, job.listed.files, self._at_most_hz, threads
                process = context.Process(target=playing.play_in_process, args=arguments)
                process.start()
                self._running[process] = job
            yield from self._collect(journal, most=0)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with ExitStack() as stack:
            self._scratch.mkdir(exist_ok=True)
            try:
                lock = stack.enter_context(descriptor_of(self._scratch))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise UserError(
                    f"another list is being imported into {self._scratch.parent}; wait for it"
                ) from error
            self._clear_up()
            stack.callback(self._clear_up)
            yield

    def _clear_up(self) -> None:
        for process in self._running:
            process.kill()
            process.join()
        for left in self._scratch.iterdir():
            shutil.rmtree(left)

    def _check_disk(self) -> None:
        """A live exam goes on without its pictures. These can wait for room."""
        free_gb = shutil.disk_usage(self._scratch).free / 1e9
        if free_gb < self._settings.storage.clips_gb:
            raise UserError(f"only {free_gb:.1f} GB is free; make room, and run this again")

    def _plan(self, listed: Listed) -> _Job | Result:
        if listed.problem:
            return Result(listed, "failed", listed.problem)
        try:
            files = {fingerprint(file): file for file in listed.files}  # a part may be there twice
        except OSError as error:
            return Result(listed, "failed", f"cannot read {error.filename}: {error.strerror}")
        day, name = listed.started_at.date().isoformat(), listed.case.accession or listed.files[0]
        key = Pseudonyms(self._settings.data_dir).of("recording", f"{name} {day}")
        outcome = Outcome(key=key, recordings=tuple(files), day=day, pack=self._pack)
        earlier = {self._known[name] for name in (key, *files) if name in self._known}
        if any({*files} <= {*other.recordings} for other in earlier):
            same = any(other.key == key for other in earlier)
            return Result(listed, "already", "done before" if same else "a copy of another row's")
        if any(other.key != key or not {*other.recordings} <= {*files} for other in earlier):
            return Result(
                listed,
                "failed",
                "its accession number or one of its files was imported with other files; "
                "list each exam's parts together",
            )
        self._remember(outcome)
        replaces = [exam_id for other in earlier for exam_id in other.exams]
        return _Job(replace(listed, files=tuple(files.values())), outcome, replaces)

    def _remember(self, outcome: Outcome) -> None:
        self._known |= dict.fromkeys((outcome.key, *outcome.recordings), outcome)

    def _collect(self, journal: Journal, most: int) -> Iterator[Result]:
        """Until at most so many are still running."""
        while len(self._running) > most:
            ended = wait([process.sentinel for process in self._running])
            for process in [process for process in self._running if process.sentinel in ended]:
                process.join()
                job = self._running.pop(process)
                result = self._store(journal, job, folder := self._scratch / job.outcome.key)
                shutil.rmtree(folder)
                yield result

    def _store(self, journal: Journal, job: _Job, folder: Path) -> Result:
        played = Played(reason=UNREADABLE, problem="the process that played it crashed")
        if (folder / playing.RESULT).exists():
            played = Played.model_validate_json((folder / playing.RESULT).read_bytes())
        if played.problem and not played.reason:
            raise UserError(played.problem)
        if played.reason:
            if not job.replaces:  # or the parts that gave an exam would be forgotten
                with journal.transaction():
                    imports.note(journal, job.outcome.model_copy(update={"reason": played.reason}))
            if played.problem:
                return Result(job.listed, "failed", played.problem)
            return Result(job.listed, "no_exam", REASONS[played.reason], (), played.duration_s)
        about = Imported(at=now(), recordings=job.outcome.recordings, at_most_hz=self._at_most_hz)
        with read_record(folder) as scratch, journal.transaction():
            exams = imports.copy_exams(
                journal, scratch, folder, played.exams, job.listed.started_at, about
            )
            imports.give_case(journal, exams, job.listed.case, job.replaces)
            imports.note(journal, job.outcome.model_copy(update={"exams": tuple(exams)}))
        several = f"it holds {len(exams)} exams, so none has the accession number"
        return Result(job.listed, "imported", several * (len(exams) > 1), exams, played.duration_s)
