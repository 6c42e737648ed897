"""The record's disk, its encryption and its backup. None of these checks leaves a file."""

import os
import shutil
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from appliance.commissioning.checks import Result, failed, judged, not_checked, passed
from appliance.commissioning.volumes import volume_of
from appliance.export.backup_places import standing_faults
from appliance.jobs.scheduler import TROUBLE
from appliance.records.operations_db import read_marks
from appliance.records.tables import DATABASE, OPERATIONS_DB
from appliance.settings.model import Settings

_OLDEST_BACKUP = timedelta(hours=48)
_UNFIT = {
    **dict.fromkeys(("tmpfs", "ramfs"), "is lost at power-off"),
    **dict.fromkeys(("nfs", "nfs4", "cifs", "smb3"), "SQLite cannot lock safely"),
}


def check_disk(settings: Settings, root: Path) -> Result:
    folder, least_gb = settings.data_dir.absolute(), settings.storage.warn_gb
    if (volume := volume_of(folder, root)) and volume.kind in _UNFIT:
        figure = f"{folder} is on {volume.kind}, which {_UNFIT[volume.kind]}"
        return failed(figure, "set data_dir to a folder on the box's own disk")
    nearest = next(place for place in (folder, *folder.parents) if place.exists())
    try:
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(bytes(4096))
            os.fsync(file.fileno())
    except OSError as error:
        remedy = "check data_dir and its owner, and look in `dmesg` for a failing disk"
        return failed(f"cannot write in {nearest}: {error.strerror}", remedy)
    free_gb = shutil.disk_usage(nearest).free / 1e9
    return judged(
        free_gb >= least_gb,
        f"{free_gb:.1f} GB free for {folder}, and {least_gb:g} needed",
        "set storage.keep_days and run `gastrowatch prune`, or fit a larger disk",
    )


def check_encryption(settings: Settings, root: Path) -> Result:
    places = {"the record": settings.data_dir}
    if settings.storage.backup_dir and Path(settings.storage.backup_dir).is_dir():
        places["the backup"] = Path(settings.storage.backup_dir)
    said, plain, unknown = [], False, False
    for name, folder in places.items():
        volume = volume_of(folder, root)
        if not (volume and volume.block):
            unknown, how = (
                True,
                f"on {volume.kind if volume else 'a volume'}, with no disk in sight",
            )
        elif volume.encryption:
            how = f"on {volume.encryption}"
        else:
            plain, how = True, f"not encrypted ({volume.block.name})"
        said.append(f"{name} is {how}")
    figure = "; ".join(said)
    if unknown and not plain:
        return not_checked(figure, "ask whoever keeps that storage")
    return judged(not plain, figure, "it holds identities, so move it to a LUKS volume")


def check_backup(settings: Settings, now: datetime, root: Path) -> Result:
    folder, place = settings.data_dir, settings.storage.backup_dir
    marks = read_marks(folder) if (folder / OPERATIONS_DB).is_file() else {}
    if place and not Path(place).is_dir():
        return failed(f"{place} is not a folder", "mount the backup's disk")
    ours, theirs = volume_of(folder, root), volume_of(Path(place), root) if place else None
    if ours and theirs and ours.disks & theirs.disks:
        return failed(f"{place} is on the record's own disk", "mount another disk there")
    # The error's own words are left out, since they may name an exam.
    if (folder / OPERATIONS_DB).is_file() and standing_faults(folder):
        return failed("a backup is not whole", "run `gastrowatch backup` to see why")
    if marks.get(f"{TROUBLE}Backup"):
        return failed("the last daily backup failed", "run `gastrowatch backup` to see why")
    remedy = "run `gastrowatch backup`" if place else "set storage.backup_dir to another disk"
    if not (when := marks.get("backed_up_at")):
        if place and not (folder / DATABASE).is_file():
            return not_checked("there is no record to back up yet", "start the service, and repeat")
        return failed("there has been no backup", remedy)
    age = now - datetime.fromisoformat(when)
    if age < -timedelta(minutes=2):
        return failed("the last backup is dated after now", f"mend the clock, and {remedy}")
    figure = f"the last was {abs(age) / timedelta(hours=1):.0f} h ago"
    return passed(figure) if age <= _OLDEST_BACKUP else failed(figure, remedy)
