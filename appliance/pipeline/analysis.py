"""All that happens to a frame between capture and drawing."""

import json
from dataclasses import asdict, dataclass
from functools import partial
from typing import TextIO

from appliance.capture.frame import Frame, Source
from appliance.capture.profile import load_profile
from appliance.capture.redaction import Redactor
from appliance.capture.screen import Picture, Screen
from appliance.capture.stillness import StillnessWatcher
from appliance.exam.events import Event, ExamEnded, ExamStarted, Status
from appliance.exam.exam import Exam
from appliance.exam.observation import Observation, Signal
from appliance.inference.engine import Engine
from appliance.inference.history import History
from appliance.overlay.scene import Health, Scene
from appliance.pipeline.album import Album
from appliance.pipeline.consultant import Consultant
from appliance.pipeline.controls import Controls
from appliance.pipeline.report import frame_report
from appliance.pipeline.timings import Timings
from appliance.records.recorder import Recorder
from appliance.settings import Settings
from appliance.signals.alerts import deserves_beep, lamps_for
from appliance.signals.tower_light import TowerLight

_VIDEO_FAULTS = {Signal.NONE: "No signal", Signal.BARS: "Colour bars"}


@dataclass(frozen=True)
class Readers:
    """All of a pack's graphs, started."""

    engine: Engine
    history: History
    consultant: Consultant


class Analysis:
    def __init__(
        self,
        settings: Settings,
        source: Source,
        readers: Readers,
        controls: Controls,
        redactor: Redactor,
        recorder: Recorder,
        lamp: TowerLight | None = None,
        frame_log: TextIO | None = None,
    ) -> None:
        engine, self._consultant, self.controls = readers.engine, readers.consultant, controls
        self._source, self._engine, self._recorder = source, engine, recorder
        self._lamp, self._sound, self._frame_log = lamp, settings.lamp.sound, frame_log
        self._stills = source.rate_hz is None
        self._history = None if self._stills else readers.history
        self._screen = Screen(load_profile(settings.screen.profile), engine.manifest.input_size)
        self._exam = Exam(settings.exam, engine.abilities, source.rate_hz or 1)
        self._watcher = StillnessWatcher()
        self._new_album = partial(Album, recorder, redactor, source.origin == "simulated")
        self._album = self._new_album()
        self.timings = Timings()

    def step(self, frame: Frame) -> Scene:
        with self.timings.of("screen"):
            found = (self._screen.read_still if self._stills else self._screen.read)(frame)
        with self.timings.of("inference"):
            seen = self._engine.observe(found, frame.time_s, self._history)
        picture = found if isinstance(found, Picture) else None
        with self.timings.of("exam"):
            scene = self._conclude(seen, picture, frame.received_s)
        if self._frame_log:
            shown = [mark.lesion for mark in scene.view.marks]
            place = {"frame": frame.number, "time_s": round(frame.time_s, 4)}
            report = frame_report(picture, seen, scene.view.region, shown)
            report["characterisations"] = [asdict(verdict.said) for verdict in scene.verdicts]
            print(
                json.dumps({**place, "origin": self._source.origin, **report}), file=self._frame_log
            )
        return scene

    def step_without_frame(self, time_s: float) -> Scene:
        seen = self._engine.observe(Signal.NONE, time_s, self._history)
        return self._conclude(seen, None, None)

    def finish(self, status: Status, reason: str) -> None:
        self._album.close()
        self._recorder.add(self._exam.end(status, reason))

    def _conclude(
        self, seen: Observation, picture: Picture | None, received_s: float | None
    ) -> Scene:
        wish = self.controls.step(seen.time_s, self._exam.view.pause == "suspended")
        if wish is not None:
            self._exam.suspend_marks(seen.time_s, wish)
        events: list[Event] = (self._exam.step_still if self._stills else self._exam.step)(seen)
        if any(isinstance(event, ExamEnded) for event in events):
            self._album.close()
        self._recorder.add(events)
        view, watch = self._exam.view, self._watcher.step(picture, seen.presence, seen.time_s)
        if any(isinstance(event, ExamStarted) for event in events):
            self._album = self._new_album()
            self._consultant.begin_exam()
            self.controls.begin_exam()
        magnified = self.controls.magnified
        for answer in self._consultant.step(view, seen, picture, watch, magnified):
            self._recorder.add([answer.event])
            self._album.offer(answer)
        if self._exam.running:
            self._album.step(view, seen, picture, watch)
        health = Health(
            video=self._source.fault or _VIDEO_FAULTS.get(seen.signal) or self._screen.fault,
            analysis=self._consultant.fault,
            record=self._recorder.fault,
            lamp=self._lamp.fault if self._lamp else None,
        )
        if self._lamp:
            self._lamp.show(lamps_for(view, self._engine.abilities, bool(health.faults)))
            if self._sound and deserves_beep(events, self._engine.abilities):
                self._lamp.beep()
        return Scene(
            view, seen, picture, watch, health, received_s, self._consultant.verdicts, magnified
        )
