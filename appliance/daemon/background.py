"""The second process: the console and the jobs. Run as a module, it ends when its input closes."""

import os
import signal
import sys
import threading

import cv2

from appliance.console.server import listening
from appliance.errors import UserError
from appliance.jobs.schedule import jobs_for
from appliance.jobs.scheduler import Scheduler
from appliance.records.journal import Journal
from appliance.settings.model import Settings
from appliance.system.priority import lower_process
from appliance.system.workers import Worker


def serve(settings: Settings) -> None:
    lower_process()
    cv2.setNumThreads(1)
    Journal(settings.data_dir).close()  # so that there is a record
    server = listening(settings) if settings.console.enabled else None
    Scheduler(settings.data_dir, jobs_for(settings)).start()
    if server:
        try:
            server.serve()
        finally:
            server.stop()
    else:
        threading.Event().wait()


def _end_with_input(_: Worker) -> None:
    while os.read(0, 4096):
        pass
    os._exit(0)  # all that it writes is atomic


if __name__ == "__main__":
    given = Settings.model_validate_json(sys.argv[1])
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the live process
    Worker("pipe from the live process", _end_with_input).start()
    try:
        serve(given)
    except UserError as error:
        sys.exit(f"gastrowatch: {error}")
