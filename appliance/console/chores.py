"""What the box does by itself: the worklist, the PACS's queue, sticks, backup and counting."""

import math
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

from appliance import hotline
from appliance.audit.tallies import tallies_of_record
from appliance.cases.worklist import refresh_worklist
from appliance.errors import UserError
from appliance.export import backup, pacs, stick
from appliance.records.damage import look_for_damage
from appliance.records.desk import open_desk
from appliance.records.listing import listed_cases
from appliance.settings import Settings

_DAY_S = 24 * 3600
_AFTER_TROUBLE_S = 600


class Chores:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._folder = settings, settings.data_dir
        self._served: set[str] = set()

    def start(self) -> None:
        """A thread each, so that a silent PACS does not hold up a stick."""
        settings = self._settings
        for name, every_s, wanted, work in (
            ("USB export", 2, True, self._serve_sticks),
            ("PACS", 5, True, self._send),
            ("Worklist", 300, settings.dicom.worklist.host, self._fetch),
            ("Audit", 60, True, lambda: tallies_of_record(self._folder, identified=True)),
            ("Record", _DAY_S, True, lambda: look_for_damage(self._folder)),
            ("Old lists", 3600, True, lambda: listed_cases(self._folder)),
            (
                "Backup",
                _DAY_S,
                settings.storage.backup_dir or settings.storage.keep_days,
                self._back_up,
            ),
        ):
            self._note(name, None)
            if wanted:
                threading.Thread(
                    target=self._repeat, args=(name, every_s, work), daemon=True
                ).start()

    def _repeat(self, name: str, every_s: float, work: Callable[[], object]) -> None:
        noted = None
        while True:
            try:
                work()
                trouble = None
            except (UserError, OSError) as error:
                trouble = f"{name}: {error}"
            except Exception as error:  # one bad exam must not end the chore for good
                traceback.print_tb(error.__traceback__)
                trouble = f"{name}: failed with {type(error).__name__}"
            if trouble != noted:
                self._note(name, noted := trouble)
            time.sleep(min(every_s, _AFTER_TROUBLE_S if trouble else math.inf))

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

    def _back_up(self) -> None:
        storage = self._settings.storage
        # A folder that is missing is a disk that is not mounted.
        if not storage.backup_dir or not (place := Path(storage.backup_dir)).is_dir():
            raise UserError("storage.backup_dir is not a folder; mount its disk")
        backup.back_up(self._folder, place, recheck=False).raise_problems()
        if storage.keep_days:
            _, kept = backup.prune(
                self._folder, place, storage.keep_days, datetime.now().astimezone()
            )
            if kept:
                raise UserError(kept[0])

    def _tell(self, notice: str, seconds: float) -> None:
        hotline.ask(self._folder, notice=notice, seconds=seconds)
