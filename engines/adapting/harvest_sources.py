"""Where frames to label come from: a patient's recordings, or their exams in the record."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from appliance.capture.frame import Frame
from appliance.capture.profile import load_profile
from appliance.capture.screen import Picture, Screen
from appliance.capture.stills import read_still
from appliance.capture.video import VideoFile, is_video
from appliance.errors import UserError
from appliance.export.data_set import reviewed_photos
from appliance.export.labelled_pictures import PictureNote, note_for, patient_of
from appliance.files import fingerprint
from appliance.inference.engine import Engine
from appliance.privacy.clean import CleanFile, CleanPicture
from appliance.privacy.gate import Candidate, Gate
from appliance.recordings.batch import QUICK_HZ
from appliance.recordings.listing import read_listing
from appliance.records.exam_model import Photo, RecordedExam, StripPicture
from appliance.records.keys import Pseudonyms
from appliance.records.reader import read_record, stored_file
from appliance.settings.model import Settings
from engines.adapting.frame_choice import Offer, Seen, seen_as
from engines.scoring.labels import Span, labels_beside, labels_file

_LEAST_APART_S = 0.5
_MOST_HELD = 200  # frames of one recording in memory
_HEIGHT = 576


@dataclass
class Patient:
    note: PictureNote
    videos: list[Path] = field(default_factory=list)
    exams: list[str] = field(default_factory=list)


def patients_in_recordings(
    places: Sequence[Path], table: Path | None, settings: Settings
) -> tuple[list[Patient], list[str]]:
    """With no list, each recording is taken for a patient. Also returns the problems."""
    groups: list[tuple[str, bool, Sequence[Path]]] = []
    if table:
        if len(places) != 1:
            raise UserError("--list goes with one folder of recordings; give that alone")
        listing = read_listing(table, places[0], settings.code_page)
        data_dir = settings.data_dir
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        pseudonyms, problems = Pseudonyms(data_dir), [e.problem for e in listing.exams if e.problem]
        for exam in (exam for exam in listing.exams if not exam.problem):
            named = patient_of(pseudonyms, exam.case, fingerprint(exam.files[0]))
            groups.append((*named, exam.files))
    else:
        found = (sorted(filter(is_video, p.rglob("*"))) if p.is_dir() else [p] for p in places)
        videos, problems = [video for videos in found for video in videos], []
        if not videos:
            raise UserError(f"{places[0]} holds no videos; give the folder of recordings")
        groups = [
            (name, False, [video]) for name, video in {fingerprint(v): v for v in videos}.items()
        ]
    patients: dict[str, Patient] = {}
    for name, known, files in groups:
        note = PictureNote(patient=name, known_patient=known)
        patients.setdefault(name, Patient(note)).videos += files
    return list(patients.values()), problems


def patients_in_record(data_dir: Path) -> list[Patient]:
    patients, pseudonyms = dict[str, Patient](), None
    with read_record(data_dir) as record:
        for exam in map(record.exam, record.ids()):
            if not (exam.is_withdrawn or exam.review.erased or exam.origin == "simulated"):
                note = note_for(exam, pseudonyms := pseudonyms or Pseudonyms(data_dir))
                patients.setdefault(note.patient, Patient(note)).exams.append(exam.id)
    return list(patients.values())


def frames_of_video(
    video: Path, settings: Settings, engine: Engine, gate: Gate, rng: random.Random
) -> list[Offer]:
    """An even sample of those that pass the privacy gate."""
    source = VideoFile(video, settings.capture, at_most_hz=QUICK_HZ, threads=1)
    gate.simulated, name = source.origin == "simulated", fingerprint(video)[:6]
    spans = labels_beside(video) if labels_file(video) else []
    screen = Screen(load_profile(settings.screen.profile), engine.manifest.input_size)
    held, offered, offered_s = list[tuple[Seen, Candidate]](), 0, -_LEAST_APART_S
    for frame in source.frames():
        found = screen.read(frame)
        seen, reading = engine.observe_and_read(found, frame.time_s)
        candidate = gate.step(
            found if isinstance(found, Picture) else None, seen.presence, seen.time_s
        )
        new = not seen.repeat and frame.time_s - offered_s >= _LEAST_APART_S - 0.01
        if not (candidate and reading and new and candidate.verdict() is None):
            continue
        offered, offered_s = offered + 1, frame.time_s
        if (slot := len(held) if len(held) < _MOST_HELD else rng.randrange(offered)) < _MOST_HELD:
            small = candidate.smaller(min(_HEIGHT, len(frame.screen)))
            at = f"{name}-{frame.time_s:07.2f}s"
            one = seen_as(at, seen.inspectable, reading, engine.manifest)
            held[slot : slot + 1] = [(replace(one, label=_label_at(spans, frame.time_s)), small)]
    verdicts = ((one, candidate.verdict()) for one, candidate in held)
    return [(one, clean.jpeg) for one, clean in verdicts if isinstance(clean, CleanPicture)]


def _label_at(spans: Sequence[Span], time_s: float) -> str | None:
    return next(("+".join(s.sites) for s in spans if s.from_s <= time_s <= s.to_s), None)


def frames_of_exam(exam: RecordedExam, data_dir: Path, engine: Engine) -> Iterator[Offer]:
    """Its strip and photos, which passed the gate when they were stored."""
    labels = {photo.file: shows for photo, shows in reviewed_photos(exam)}
    pictures: list[StripPicture | Photo] = [*exam.strip, *exam.photos]
    for stored in pictures:
        if stored.file and stored_file(vars(stored), data_dir):
            frame = Frame(0, 0.0, read_still(data_dir / stored.file), 0.0)
            found = Screen(None, engine.manifest.input_size).read_still(frame)
            seen, reading = engine.observe_and_read(found, 0.0)
            if reading:
                encode = partial(_read_again, vars(stored), data_dir)
                name = f"{exam.id[:6]}-{stored.time_s:07.2f}s"
                one = seen_as(name, seen.inspectable, reading, engine.manifest)
                yield replace(one, label=labels.get(stored.file)), encode


def _read_again(row: dict[str, str], data_dir: Path) -> CleanFile:
    if not (content := stored_file(row, data_dir)):
        raise UserError(f"{row['file']} was changed or removed; restore a backup")
    return content
