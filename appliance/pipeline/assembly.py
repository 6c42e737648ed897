"""Builds a loop from settings, and takes it down in the right order."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import cv2

from appliance.capture.frame import Source
from appliance.capture.redaction import Redactor
from appliance.errors import UserError
from appliance.inference.characteriser import start_experts
from appliance.inference.engine import Engine, start_engine
from appliance.inference.history import start_history
from appliance.inference.pack import load_pack
from appliance.overlay.monitor import Monitor
from appliance.overlay.painter import Painter, Setup
from appliance.overlay.video import AnnotatedVideo
from appliance.pipeline.analysis import Analysis, Devices, Readers
from appliance.pipeline.consultant import Consultant
from appliance.pipeline.controls import Controls
from appliance.pipeline.loop import Loop
from appliance.protocol import load_protocol
from appliance.records.recorder import Recorder
from appliance.records.writer import Provenance, RecordWriter
from appliance.settings import Settings
from appliance.signals.beacon import Beacon
from appliance.signals.pedal import start_pedal


@dataclass(frozen=True)
class Sinks:
    monitor: Monitor | None = None
    video: Path | None = None
    frame_log: Path | None = None
    devices: bool = False
    """Whether the lamp and the pedal are used."""


@dataclass(frozen=True)
class Pipeline:
    loop: Loop
    engine: Engine
    writer: RecordWriter
    over_time: str

    def figures(self) -> dict[str, Any]:
        loop = self.loop
        return {
            "frames": loop.drawn,
            "dropped": loop.captured - loop.drawn,
            "fps": round(loop.drawn / loop.elapsed_s, 1),
            "latency_ms": loop.latency.summary_ms(),
            "stages_ms": {name: times.summary_ms() for name, times in loop.timings.stages.items()},
            "backend": self.engine.backend.name,
            "precision": self.engine.backend.precision,
            "over_time": self.over_time,
        }


@contextmanager
def assemble(
    settings: Settings,
    source: Source,
    realtime: bool,
    sinks: Sinks,
    controls: Controls | None = None,
) -> Iterator[Pipeline]:
    cv2.setNumThreads(1)  # the stages already run side by side
    pack, protocol = load_pack(settings.pack), load_protocol(settings.exam.protocol)
    engine, redactor, grades = (
        start_engine(pack, settings.inference),
        Redactor(),
        pack.manifest.grades,
    )
    history, experts = start_history(pack, settings.inference), start_experts(pack)
    backend = engine.backend
    provenance = Provenance(source.origin, pack.title, backend.name, backend.precision, grades)
    with ExitStack() as stack:
        writer = stack.enter_context(closing(RecordWriter(settings.data_dir, provenance)))
        recorder = stack.enter_context(closing(Recorder(writer)))
        frame_log = stack.enter_context(_open_log(sinks.frame_log)) if sinks.frame_log else None
        controls, lamp, pedal = controls or Controls(), None, None
        if sinks.devices and settings.lamp.port:
            lamp = stack.enter_context(closing(Beacon(settings.lamp)))
        if sinks.devices and settings.pedal.device:
            pedal = stack.enter_context(closing(start_pedal(settings.pedal, controls.act)))
        consultant = stack.enter_context(closing(Consultant(experts, threaded=realtime)))
        readers, devices = Readers(engine, history, consultant), Devices(lamp, pedal)
        analysis = Analysis(
            settings, protocol, source, readers, controls, redactor, recorder, devices, frame_log
        )
        setup = Setup(
            source.origin,
            grades,
            engine.abilities,
            has_lamp=lamp is not None,
            has_pedal=pedal is not None,
            record_only=settings.exam.record_only,
        )
        video = (
            AnnotatedVideo(sinks.video, setup, source.rate_hz, redactor) if sinks.video else None
        )
        loop = Loop(source, analysis, Painter(setup), realtime, sinks.monitor, video)
        yield Pipeline(loop, engine, writer, history.method)


def _open_log(path: Path) -> TextIO:
    try:
        return path.open("w", encoding="utf-8")
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}; choose another place") from error
