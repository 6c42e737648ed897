"""Builds a loop from settings, and takes it down in the right order."""

import gc
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TextIO, TypeVar

import cv2

from appliance.capture.frame import Source
from appliance.cases.next_case import NextCase
from appliance.clinical.protocol import load_protocol
from appliance.control.inputs import Controls
from appliance.control.live_status import LiveStatus
from appliance.errors import UserError
from appliance.inference.backend_supervisor import BackendSupervisor
from appliance.inference.characterisation import Characterisation
from appliance.inference.networks import Networks, start_networks
from appliance.inference.pack import Pack, load_pack
from appliance.inference.second_opinion import second_opinion_for
from appliance.inference.task_network import start_tasks
from appliance.language.catalogue import load_language
from appliance.overlay.monitor import Monitor
from appliance.overlay.painter import Painter
from appliance.overlay.setup import Setup
from appliance.overlay.video import AnnotatedVideo
from appliance.pipeline.analysis import Analysis, Devices
from appliance.pipeline.loop import Loop
from appliance.privacy.gate import Gate
from appliance.records.event_rows import Provenance
from appliance.records.recorder import Recorder
from appliance.records.writer import RecordWriter
from appliance.settings.model import Settings
from appliance.signals.barcode import start_barcode
from appliance.signals.lamp_driver import LampDriver
from appliance.signals.pedal import start_pedal
from appliance.signals.speech import Speaker
from appliance.system import priority


class _Closable(Protocol):
    def close(self) -> None: ...


C = TypeVar("C", bound=_Closable)
_SWITCH_S = 0.0005  # by default a thread waits 5 ms for the interpreter, a third of a frame


@dataclass(frozen=True)
class Sinks:
    monitor: Monitor | None = None
    video: Path | None = None
    frame_log: Path | None = None
    devices: bool = False
    """Whether the lamp, the pedal, the barcode reader and the console are served."""
    keeps_next_case: bool = False
    drawn: bool = True


@dataclass(frozen=True)
class Pipeline:
    loop: Loop
    writer: RecordWriter
    over_time: str
    analysis: Analysis

    @property
    def exam_starts_s(self) -> dict[str, float]:
        """When each exam began on the source's clock, once all are written."""
        return dict(zip(self.writer.exam_ids, self.analysis.starts_s, strict=True))

    @contextmanager
    def stopping_on_signals(self) -> Iterator[None]:
        with ExitStack() as stack:
            for number in (signal.SIGINT, signal.SIGTERM):
                previous = signal.signal(number, lambda *_: self.loop.stop())
                stack.callback(signal.signal, number, previous)
            yield

    def figures(self) -> dict[str, Any]:
        loop = self.loop
        return {
            "frames": loop.drawn,
            "dropped": loop.captured - loop.drawn,
            "fps": round(loop.fps, 1),
            "latency_ms": loop.latency.summary_ms(),
            "stages_ms": {name: times.summary_ms() for name, times in loop.timings.stages.items()},
            "backend": self.writer.provenance.backend,
            "precision": self.writer.provenance.precision,
            "over_time": self.over_time,
        }


@contextmanager
def assemble(
    settings: Settings,
    source: Source,
    realtime: bool,
    sinks: Sinks,
    controls: Controls | None = None,
    may_wait: bool = False,
    pack: Pack | None = None,
) -> Iterator[Pipeline]:
    """With `may_wait`, a disk that refuses the record is a fault on screen and not an error."""
    cv2.setNumThreads(1)  # the stages already run side by side
    sys.setswitchinterval(_SWITCH_S)
    pack, protocol = pack or load_pack(settings.pack), load_protocol(settings.exam.protocol)
    language = load_language(settings.monitor.language)
    tasks, grades = start_tasks(pack), pack.manifest.grades
    controls, record_only = controls or Controls(), settings.exam.record_only

    def provenance(networks: Networks) -> Provenance:
        backend, config = networks.engine.backend, settings.for_the_record
        return Provenance(
            source.origin, pack.title, backend.name, backend.precision, grades, config
        )

    def restart() -> Networks:
        networks = start_networks(pack, settings)
        writer.provenance = provenance(networks)  # the backend may now be a fallback
        return networks

    with ExitStack() as stack:

        def kept(part: C) -> C:
            stack.callback(part.close)
            return part

        supervisor = kept(
            BackendSupervisor(start_networks(pack, settings), restart if realtime else None)
        )
        gate = Gate(second_opinion_for(pack), source.origin == "simulated")
        writer = RecordWriter(settings.data_dir, provenance(supervisor.networks), may_wait)
        recorder = kept(Recorder(writer, settings.storage, priority.RECORD * realtime))
        frame_log = kept(_open_log(sinks.frame_log)) if sinks.frame_log else None
        devices = Devices(monitor=sinks.monitor)
        if sinks.devices:
            lamp, pedal, barcode = settings.lamp, settings.pedal, settings.barcode
            speaks = settings.sounds.kinds_with("speech")
            scan = partial(controls.scan, barcode.endoscopist_prefix)
            devices = Devices(
                kept(LampDriver(lamp)) if lamp.port else None,
                kept(start_pedal(pedal, controls.act, controls.holding)) if pedal.device else None,
                kept(start_barcode(barcode, scan)) if barcode.device else None,
                kept(LiveStatus(writer, recorder, controls, record_only)),
                sinks.monitor,
                kept(Speaker(language, settings.sounds.speaker)) if speaks else None,
                kept(NextCase(settings.data_dir, sinks.keeps_next_case)),
            )
        characterisation = kept(Characterisation(tasks, threaded=realtime))
        analysis = Analysis(
            settings, protocol, source, supervisor, characterisation, controls, gate, recorder,
            devices, frame_log,
        )  # fmt: skip
        setup = Setup(
            source.origin,
            grades,
            supervisor.networks.engine.abilities,
            has_lamp=devices.lamp is not None,
            has_pedal=devices.pedal is not None,
            has_barcode=devices.barcode is not None,
            record_only=record_only,
            target_s=settings.exam.target_s,
            sydney=settings.exam.sydney,
            language=language,
            simulated_pack=bool(pack.manifest.simulated),
        )
        video = AnnotatedVideo(sinks.video, setup, source.rate_hz) if sinks.video else None
        if painter := Painter(setup) if sinks.drawn else None:
            painter.prepare_for(protocol)
        loop = Loop(source, analysis, painter, realtime, sinks.monitor, video)
        if devices.live_status:
            devices.live_status.counts = loop.counts
        gc.freeze()  # or a full collection walks every imported module, and drops frames
        stack.callback(gc.unfreeze)
        yield Pipeline(loop, writer, supervisor.networks.history.method, analysis)


def _open_log(path: Path) -> TextIO:
    try:
        return path.open("w", encoding="utf-8")
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}; choose another place") from error
