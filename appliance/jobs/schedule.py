"""The background jobs, and how often each runs."""

from datetime import date, datetime
from functools import partial
from pathlib import Path

from appliance.audit.tally_cache import tallies_of_record
from appliance.cases.worklist import refresh_worklist
from appliance.errors import UserError
from appliance.export.backup import back_up
from appliance.export.erasing import finish_erasures
from appliance.export.retention import UNCERTAIN_AGE, prune
from appliance.jobs import outbox
from appliance.jobs.scheduler import Job
from appliance.jobs.storage_commitment import Listener
from appliance.jobs.usb_export import StickWatcher
from appliance.language.phrase import Phrase
from appliance.records.case_list import listed_cases
from appliance.records.damage import look_for_damage
from appliance.records.deliveries import Destination, waiting
from appliance.settings.model import Settings

_HOUR_S, _DAY_S = 3600, 24 * 3600


def jobs_for(settings: Settings) -> list[Job]:
    folder, storage = settings.data_dir, settings.storage
    has_worklist = bool(settings.dicom.worklist.host)
    return [
        Job("USB export", StickWatcher(folder, storage.usb_mounts).export_to_new, 2, _HOUR_S),
        Job("PACS", partial(_send, settings, "pacs"), 5, _HOUR_S),
        Job("Storage commitment", Listener(settings).listen, 60, 60),
        Job("FHIR", partial(_send, settings, "fhir"), 5, _HOUR_S),
        Job("Worklist", partial(_fetch, settings), 300, 300, enabled=has_worklist),
        Job("Audit", partial(tallies_of_record, folder, identified=True), 60, 300),
        Job("Record", partial(look_for_damage, folder), _DAY_S, 300),
        Job("Old lists", partial(listed_cases, folder), _HOUR_S, 300),
        Job("Erasing", partial(_finish_erasures, settings), 60, _HOUR_S),
        Job(
            "Backup",
            partial(back_up_and_prune, settings),
            _DAY_S,
            6 * _HOUR_S,
            enabled=bool(storage.backup_dir or storage.keep_days),
            notice=Phrase("The backup needs attention. See the console"),
        ),
    ]


def back_up_and_prune(settings: Settings) -> None:
    folder, storage = settings.data_dir, settings.storage
    if not storage.backup_dir:
        raise UserError("retention needs a backup; set storage.backup_dir")
    place = Path(storage.backup_dir)
    back_up(folder, place, by_hand=False).raise_problems("backup")
    if storage.keep_days:
        _, kept = prune(folder, place, storage.keep_days, datetime.now().astimezone())
        if troubles := [reason for reason in kept if not reason.endswith(UNCERTAIN_AGE)]:
            raise UserError(troubles[0])


def _send(settings: Settings, to: Destination) -> None:
    outbox.send_waiting(settings, to, due_only=True)
    for row in waiting(settings.data_dir, to).values():
        if row["error"]:
            raise UserError(row["error"])


def _fetch(settings: Settings) -> None:
    if left_out := refresh_worklist(settings, date.today())[1]:
        raise UserError(f"{len(left_out)} entries were left out; {left_out[0]}")


def _finish_erasures(settings: Settings) -> None:
    if problems := finish_erasures(settings.data_dir, settings.storage.backup_places):
        raise UserError(problems[0])
