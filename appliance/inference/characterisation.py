"""Characterises frozen and steady pictures, on a thread that live video never waits for."""

import math
import queue
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from appliance.capture.screen import Picture
from appliance.exam.events import Characterised, finding_subject
from appliance.exam.mean_answer import MeanAnswer
from appliance.exam.observation import Observation, Signal
from appliance.exam.view import Phase, View
from appliance.geometry import Array, Box, Image, shrink
from appliance.inference.heat_maps import activation, with_heat
from appliance.inference.task_network import WHOLE_PICTURE, LoadedTask, crop
from appliance.language.phrase import Phrase
from appliance.privacy.gate import Candidate
from appliance.system.priority import LOWEST
from appliance.system.slot import Slot, SlotClosedError
from appliance.system.workers import Worker

HEAT_SIZE = (340, 340)
_SAMPLE_EVERY_S = 0.25
_MOST_FRAMES = 64
_LINGERS_S = 0.6


@dataclass(frozen=True)
class Sample:
    """A picture as it first came, before anything could be typed over a freeze."""

    picture: Picture
    candidate: Candidate
    view: View
    sharpness: float


@dataclass(frozen=True)
class _Question:
    loaded: LoadedTask
    subject: str
    finding: int | None
    box: Box

    @property
    def key(self) -> tuple[str, str]:
        return self.loaded.name, self.subject


@dataclass(frozen=True)
class Answer:
    event: Characterised
    sample: Sample
    box: Box
    heat: Array
    shown: Image


@dataclass(frozen=True, eq=False)
class ShownAnswer:
    said: Characterised
    heat_map: Image | None
    """None where it may not be shown."""


_MeanAnswers = dict[tuple[str, str], MeanAnswer]
_Job = tuple[Sample, list[_Question], _MeanAnswers]


class Characterisation:
    """Without `threaded`, as in a plain replay, each frame waits for its answer."""

    def __init__(self, tasks: Sequence[LoadedTask], threaded: bool) -> None:
        self._tasks = [loaded for loaded in tasks if loaded.task.evidence.grade != "off"]
        self._jobs: Slot[_Job] = Slot()
        self._answers: queue.SimpleQueue[tuple[_MeanAnswers, Answer]] = queue.SimpleQueue()
        self._worker = Worker(Phrase("characterisation"), self._work, heavy=True, niceness=LOWEST)
        self._threaded, self._failure = threaded, ""
        self.begin_exam()
        if threaded and self._tasks:
            self._worker.start()

    @property
    def fault(self) -> str | None:
        return self._failure or self._worker.fault

    def begin_exam(self) -> None:
        self._means: _MeanAnswers = {}
        self._shown: dict[tuple[str, str], ShownAnswer] = {}
        self._sample: Sample | None = None
        self._sampled_s = self._asked_s = -math.inf
        self._asking: list[_Question] = []
        self._views, self._steady = 0, False
        self.answers_shown: tuple[ShownAnswer, ...] = ()

    def step(
        self,
        view: View,
        seen: Observation,
        picture: Picture | None,
        candidate: Candidate | None,
        magnified: bool,
    ) -> list[Answer]:
        """Ask about this frame if it will do, and collect what has been answered since the last."""
        if not self._tasks:
            return []
        if picture and candidate and not picture.repeat:
            self._sample = Sample(picture, candidate, view, seen.sharpness)
        steady = seen.steady or seen.signal is Signal.FROZEN
        self._views += steady and not self._steady
        self._steady = steady
        usable = view.phase is Phase.RUNNING and seen.clear and view.pause != "suspended"
        asking = self._questions(view, seen, magnified) if usable else []
        if self._sample and steady and seen.time_s - self._sampled_s >= _SAMPLE_EVERY_S:
            self._ask(self._sample, asking, seen.time_s)
        if asking or seen.time_s - self._asked_s > _LINGERS_S:
            self._asking, self._asked_s = asking, seen.time_s
        answers = self._collect() if view.phase is not Phase.ENDED else []
        keys = (question.key for question in self._asking)
        self.answers_shown = tuple(self._shown[key] for key in keys if key in self._shown)
        return answers

    def close(self) -> None:
        self._jobs.close()
        self._worker.close()

    def _questions(self, view: View, seen: Observation, magnified: bool) -> list[_Question]:
        questions = []
        marks = [mark for mark in view.marks if mark.number]
        for loaded in self._tasks:
            scope = loaded.task.applies
            if not scope.holds(view.last_region, seen.light, magnified):
                continue
            if scope.lesions:
                about = [(m.number, m.box) for m in marks if m.lesion.label in scope.lesions]
            elif len(marks) == 1:
                about = [(marks[0].number, WHOLE_PICTURE)]
            else:
                about = [(None, WHOLE_PICTURE)] if self._steady else []
            for number, box in about:
                subject = finding_subject(number) if number else f"view-{self._views}"
                questions.append(_Question(loaded, subject, number, box))
        return questions

    def _ask(self, sample: Sample, asking: list[_Question], time_s: float) -> None:
        # A mark stays briefly after its lesion has gone, and then there is nothing to judge.
        lost = {mark.number for mark in sample.view.marks if not mark.fresh}
        questions = [
            question
            for question in asking
            if question.finding not in lost
            and self._means.get(question.key, MeanAnswer()).frames < _MOST_FRAMES
        ]
        if questions:
            self._sample, self._sampled_s = None, time_s  # a frozen picture counts once
            job = sample, questions, self._means
            (self._jobs.put if self._threaded else self._answer)(job)

    def _collect(self) -> list[Answer]:
        answers = []
        while not self._answers.empty():
            means, answer = self._answers.get()
            if means is self._means:  # a late answer must not reach the next patient
                answers.append(answer)
                event, current = answer.event, {question.key for question in self._asking}
                self._shown = {  # each holds a picture, so those of views gone by are let go
                    key: verdict
                    for key, verdict in self._shown.items()
                    if verdict.said.finding or key in current
                } | {(event.task, event.subject): ShownAnswer(event, answer.shown)}
        return answers

    def _work(self, worker: Worker) -> None:
        with suppress(SlotClosedError):
            while True:
                with worker.waiting():
                    job = self._jobs.take()
                if job:
                    self._answer(job)

    def _answer(self, job: _Job) -> None:
        sample, questions, means = job
        try:
            pixels = sample.picture.layout.cut(sample.picture.frame.screen)
            for question in questions:
                self._answers.put((means, _judge(question, sample, pixels, means)))
        except Exception as error:  # whatever it is, the exam goes on without this opinion
            cause = " ".join(str(error).split())
            self._failure = Phrase("Characterisation failed: {cause}", cause=cause)
        else:
            self._failure = ""


def _judge(question: _Question, sample: Sample, pixels: Image, means: _MeanAnswers) -> Answer:
    loaded, task = question.loaded, question.loaded.task
    character = loaded.network.read(pixels, question.box)
    mean = means.get(question.key, MeanAnswer()).with_frame(character.chances)
    means[question.key] = mean
    heat = activation(character.maps[mean.likeliest])
    event = Characterised(
        time_s=sample.view.elapsed_s,
        task=loaded.name,
        grade=task.evidence.grade,
        subject=question.subject,
        finding=question.finding,
        region=sample.view.last_region,
        **mean.summary(task.sure, task.evidence.classes_on),
    )
    shown = with_heat(shrink(crop(pixels, question.box), HEAT_SIZE), heat)
    return Answer(event, sample, question.box, heat, shown)
