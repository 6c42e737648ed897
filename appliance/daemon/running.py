"""`gastrowatch run`. At a terminal a missing part is an error; under systemd it is waited for."""

from contextlib import ExitStack, closing
from pathlib import Path

from appliance import __version__
from appliance.capture.device import CaptureDevice
from appliance.capture.frame import Source
from appliance.capture.video import VideoFile
from appliance.console.child import start_console
from appliance.daemon.manager import is_supervised, log, start_logging
from appliance.daemon.reporter import Reporter
from appliance.daemon.stand_in import StandIn
from appliance.overlay.monitor import Monitor
from appliance.pipeline.assembly import Sinks, assemble
from appliance.pipeline.controls import Controls
from appliance.settings import Settings


def run_daemon(settings: Settings, replay: Path | None = None) -> None:
    start_logging()
    patient, controls, screen = is_supervised(), Controls(), settings.monitor
    with ExitStack() as stack:
        reporter = stack.enter_context(closing(Reporter()))
        source: Source = (
            StandIn(VideoFile(replay, settings.capture))
            if replay
            else CaptureDevice(settings.capture, patient)
        )
        sinks = Sinks(Monitor(screen.fullscreen, patient) if screen.enabled else None, devices=True)
        pipeline = stack.enter_context(assemble(settings, source, True, sinks, controls, patient))
        stack.enter_context(pipeline.stopping_on_signals())
        console = stack.enter_context(closing(start_console(settings, controls)))
        pipeline.watched.extend([reporter.worker, console])
        made = pipeline.writer.provenance
        facts = {"VERSION": __version__, "PACK": made.pack, "BACKEND": made.backend}
        log.info(
            "Watching %s with %s on %s, recording to %s",
            *("a recording" if replay else settings.capture.device, made.pack, made.backend),
            settings.data_dir,
            extra={"EVENT": "started", "PRECISION": made.precision, **facts},
        )
        reporter.loop = pipeline.loop
        pipeline.loop.run()
    log.info("Stopped", extra={"EVENT": "stopped"})
