"""What the box does by itself: the worklist, the PACS's queue, sticks, backup and counting."""

import math
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from functools import partial
from pathlib import Path

from appliance import hotline
from appliance.audit.tallies import tallies_of_record
from appliance.cases.worklist import refresh_worklist
from appliance.errors import UserError
from appliance.export import pacs, stick
from appliance.export.backup import back_up
from appliance.export.erasing import finish_erasures
from appliance.export.retention import UNCERTAIN_AGE, prune
from appliance.records.damage import look_for_damage
from appliance.records.desk import open_desk
from appliance.records.listing import listed_cases
from appliance.settings import Settings
from appliance.workers import Worker

_HOUR_S, _DAY_S = 3600, 24 * 3600
_WATCH_EVERY_S = 0.25
_AFTER_TROUBLE_S = 600


class Chores:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._folder = settings, settings.data_dir
        self._served: set[str] = set()
        self._workers: dict[str, Worker] = {}
        self._troubles: dict[str, str | None] = {}

    def start(self) -> None:
        """A thread each, so that a silent PACS does not hold up a stick."""
        settings, storage = self._settings, self._settings.storage
        for name, every_s, longest_s, wanted, work in (
            ("USB export", 2, _HOUR_S, True, self._serve_sticks),
            ("PACS", 5, _HOUR_S, True, self._send),
            ("Worklist", 300, 300, settings.dicom.worklist.host, self._fetch),
            ("Audit", 60, 300, True, lambda: tallies_of_record(self._folder, identified=True)),
            ("Record", _DAY_S, 300, True, lambda: look_for_damage(self._folder)),
            ("Old lists", _HOUR_S, 300, True, lambda: listed_cases(self._folder)),
            ("Erasing", 60, _HOUR_S, True, self._finish_erasures),
            ("Backup", _DAY_S, 6 * _HOUR_S, storage.backup_dir or storage.keep_days, self.back_up),
        ):
            self._note(name, None)
            if wanted:
                repeat = partial(self._repeat, name, every_s, work)
                self._workers[name] = Worker(f"job {name!r}", repeat, hung_s=longest_s).start()
        Worker("watch on the jobs", self._watch).start()

    def _repeat(
        self, name: str, every_s: float, work: Callable[[], object], worker: Worker
    ) -> None:
        while True:
            try:
                work()
                trouble = None
            except (UserError, OSError) as error:
                trouble = f"{name}: {error}"
            except Exception as error:  # one bad exam must not end the chore for good
                traceback.print_tb(error.__traceback__)
                trouble = f"{name}: failed with {type(error).__name__}"
            self._troubles[name] = trouble
            worker.rest(min(every_s, _AFTER_TROUBLE_S if trouble else math.inf))

    def _watch(self, watcher: Worker) -> None:
        """Puts each job's trouble on the console, and the backup's on the idle monitor too."""
        noted: dict[str, str | None] = {}
        told_s = -math.inf
        while watcher.rest(_WATCH_EVERY_S):
            for name, worker in self._workers.items():
                if (trouble := worker.fault or self._troubles.get(name)) != noted.get(name):
                    self._note(name, trouble)
                    noted[name] = trouble
            if noted.get("Backup") and time.monotonic() - told_s >= _AFTER_TROUBLE_S:
                self._tell("The backup needs attention. See the console", _AFTER_TROUBLE_S)
                told_s = time.monotonic()

    def _note(self, name: str, trouble: str | None) -> None:
        with suppress(UserError), open_desk(self._folder) as desk:
            desk.execute("replace into marks values (?, ?)", [f"trouble with {name}", trouble])

    def _serve_sticks(self) -> None:
        present = list(stick.enrolled_in(self._folder, self._settings.storage.usb_mounts))
        self._served &= {name for _, name, _ in present}
        for mount, name, identified in present:
            if name in self._served:
                continue
            self._served.add(name)
            self._tell("Exporting to the USB stick. Leave it in", 3600)
            said = "The USB export failed. See the console"
            try:
                stick.export_to(self._folder, mount, identified).raise_problems()
                said = "The USB export is done. Take the stick out"
                self._note("the last stick", None)
            except UserError as error:
                self._note("the last stick", f"USB export: {error}")
            finally:
                self._tell(said, 120)

    def _send(self) -> None:
        pacs.send_waiting(self._folder, self._settings.dicom, due_only=True)
        if errors := [row["error"] for row in pacs.waiting(self._folder).values() if row["error"]]:
            raise UserError(errors[0])

    def _fetch(self) -> None:
        if left_out := refresh_worklist(self._folder, self._settings.dicom, date.today())[1]:
            raise UserError(f"{len(left_out)} entries were left out; {left_out[0]}")

    def _finish_erasures(self) -> None:
        if problems := finish_erasures(self._folder, self._settings.storage.backup_places):
            raise UserError(problems[0])

    def back_up(self) -> None:
        storage = self._settings.storage
        if not storage.backup_dir:
            raise UserError("retention needs a backup; set storage.backup_dir")
        place = Path(storage.backup_dir)
        back_up(self._folder, place, by_hand=False).raise_problems("backup")
        if storage.keep_days:
            _, kept = prune(self._folder, place, storage.keep_days, datetime.now().astimezone())
            if troubles := [reason for reason in kept if not reason.endswith(UNCERTAIN_AGE)]:
                raise UserError(troubles[0])

    def _tell(self, notice: str, seconds: float) -> None:
        hotline.ask(self._folder, notice=notice, seconds=seconds)
