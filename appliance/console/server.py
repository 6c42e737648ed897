"""Serves the console and runs the chores. Run as a module, it lasts until its input closes."""

import os
import shutil
import signal
import sys
import threading

import cv2
from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter

from appliance.console.addresses import console_url
from appliance.console.app import create_app
from appliance.console.chores import Chores
from appliance.console.reports import SCRATCH
from appliance.console.tls import certificate_files, fingerprint
from appliance.errors import UserError
from appliance.priority import lower_process
from appliance.records.journal import Journal
from appliance.settings import Settings
from appliance.workers import Worker


def serve(settings: Settings) -> None:
    lower_process()
    cv2.setNumThreads(1)
    Journal(settings.data_dir).close()  # so that there is a record, and it is sealed
    if not settings.console.enabled:
        Chores(settings).start()
        threading.Event().wait()
    server = _listening(settings)
    for scratch in settings.data_dir.glob(f"{SCRATCH}*"):  # left by a crash
        shutil.rmtree(scratch, ignore_errors=True)
    Chores(settings).start()
    try:
        server.serve()
    finally:
        server.stop()


def _listening(settings: Settings) -> wsgi.Server:
    address, port, files = (
        settings.console.address,
        settings.console.port,
        certificate_files(settings),
    )
    server = wsgi.Server((str(address), port), create_app(settings, tls=bool(files)), numthreads=6)
    server.max_request_header_size = 2**16
    try:
        if files:
            server.ssl_adapter = BuiltinSSLAdapter(*files)
        server.prepare()
    except OSError as error:
        raise UserError(
            f"cannot serve the console at {address}, port {port}: {error}; check [console]"
        ) from error
    url = console_url(address, port, tls=bool(files))
    trust = f", certificate SHA-256 {fingerprint(files[0])}" if files else ""
    print(f"Console at {url}{trust}", file=sys.stderr, flush=True)
    return server


def _end_with_input(_: Worker) -> None:
    while os.read(0, 4096):
        pass
    os._exit(0)  # all that it writes is atomic


if __name__ == "__main__":
    given = Settings.model_validate_json(sys.argv[1])
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the live process
    Worker("line to the live process", _end_with_input).start()
    try:
        serve(given)
    except UserError as error:
        sys.exit(f"gastrowatch: {error}")
