"""The live view, and the box's health."""

import shutil

from flask import Blueprint, Response, render_template
from flask.typing import ResponseReturnValue

from appliance import __version__
from appliance.console.context import folder, needs, settings, user
from appliance.control import client
from appliance.export.backup_places import standing_faults
from appliance.jobs.pacs_outbox import waiting
from appliance.jobs.scheduler import noted_troubles
from appliance.records.keys import DeviceKey, device_id
from appliance.records.operations_db import open_operations_db

pages = Blueprint("live", __name__)


@pages.get("/live")
@needs("live")
def page() -> str:
    with open_operations_db(folder()) as operations:
        marks = dict(operations.execute("select name, value from marks").fetchall())
    free_gb, limits = shutil.disk_usage(folder()).free / 1e9, settings().storage
    unsent = waiting(folder()).values()
    facts = {
        "Box": f"{device_id(DeviceKey(folder()).public)}, gastrowatch {__version__}",
        "Disk": f"{free_gb:.1f} GB free" + ": filling up" * (free_gb < limits.warn_gb),
        "Last backup": marks.get("backed_up_at", "never")[:16].replace("T", " "),
        "Retention": f"{limits.keep_days} days" if limits.keep_days else "off",
        "Waiting for the PACS": str(len(unsent)),
    }
    troubles = noted_troubles(folder())
    troubles += [f for f in standing_faults(folder()) if not any(f in words for words in troubles)]
    return render_template("live.html", facts=facts, troubles=troubles)


@pages.get("/live/status")
@needs("live")
def status() -> str:
    return render_template("status.html", live=client.ask(folder()), named=user().may("identity"))


@pages.get("/live/picture")
@needs("live")
def picture() -> ResponseReturnValue:
    if not (jpeg := client.live_picture(folder())):
        return "", 204
    return Response(jpeg, mimetype="image/jpeg")
