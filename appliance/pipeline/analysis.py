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
from appliance.exam.events import ExamEnded, ExamStarted, Faulted, Status
from appliance.exam.exam import Exam
from appliance.exam.observation import Observation, Signal
from appliance.exam.stills import StillsExam
from appliance.exam.view import Phase
from appliance.inference.engine import Engine
from appliance.inference.history import History
from appliance.overlay.scene import Health, Scene
from appliance.pipeline.album import Album
from appliance.pipeline.consultant import Consultant
from appliance.pipeline.controls import Controls
from appliance.pipeline.report import frame_report
from appliance.pipeline.timings import Timings
from appliance.pipeline.window import Window
from appliance.protocol import Protocol
from appliance.records.recorder import Recorder
from appliance.settings import Settings
from appliance.signals.alerts import lamps_for, sound_for
from appliance.signals.beacon import Beacon
from appliance.signals.device import DeviceThread

_VIDEO_FAULTS = {Signal.NONE: "No signal", Signal.BARS: "Colour bars"}


@dataclass(frozen=True)
class Readers:
    """All of a pack's graphs, started."""

    engine: Engine
    history: History
    consultant: Consultant


@dataclass(frozen=True)
class Devices:
    lamp: Beacon | None = None
    pedal: DeviceThread | None = None
    barcode: DeviceThread | None = None
    window: Window | None = None


class Analysis:
    def __init__(
        self,
        settings: Settings,
        protocol: Protocol,
        source: Source,
        readers: Readers,
        controls: Controls,
        redactor: Redactor,
        recorder: Recorder,
        devices: Devices,
        frame_log: TextIO | None = None,
    ) -> None:
        engine, self._consultant, self.controls = readers.engine, readers.consultant, controls
        self._source, self._engine, self._recorder = source, engine, recorder
        self._record_only = settings.exam.record_only
        self._devices, self._sound, self._frame_log = devices, settings.lamp.sound, frame_log
        self._stills = source.rate_hz is None
        self._history = None if self._stills else readers.history
        self._screen = Screen(load_profile(settings.screen.profile), engine.manifest.input_size)
        self._exam = (
            Exam(settings.exam, engine.abilities, protocol, source.rate_hz)
            if source.rate_hz
            else StillsExam(settings.exam, engine.abilities, protocol)
        )
        self._watcher = StillnessWatcher()
        self._new_album = partial(
            Album, recorder, redactor, engine.abilities, source.origin == "simulated"
        )
        self._album = self._new_album()
        self._logged = Health()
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
            shown = [mark.lesion for mark in scene.view.marks if not self._record_only]
            place = {"frame": frame.number, "time_s": round(frame.time_s, 4)}
            report = frame_report(picture, seen, scene.view.region, shown)
            report["phase"] = scene.view.phase.value
            report["prompt"] = scene.view.prompt.words if scene.view.prompt else None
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
        lamp, pedal, barcode = self._devices.lamp, self._devices.pedal, self._devices.barcode
        health = Health(
            video=self._source.fault or _VIDEO_FAULTS.get(seen.signal) or self._screen.fault,
            analysis=self._consultant.fault,
            record=self._recorder.fault,
            lamp=lamp.device.fault if lamp else None,
            pedal=pedal.fault if pedal else None,
            barcode=barcode.fault if barcode else None,
        )
        fault = next(iter(health.faults), None)
        events = self._exam.step(seen, self.controls.step(seen.time_s), fault)
        if any(isinstance(event, ExamEnded) for event in events):
            self._album.close()
        self._recorder.add(events)
        view, watch = self._exam.view, self._watcher.step(picture, seen.presence, seen.time_s)
        if any(isinstance(event, ExamStarted) for event in events):
            self._album, self._logged = self._new_album(), Health()
            self._consultant.begin_exam()
            self.controls.begin_exam()
        magnified = self.controls.magnified
        for answer in self._consultant.step(view, seen, picture, watch, magnified):
            self._recorder.add([answer.event])
            self._album.offer(answer)
        if self._exam.running:
            self._album.step(view, seen, picture, watch, events)
        if self._exam.running and view.phase is Phase.RUNNING and health != self._logged:
            self._log_faults(view.elapsed_s, health)
        if lamp:
            lamp.show(lamps_for(view, self._engine.abilities, bool(fault), self._record_only))
            if self._sound and (sound := sound_for(events)):
                lamp.play(sound)
        verdicts, notice = self._consultant.verdicts, self.controls.notice or self._recorder.warning
        scene = Scene(view, seen, picture, watch, health, received_s, verdicts, magnified, notice)
        if self._devices.window:
            self._devices.window.step(scene)
        return scene

    def _log_faults(self, time_s: float, health: Health) -> None:
        before, self._logged = asdict(self._logged), health
        now = asdict(health).items()
        self._recorder.add(
            [Faulted(time_s, part, fault) for part, fault in now if fault != before[part]]
        )
