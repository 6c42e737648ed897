"""Builds a loop from settings, and takes it down in the right order."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TextIO, TypeVar

import cv2

from appliance.capture.frame import Source
from appliance.capture.redaction import Redactor
from appliance.errors import UserError
from appliance.inference.characteriser import start_experts
from appliance.inference.engine import Engine
from appliance.inference.networks import start_networks
from appliance.inference.pack import load_pack
from appliance.overlay.monitor import Monitor
from appliance.overlay.painter import Painter, Setup
from appliance.overlay.video import AnnotatedVideo
from appliance.pipeline.analysis import Analysis, Devices, Readers
from appliance.pipeline.consultant import Consultant
from appliance.pipeline.controls import Controls
from appliance.pipeline.loop import Loop
from appliance.pipeline.window import Window
from appliance.protocol import load_protocol
from appliance.records.recorder import Recorder
from appliance.records.writer import Provenance, RecordWriter
from appliance.settings import Settings
from appliance.signals.barcode import start_barcode
from appliance.signals.beacon import Beacon
from appliance.signals.device import DeviceThread
from appliance.signals.pedal import start_pedal

D = TypeVar("D", Beacon, DeviceThread, Window)


@dataclass(frozen=True)
class Sinks:
    monitor: Monitor | None = None
    video: Path | None = None
    frame_log: Path | None = None
    devices: bool = False
    """Whether the lamp, the pedal, the barcode reader and the console are served."""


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
    networks, experts = start_networks(pack, settings), start_experts(pack)
    engine, history = networks.engine, networks.history
    redactor, grades = Redactor(), pack.manifest.grades
    backend = engine.backend
    provenance = Provenance(
        source.origin, pack.title, backend.name, backend.precision, grades, settings.for_the_record
    )
    with ExitStack() as stack:
        writer = stack.enter_context(closing(RecordWriter(settings.data_dir, provenance)))
        recorder = stack.enter_context(closing(Recorder(writer, settings.storage)))
        frame_log = stack.enter_context(_open_log(sinks.frame_log)) if sinks.frame_log else None
        controls = controls or Controls()
        devices = (
            _start_devices(settings, source.origin, controls, stack) if sinks.devices else Devices()
        )
        consultant = stack.enter_context(closing(Consultant(experts, threaded=realtime)))
        readers = Readers(engine, history, consultant)
        analysis = Analysis(
            settings, protocol, source, readers, controls, redactor, recorder, devices, frame_log
        )
        setup = Setup(
            source.origin,
            grades,
            engine.abilities,
            has_lamp=devices.lamp is not None,
            has_pedal=devices.pedal is not None,
            has_barcode=devices.barcode is not None,
            record_only=settings.exam.record_only,
        )
        video = (
            AnnotatedVideo(sinks.video, setup, source.rate_hz, redactor) if sinks.video else None
        )
        loop = Loop(source, analysis, Painter(setup), realtime, sinks.monitor, video)
        yield Pipeline(loop, engine, writer, history.method)


def _start_devices(
    settings: Settings, origin: str, controls: Controls, stack: ExitStack
) -> Devices:
    def kept(device: D) -> D:
        stack.callback(device.close)
        return device

    scan = partial(controls.scan, settings.barcode.endoscopist_prefix)
    return Devices(
        kept(Beacon(settings.lamp)) if settings.lamp.port else None,
        kept(start_pedal(settings.pedal, controls.act)) if settings.pedal.device else None,
        kept(start_barcode(settings.barcode, scan)) if settings.barcode.device else None,
        kept(Window(settings.data_dir, controls, origin, settings.exam.record_only)),
    )


def _open_log(path: Path) -> TextIO:
    try:
        return path.open("w", encoding="utf-8")
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}; choose another place") from error
