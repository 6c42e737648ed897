"""The live view, and the box's health."""

import shutil

from flask import Blueprint, Response, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from appliance import __version__
from appliance.clinical.anatomy import REGIONS
from appliance.clinical.protocol import load_protocol
from appliance.console.cases import known_of
from appliance.console.context import folder, needs, settings, user
from appliance.control import client
from appliance.control.inputs import KEYS
from appliance.control.messages import Pressed, Request
from appliance.errors import UserError
from appliance.exam.replies import ACTION_WORDS
from appliance.export.backup_places import standing_faults
from appliance.jobs.scheduler import noted_troubles
from appliance.records.deliveries import waiting
from appliance.records.keys import DeviceKey, device_id
from appliance.records.operations_db import read_marks
from appliance.settings.model import ACTIONS, EXAM_TYPES

pages = Blueprint("live", __name__)


@pages.get("/live")
@needs("live", "Looked at the live view")
def page() -> str:
    return render_template(
        "live.html",
        actions=ACTION_WORDS,
        keys={action: key for key, action in KEYS.items()},
        switches=settings().pedal.switches if settings().pedal.device else (),
        sites=load_protocol(settings().exam.protocol).sites,
        regions=REGIONS,
        types=EXAM_TYPES,
    )


@pages.post("/live/press")
@needs("review", "Pressed a button for the room")
def press() -> ResponseReturnValue:
    action, value = request.form.get("action"), request.form.get("value", "").strip()[:40]
    if action not in ACTIONS:
        raise UserError(f"there is no such action; use one of {', '.join(ACTIONS)}")
    g.action = f"Pressed, for the room: {ACTION_WORDS[action]}"
    answer = client.ask(folder(), Request(press=Pressed(action=action, value=value or None)))
    if not (answer and answer.pressed):
        raise UserError("the box is not watching, so nothing was done")
    return redirect(url_for(".page"))


@pages.get("/live/status")
@needs("live", None)
def status() -> str:
    live, named = client.ask(folder()), user().may("identity")
    held = known_of(live.next_accession if live else None)
    return render_template("status.html", live=live, named=named, held=held)


@pages.get("/live/picture")
@needs("live", None)
def picture() -> ResponseReturnValue:
    if not (jpeg := client.live_picture(folder())):
        return "", 204
    return Response(jpeg, mimetype="image/jpeg")


@pages.get("/live/box")
@needs("live", None)
def box() -> str:
    free_gb, limits = shutil.disk_usage(folder()).free / 1e9, settings().storage
    facts = {
        "Box": f"{device_id(DeviceKey(folder()).public)}, gastrowatch {__version__}",
        "Disk": f"{free_gb:.1f} GB free" + ": filling up" * (free_gb < limits.warn_gb),
        "Last backup": (read_marks(folder()).get("backed_up_at") or "never")[:16].replace("T", " "),
        "Retention": f"{limits.keep_days} days" if limits.keep_days else "off",
        "Waiting for the PACS": str(len(waiting(folder(), "pacs"))),
    }
    if settings().fhir.url:
        facts["Waiting for the FHIR server"] = str(len(waiting(folder(), "fhir")))
    troubles = noted_troubles(folder())
    troubles += [f for f in standing_faults(folder()) if not any(f in words for words in troubles)]
    return render_template("box.html", facts=facts, troubles=troubles)
