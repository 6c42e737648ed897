"""All that happens to a frame between capture and drawing."""

import json
import threading
from dataclasses import asdict, dataclass, replace
from typing import TextIO

from appliance.capture.frame import Frame, Source
from appliance.capture.profile import load_profile
from appliance.capture.screen import Picture, Screen
from appliance.cases.next_case import NextCase
from appliance.clinical.identity import Identity
from appliance.clinical.protocol import Protocol
from appliance.control.inputs import Controls
from appliance.control.live_status import LiveStatus
from appliance.exam.events import Event, ExamEnded, ExamStarted, Prompted, Status
from appliance.exam.exam import Exam
from appliance.exam.health import BARS, NO_SIGNAL, Health
from appliance.exam.no_exam import NoExam
from appliance.exam.observation import Observation, Presence, Signal
from appliance.exam.prompts import PROMPTS
from appliance.exam.stills import StillsExam
from appliance.exam.view import Phase, View
from appliance.inference.backend_supervisor import BackendSupervisor
from appliance.inference.characterisation import Characterisation
from appliance.inference.frame_report import frame_report, rounded
from appliance.language.phrase import Phrase
from appliance.media.early_photos import EarlyPhotos
from appliance.media.photos import ExamPhotos
from appliance.media.strip import Strip
from appliance.overlay.monitor import Monitor
from appliance.overlay.scene import Scene
from appliance.pipeline.captured_frame import CapturedFrame
from appliance.pipeline.fault_log import FaultLog
from appliance.pipeline.overload import FrameRates
from appliance.pipeline.timings import Timings
from appliance.privacy.gate import Candidate, Gate
from appliance.records.recorder import Recorder
from appliance.settings.model import Settings
from appliance.signals.alerts import lamps_for
from appliance.signals.lamp_driver import LampDriver
from appliance.signals.speech import Speaker
from appliance.system.device_thread import DeviceThread
from appliance.system.slot import SlotClosedError
from appliance.system.workers import Worker

_OVERLOADED = Phrase("The box is overloaded: lesions may be missed")
_RESTART_AFTER_FAILING_S = 30.0
_LONGEST_STEP_S = 2.0
_VIDEO_FAULTS = {
    Signal.NONE: NO_SIGNAL,
    Signal.BARS: BARS,
    Signal.LOOPED: Phrase("The video is repeating itself"),
}


@dataclass(frozen=True)
class Devices:
    lamp: LampDriver | None = None
    pedal: DeviceThread | None = None
    barcode: DeviceThread | None = None
    live_status: LiveStatus | None = None
    monitor: Monitor | None = None
    speaker: Speaker | None = None
    patients: NextCase | None = None


