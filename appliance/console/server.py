"""The console's web server."""

import shutil
import sys

from appliance.console.addresses import console_url
from appliance.console.app import create_app
from appliance.console.connections import LaterHandshake, Server
from appliance.console.reports import SCRATCH
from appliance.console.tls import certificate_files, fingerprint
from appliance.errors import UserError
from appliance.settings.model import Settings


def listening(settings: Settings) -> Server:
    address, port, files = (
        settings.console.address,
        settings.console.port,
        certificate_files(settings),
    )
    app = create_app(settings, tls=bool(files))
    for name in app.jinja_env.list_templates():  # or the first to open an exam would wait
        app.jinja_env.get_template(name)
    server = Server((str(address), port), app, numthreads=6, request_queue_size=64)
    server.max_request_header_size = 2**16
    try:
        if files:
            server.ssl_adapter = LaterHandshake(*files)
        server.prepare()
    except OSError as error:
        raise UserError(
            f"cannot serve the console at {address}, port {port}: {error}; check [console]"
        ) from error
    for scratch in settings.data_dir.glob(f"{SCRATCH}*"):  # left by a crash
        shutil.rmtree(scratch, ignore_errors=True)
    url = console_url(address, port, tls=bool(files))
    trust = f", certificate SHA-256 {fingerprint(files[0])}" if files else ""
    print(f"Console at {url}{trust}", file=sys.stderr, flush=True)
    return server
