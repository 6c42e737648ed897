"""The live view, and the box's health."""

import shutil
from functools import cache

import cv2
import numpy as np
from flask import Blueprint, Response, render_template
from flask.typing import ResponseReturnValue

from appliance import __version__, hotline
from appliance.capture.redaction import Redactor
from appliance.console.context import folder, needs, settings, user
from appliance.export.pacs import waiting
from appliance.records.desk import open_desk
from appliance.records.keys import DeviceKey, device_id

pages = Blueprint("live", __name__)


@pages.get("/live")
@needs("live")
def page() -> str:
    with open_desk(folder()) as desk:
        marks = dict(desk.execute("select name, value from marks").fetchall())
    free_gb, limits = shutil.disk_usage(folder()).free / 1e9, settings().storage
    unsent = waiting(folder()).values()
    facts = {
        "Box": f"{device_id(DeviceKey(folder()).public)}, gastrowatch {__version__}",
        "Disk": f"{free_gb:.1f} GB free" + ": filling up" * (free_gb < limits.warn_gb),
        "Last backup": marks.get("backed_up_at", "never")[:16].replace("T", " "),
        "Retention": f"{limits.keep_days} days" if limits.keep_days else "off",
        "Waiting for the PACS": str(len(unsent)),
    }
    troubles = [words for name, words in marks.items() if name.startswith("trouble") and words]
    return render_template("live.html", facts=facts, troubles=troubles)


@pages.get("/live/status")
@needs("live")
def status() -> str:
    return render_template("status.html", live=hotline.ask(folder()), named=user().may("identity"))


@pages.get("/live/picture")
@needs("live")
def picture() -> ResponseReturnValue:
    if not ((sent := hotline.ask(folder(), picture=True)) and sent["pixels"]):
        return "", 204
    pixels = np.frombuffer(sent["pixels"], np.uint8)
    pixels = _redactor().redact(
        pixels.reshape(*sent["size"][::-1], 3).copy(), np.array(sent["overlay"])
    )
    return Response(cv2.imencode(".jpg", pixels)[1].tobytes(), mimetype="image/jpeg")


@cache
def _redactor() -> Redactor:
    return Redactor()
