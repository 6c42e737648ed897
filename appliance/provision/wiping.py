"""Retires a box: its record, keys, logins and settings are destroyed, and the program removed."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from appliance.errors import UserError
from appliance.provision import network, service, slots
from appliance.provision.box import Box
from appliance.provision.installing import LINKS, SYSUSERS
from appliance.provision.status import label_of
from appliance.terminal import console, track

_ZEROS = bytes(2**20)


def wipe(box: Box, device: str, backup: Path | None) -> int:
    """Returns how many files were overwritten. If it is cut short, it can be run again."""
    box.require_installed()
    with box.locked_for_change():
        if device.strip().lower() != label_of(box)["device"]:
            raise UserError(f"{device} is not this box's id; see `provision status`")
        if box.config.exists():
            box.settings()
        doomed = [folder.resolve() for folder in (box.record, box.config.parent, box.cache)]
        if backup and any(backup.resolve().is_relative_to(f) for f in (*doomed, box.home)):
            raise UserError(f"{backup} would be wiped too; back up to another disk")
        _refuse_other_disks(doomed)
        service.stop(box)
        with suppress(UserError):  # a box that the first release set up has none
            service.systemctl(box, "stop", service.DISPLAY)
        if backup:
            _back_up(box, backup.resolve())
        launcher = box.root / "usr/local/bin/gastrowatch"
        for path in {box.root / name for name in (*LINKS, SYSUSERS)} - {launcher}:
            path.unlink(missing_ok=True)
        shutil.rmtree(box.root / f"etc/systemd/system/{service.UNIT}.d", ignore_errors=True)
        service.systemctl(box, "daemon-reload")
        count = sum(map(_destroy, doomed))
        for path in (*network.files(box), launcher):
            path.unlink(missing_ok=True)
        if box.is_real and shutil.which("fstrim"):  # not every disk can
            subprocess.run(["fstrim", "--all"], capture_output=True)
        shutil.rmtree(box.home)
    return count


def _back_up(box: Box, place: Path) -> None:
    console.print(f"Backing up to {place}")
    try:
        slots.running(box).run("back up, so nothing was wiped", "backup", "--out", place)
    except BaseException:
        service.start(box)
        raise


def _refuse_other_disks(folders: list[Path]) -> None:
    for folder in folders:
        for inner, _, _ in os.walk(folder):
            if Path(inner) != folder and Path(inner).is_mount():
                raise UserError(f"another disk is mounted at {inner}; unmount it first")


def _destroy(folder: Path) -> int:
    """Links are removed, never followed."""
    found = (Path(inner, name) for inner, _, names in os.walk(folder) for name in names)
    files = [path for path in found if path.is_file() and not path.is_symlink()]
    for path in track(files, f"Overwriting {folder}"):
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_NOFOLLOW), "wb") as file:
            size = path.stat().st_size
            for start in range(0, size, len(_ZEROS)):
                file.write(_ZEROS[: size - start])
            file.flush()
            os.fdatasync(file.fileno())  # or removing it would cancel the write
    shutil.rmtree(folder, ignore_errors=True)  # it may be a mount point
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} could not be emptied; check its disk, and wipe again")
    return len(files)
