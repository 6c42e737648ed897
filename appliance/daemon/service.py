"""`gastrowatch run`. At a terminal a missing part is an error; under systemd it is waited for."""

from contextlib import ExitStack, closing, suppress
from pathlib import Path

from appliance import __version__
from appliance.capture.device import CaptureDevice
from appliance.capture.frame import Source
from appliance.capture.video import VideoFile
from appliance.control.inputs import Controls
from appliance.daemon.background_keeper import keep_background_running
from appliance.daemon.recorded_source import RecordedSource
from appliance.daemon.status_reporter import StatusReporter
from appliance.daemon.systemd_link import is_supervised, log, start_logging
from appliance.errors import UserError
from appliance.exam.events import Press
from appliance.overlay.monitor import Monitor
from appliance.pipeline.assembly import Sinks, assemble
from appliance.records.case_list import next_case
from appliance.settings.model import Settings


def run_daemon(settings: Settings, replay: Path | None = None) -> None:
    start_logging()
    may_wait, controls, screen = is_supervised(), Controls(), settings.monitor
    with ExitStack() as stack:
        reporter = stack.enter_context(closing(StatusReporter()))
        source: Source = (
            RecordedSource(VideoFile(replay, settings.capture))
            if replay
            else CaptureDevice(settings.capture, may_wait)
        )
        monitor = Monitor(screen.fullscreen, may_wait) if screen.enabled else None
        sinks = Sinks(monitor, devices=True, keeps_next_case=True)
        with suppress(UserError, OSError):  # a failing disk shows as the record's fault
            if held := next_case(settings.data_dir, settings.exam.case_held_s):
                controls.press(Press("hold", *held))
        pipeline = stack.enter_context(assemble(settings, source, True, sinks, controls, may_wait))
        stack.enter_context(pipeline.stopping_on_signals())
        console = stack.enter_context(closing(keep_background_running(settings, controls)))
        pipeline.analysis.watched.extend([reporter.worker, console])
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