class Analysis:
    def __init__(
        self,
        settings: Settings,
        protocol: Protocol,
        source: Source,
        supervisor: BackendSupervisor,
        characterisation: Characterisation,
        controls: Controls,
        gate: Gate,
        recorder: Recorder,
        devices: Devices,
        frame_log: TextIO | None = None,
    ) -> None:
        self._supervisor, self._characterisation, self.controls = (
            supervisor,
            characterisation,
            controls,
        )
        engine = supervisor.networks.engine
        self._source, self._abilities, self._recorder = source, engine.abilities, recorder
        self._record_only = settings.exam.record_only
        self._devices, self._frame_log, sounds = devices, frame_log, settings.sounds
        self._buzzed = sounds.kinds_with("buzzer") if settings.lamp.sound else set()
        self._spoken, sounding = sounds.kinds_with("speech"), sounds.kinds_with("buzzer", "speech")
        self._stills = source.rate_hz is None
        self._screen = Screen(load_profile(settings.screen.profile), engine.manifest.input_size)
        self._exam = (
            Exam(settings.exam, engine.abilities, protocol, source.rate_hz, sounding)
            if source.rate_hz
            else StillsExam(settings.exam, engine.abilities, protocol)
        )
        self._gate, self._early_photos = gate, EarlyPhotos()
        self._photos = ExamPhotos(recorder, engine.abilities, self._exam.replies.refuse)
        self._keeps_strip, self._strip = settings.storage.strip, Strip(recorder, 0.0)
        self._turn, self._finished = threading.Lock(), False
        self.watched: list[Worker] = [devices.live_status.device] if devices.live_status else []
        """Threads that have no part of their own on the screen."""
        self.watched += [devices.speaker.device] if devices.speaker else []
        self.watched += [devices.patients.worker] if devices.patients else []
        self._rates, self.faults, self.timings = FrameRates(), FaultLog(recorder), Timings()
        self.latest: Scene | None = None
        self.no_exam, self.starts_s = NoExam(), list[float]()
        """When each exam began, on the source's clock."""

    @property
    def needs_a_restart(self) -> bool:
        """Some faults of a GPU last as long as the process. No exam is given up for that."""
        at_rest = not (self._exam.running or self._recorder.has_unsaved_rows)
        return at_rest and self._supervisor.failing_for_s > _RESTART_AFTER_FAILING_S

    def receive(self, frame: Frame) -> CapturedFrame:
        """On the capture thread, for every frame."""
        with self.timings.of("screen"):
            read = self._screen.read_still if self._stills else self._screen.read
            return CapturedFrame(frame, read(frame))

    def step(self, captured_frame: CapturedFrame, time_s: float) -> Scene:
        frame, picture = captured_frame.frame, captured_frame.picture
        with self.timings.of("inference"):
            seen = self._supervisor.observe(captured_frame.found, time_s, alone=self._stills)
        self._rates.step(time_s, frame.number)
        with self.timings.of("exam"):
            scene = self._conclude(seen, picture, frame.received_s)
        if self._frame_log:
            shown = [mark.lesion for mark in scene.view.marks if not self._record_only]
            place = {"frame": frame.number, "time_s": round(time_s, 4)}
            report = frame_report(picture, seen, scene.view.region, shown)
            report["regions_on_route"] = rounded(self._exam.on_route.regions)
            report["exam_started_s"] = self._exam.started_s
            report["phase"] = scene.view.phase.value
            report["prompt"] = scene.view.prompt.words if scene.view.prompt else None
            report["characterisations"] = [asdict(verdict.said) for verdict in scene.answers_shown]
            print(
                json.dumps({**place, "origin": self._source.origin, **report}), file=self._frame_log
            )
        return scene

    def step_without_frame(self, time_s: float) -> Scene:
        self._rates = FrameRates()
        return self._conclude(self._supervisor.observe(Signal.NONE, time_s), None, None)

    def finish(self, status: Status, reason: str) -> None:
        """An exam whose thread hangs in mid-step is left open, and the next start closes it."""
        self._finished = True
        if self._turn.acquire(timeout=_LONGEST_STEP_S):
            try:
                self._record(self._exam.end(status, reason))
            finally:
                self._turn.release()

    def _conclude(
        self, seen: Observation, shown: Picture | None, received_s: float | None
    ) -> Scene:
        with self._turn:
            if self._finished:  # it was given up for hung, and has come back
                raise SlotClosedError
            return self._advance(seen, shown, received_s)

    def _record(self, events: list[Event]) -> list[Event]:
        """An exam's last pictures go before its end. Returns the events from that end on."""
        ends = [n for n, event in enumerate(events) if isinstance(event, ExamEnded)]
        if ends:
            last, events = events[: ends[0]], events[ends[0] :]
            self._recorder.add(last)
            self._photos.close(last)
            self._strip.close()
            self._early_photos.forget()
            self.faults.end_exam()
        self._recorder.add(events)
        return events

    def _advance(self, seen: Observation, shown: Picture | None, received_s: float | None) -> Scene:
        picture = shown if seen.has_picture else None  # one that was not read is never stored
        candidate = self._gate.step(None if self._stills else picture, seen.presence, seen.time_s)
        seen = _with_gate_presence(seen, candidate)
        health = self._health(seen)
        events = self._record(self._exam.step(seen, self.controls.step(seen.time_s), health))
        view = self._exam.view
        self.no_exam.step(seen, view.phase)
        if any(isinstance(event, ExamStarted) for event in events):
            self.starts_s.append(self._exam.started_s or 0.0)
            self._photos = ExamPhotos(self._recorder, self._abilities, self._exam.replies.refuse)
            self._strip = Strip(self._recorder, self.starts_s[-1])
            self._characterisation.begin_exam()
            self.controls.begin_exam()
        magnified = self.controls.magnified
        for answer in self._characterisation.step(view, seen, picture, candidate, magnified):
            self._recorder.add([answer.event])
            self._photos.offer(answer)
        on_route, waiting = self._exam.on_route, self._exam.awaiting_credit
        for photo in self._early_photos.step(waiting, on_route, candidate, events):
            self._photos.store(*photo)
        if self._exam.running:
            self._photos.step(view, on_route, candidate, events)
            self._strip.step(view, on_route, candidate if self._keeps_strip else None)
        if self._exam.running and view.phase is Phase.RUNNING:
            self.faults.note(health, view.elapsed_s)
        self._signal(view, health, events)
        self.latest = scene = Scene(
            replace(view, reply=self._exam.replies.current),  # a photo may just have been refused
            seen,
            shown,
            candidate,
            health,
            received_s,
            self._characterisation.answers_shown,
            magnified,
            self.controls.notice or self._recorder.warning,
            self.controls.console,
            ()
            if view.phase in (Phase.READY, Phase.STANDING_BY)
            else self._photos.gallery.thumbnails,
            saved=not (self._recorder.has_unsaved_rows or self._exam.running),
            patient=self._next_patient(view),
        )
        if self._devices.live_status:
            self._devices.live_status.step(scene, self._rates.captured_hz, self._rates.analysed_hz)
        return scene

    def _signal(self, view: View, health: Health, events: list[Event]) -> None:
        lamp, speaker = self._devices.lamp, self._devices.speaker
        if lamp:
            lamp.show(lamps_for(view, self._abilities, health, self._record_only))
        for said in (event for event in events if isinstance(event, Prompted) and event.audible):
            if lamp and said.kind in self._buzzed:
                lamp.play(PROMPTS[said.kind].sound)
            if speaker and said.kind in self._spoken:
                speaker.say(said.words)

    def _next_patient(self, view: View) -> Identity | None:
        if not (patients := self._devices.patients):
            return None
        found = patients.patient_of(view.next_accession, view.next_endoscopist)
        return found if view.phase is Phase.READY else None

    def _health(self, seen: Observation) -> Health:
        devices, overload = self._devices, _OVERLOADED if self._rates.overloaded else None
        return Health(
            video=self._source.fault or _VIDEO_FAULTS.get(seen.signal) or self._screen.fault,
            analysis=self._supervisor.fault or overload or self._characterisation.fault,
            record=self._recorder.fault,
            lamp=devices.lamp.device.fault if devices.lamp else None,
            pedal=devices.pedal.fault if devices.pedal else None,
            barcode=devices.barcode.fault if devices.barcode else None,
            monitor=devices.monitor.fault if devices.monitor else None,
            service=next(filter(None, (worker.fault for worker in self.watched)), None),
        )


def _with_gate_presence(seen: Observation, candidate: Candidate | None) -> Observation:
    """A second opinion of presence keeps two patients apart, just as it keeps a face out."""
    if not candidate or seen.presence is not Presence.INSIDE or candidate.presence is seen.presence:
        return seen
    unsure = candidate.presence is Presence.UNSURE
    return replace(seen, presence=candidate.presence, probably_inside=unsure, clear=False)
