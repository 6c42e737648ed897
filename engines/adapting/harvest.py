"""Picks the frames worth labelling, and lays them out for a person to check."""

import os
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue

import cv2

from appliance.errors import UserError
from appliance.export.labelled_pictures import PictureNote, fold_of, write_picture
from appliance.files import sha256
from appliance.inference.engine import Engine
from appliance.inference.networks import start_networks
from appliance.inference.pack import load_pack
from appliance.inference.second_opinion import second_opinion_for
from appliance.privacy.gate import Gate
from appliance.records.reader import read_record
from appliance.settings.model import Settings
from appliance.terminal import track
from engines.adapting.frame_choice import Offer, for_grading, for_teaching
from engines.adapting.harvest_sources import Patient, frames_of_exam, frames_of_video
from engines.adapting.tool_imports import write_tool_imports
from engines.data.example import REPORTING_FOLD
from engines.data.label_files import images_under
from engines.data.labelling_tools import UNCHECKED
from engines.data.vocabulary import FOLDERS

UNSORTED = "unsorted"


@dataclass
class Harvest:
    frames: Counter[str] = field(default_factory=Counter)
    """How many are `guessed`, `unsorted` and `labelled`."""
    patients: int = 0
    held_out: int = 0
    problems: list[str] = field(default_factory=list)
    empty: list[str] = field(default_factory=list)
    """Recordings that gave no frame."""


class Harvester:
    def __init__(self, settings: Settings, out: Path, each: int) -> None:
        self._settings, self._out, self._each = settings, out, each
        self._pack, self._engines = load_pack(settings.pack), SimpleQueue[Engine]()

    def harvest(self, patients: Sequence[Patient], most: int) -> Harvest:
        """Patients who already have a picture there are passed over, so it can be run again."""
        done = {file.name.partition("_")[0] for file in images_under(self._out)}
        due = [patient for patient in patients if patient.note.patient not in done]
        due = sorted(due, key=lambda patient: sha256(patient.note.patient.encode()))[:most]
        result, cores = Harvest(), min(len(os.sched_getaffinity(0)), max(1, len(due)))
        cv2.setNumThreads(1)
        for name in (*FOLDERS, UNCHECKED):
            (self._out / name).mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            for _ in range(cores):
                networks = stack.enter_context(closing(start_networks(self._pack, self._settings)))
                self._engines.put(networks.engine)
            pool = ThreadPoolExecutor(cores)
            stack.callback(pool.shutdown, cancel_futures=True)
            for own in track(pool.map(self._harvest, due), "Harvesting", len(due)):
                result.frames += own.frames
                result.patients += own.patients
                result.held_out += own.held_out
                result.problems += own.problems
                result.empty += own.empty
        write_tool_imports(self._out / UNCHECKED, self._pack.manifest.lesions)
        return result

    def _harvest(self, patient: Patient) -> Harvest:
        engine, result = self._engines.get(), Harvest()
        held_out = fold_of(patient.note.patient) == REPORTING_FOLD
        try:
            picked = list(self._pick(patient, engine, held_out, result))
        finally:
            self._engines.put(engine)
        for (frame, encode), note in picked:
            if frame.label:
                state, folder = "labelled", Path(frame.label)
            elif note.blind:
                state, folder = UNSORTED, Path(UNCHECKED, UNSORTED)
            else:
                state, folder = "guessed", Path(UNCHECKED, frame.guess)
                note = note.model_copy(update={"guess": frame.guess, "guessed_boxes": frame.boxes})
            write_picture(self._out / folder, frame.name, encode(), note)
            result.frames[state] += 1
        result.patients, result.held_out = bool(picked), bool(picked) and held_out
        return result

    def _pick(
        self, patient: Patient, engine: Engine, held_out: bool, result: Harvest
    ) -> Iterator[tuple[Offer, PictureNote]]:
        settings, rng = self._settings, random.Random(patient.note.patient)
        note, frames = patient.note.model_copy(update={"blind": held_out}), list[Offer]()
        for video in patient.videos:
            gate = Gate(second_opinion_for(self._pack))
            try:
                own = frames_of_video(video, settings, engine, gate, rng)
            except UserError as error:
                result.problems.append(str(error))
                continue
            result.empty += [str(video)] * (not own)
            frames += own
            note = note.model_copy(update={"simulated": note.simulated or gate.simulated})
        for exam_id in patient.exams:
            with read_record(settings.data_dir) as record:
                frames += frames_of_exam(record.exam(exam_id), settings.data_dir, engine)
        if patient.exams:
            # The pack chose the record's pictures, and a reviewer saw its guess, so none grades.
            note, reviewed = patient.note, [frame for frame in frames if frame[0].label]
            others = [] if held_out else [frame for frame in frames if not frame[0].label]
            frames = [*for_teaching(others, self._each), *reviewed]
        else:
            frames = (
                for_grading(frames, self._each, rng)
                if held_out
                else for_teaching(frames, self._each)
            )
        return ((frame, note) for frame in frames)
