"""Makes a box of a plain system. Run again, it mends what is missing and changes what is asked."""

import json
import os
import tempfile
import zoneinfo
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

from appliance.commissioning.causes import unmasked_brltty_rules
from appliance.console.accounts import check_name
from appliance.errors import UserError
from appliance.provision import cloning, network, service, slots
from appliance.provision.box import USER, Box, link, put, tool
from appliance.provision.network import Network
from appliance.provision.release import Release, read_release, trusted_signers
from appliance.provision.sandboxed_test import self_test
from appliance.provision.slots import Slot
from appliance.settings.documents import read_toml
from appliance.settings.editing import amend_config
from appliance.settings.reading import load_settings
from appliance.terminal import console

_UNIT = f"usr/local/lib/systemd/system/{service.UNIT}"
LINKS = {
    _UNIT: f"opt/gastrowatch/current/shipped/systemd/{service.UNIT}",
    f"etc/systemd/system/multi-user.target.wants/{service.UNIT}": _UNIT,
    f"usr/local/lib/systemd/system/{service.DISPLAY}": (
        f"opt/gastrowatch/current/shipped/systemd/{service.DISPLAY}"
    ),
    "etc/udev/rules.d/70-gastrowatch.rules": (
        "opt/gastrowatch/current/shipped/provisioning/70-gastrowatch.rules"
    ),
    "usr/local/bin/gastrowatch": "opt/gastrowatch/current/launch",
}
SYSUSERS = "etc/sysusers.d/gastrowatch.conf"


@dataclass(frozen=True)
class InstallOptions:
    """None keeps what the box has."""

    room: str | None = None
    time_zone: str | None = None
    network: Network | None = None
    backend: str | None = None
    clone: Path | None = None
    login: str = "technician"


def install(box: Box, bundle: Path | None, wishes: InstallOptions) -> dict[str, Any]:
    """Returns the box's label, with `password` if a first login was made. The caller starts it."""
    box.require_root()
    release = _release_to_install(box, bundle)
    zone = wishes.time_zone and _time_zone(box, wishes.time_zone)
    check_name(wishes.login)
    is_first = not any(path.exists() for path in (box.label, *network.files(box)))
    wanted = wishes.network or (Network("dhcp") if is_first else None)
    changes, files = _settings_for(box, wishes, wanted, release or slots.running(box).release)
    with box.locked_for_change():
        _require_one_disk(box)
        service.end_abandoned_trial(box)
        service.require_idle(box.record)
        slot = slots.stage(box, bundle, release) if bundle and release else slots.running(box)
        with service.stopped(box, restart=not release):
            _add_user_and_folders(box, slot)
            with _settings_on_trial(box, changes, files):
                console.print("Running the self-test")
                self_test(box, slot)
            if zone:
                link(box.root / "etc/localtime", box.root / "usr/share/zoneinfo" / zone)
                put(box.root / "etc/timezone", f"{zone}\n")
            if release:
                put(box.signers, f"# Keys whose updates this box accepts.\n{release.signer}\n")
                slots.switch_to(box, slot)
                box.note("install", to=release.version)
            _link_system_files(box)
            label = _label(box, slot, wanted, wishes.login)
    return label


def _release_to_install(box: Box, bundle: Path | None) -> Release | None:
    """None where the box has it already."""
    if not bundle:
        box.require_installed()
        return None
    if box.is_installed:
        if read_release(bundle, trusted_signers(box.signers)) == slots.running(box).release:
            return None
        raise UserError(f"the box has another release; use `gastrowatch provision update {bundle}`")
    release = read_release(bundle, None)
    if datetime.now(timezone.utc) < release.built_at - timedelta(days=1):
        raise UserError(
            f"the clock says {datetime.now():%Y-%m-%d}, before this bundle was built; "
            "set it with `timedatectl set-time`"
        )
    return release


def _time_zone(box: Box, name: str) -> str:
    known = {zone.lower(): zone for zone in zoneinfo.available_timezones() - {"localtime"}}
    if not (zone := known.get("_".join(name.lower().split()))):
        raise UserError(f"there is no time zone {name}; give one such as Europe/London")
    if box.is_real and not Path("/usr/share/zoneinfo", zone).exists():  # Python has its own too
        raise UserError(f"this system lacks the time zone {zone}; give another, or install tzdata")
    return zone


def _settings_for(
    box: Box, wishes: InstallOptions, wanted: Network | None, release: Release | None
) -> tuple[dict[str, Any], dict[str, Path]]:
    """What to change in the file, and the files to put beside it. It fails before any work."""
    changes: dict[str, Any] = {}
    files: dict[str, Path] = {}
    if wishes.clone:
        source = wishes.clone if wishes.clone.is_file() else wishes.clone / cloning.SETTINGS
        changes, files, _ = cloning.portable(source)
    present = dict(cloning.dotted(read_toml(box.config))) if box.config.exists() else {}
    usual: dict[str, Any] = {
        "data_dir": str(box.record),
        "capture.device": "/dev/gastrowatch-capture",
    }
    usual |= {} if box.is_real else {"monitor.enabled": False}
    if release and release.platform.startswith("jetpack") and "inference.backend" not in changes:
        usual["inference.backend"] = "tensorrt"
    given = {
        "room": wishes.room and " ".join(wishes.room.split()),
        "inference.backend": wishes.backend,
        "console.address": wanted and ("127.0.0.1" if wanted.kind == "none" else "0.0.0.0"),
    }
    changes |= {key: value for key, value in usual.items() if key not in present}
    changes |= {key: value for key, value in given.items() if value is not None}
    with tempfile.TemporaryDirectory() as scratch:
        amend_config(draft := Path(scratch, box.config.name), present | changes)
        try:
            load_settings(draft)
        except UserError as error:
            raise UserError(str(error).replace(str(draft), str(box.config))) from error
    return changes, files


@contextmanager
def _settings_on_trial(box: Box, changes: dict[str, Any], files: dict[str, Path]) -> Iterator[None]:
    folder = box.config.parent
    paths = [box.config, *(folder / name for name in files)]
    before = {path: path.read_bytes().decode() for path in paths if path.exists()}
    try:
        for name, source in files.items():
            put(folder / name, source.read_bytes().decode())
        amend_config(box.config, changes)
        _give_to_service_user(box, folder)
        box.settings()
        yield
    except BaseException:
        for path in paths:
            if path in before:
                put(path, before[path])
            else:
                path.unlink(missing_ok=True)
        _give_to_service_user(box, folder)
        raise


def _require_one_disk(box: Box) -> None:
    if box.is_real and box.home.stat().st_dev != box.root.stat().st_dev:
        raise UserError(
            f"{box.home} is on a disk that is mounted after systemd reads its units; "
            "keep it on the root file system"
        )


def _add_user_and_folders(box: Box, slot: Slot) -> None:
    put(box.root / SYSUSERS, (slot.shipped / "systemd/gastrowatch.sysusers").read_text("utf-8"))
    tool("add the user", "systemd-sysusers", f"--root={box.root}", box.root / SYSUSERS)
    # `calibrate` amends the settings as that user. The unit keeps the daemon itself from doing so.
    for folder in (box.record, box.cache, box.config.parent):
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700 if folder == box.record else 0o755)
        _give_to_service_user(box, folder)


def _give_to_service_user(box: Box, folder: Path) -> None:
    if box.is_real:
        tool(f"hand over {folder}", "chown", "-hR", f"{USER}:", folder.resolve())


def _link_system_files(box: Box) -> None:
    for path, target in LINKS.items():
        link(box.root / path, box.root / target)
    if os.path.lexists(box.root / "etc/systemd/system/display-manager.service"):
        console.print("A desktop would hold the monitor, so it will not start from the next boot")
        service.systemctl(box, "set-default", "multi-user.target")
    for mask in unmasked_brltty_rules(box.root):
        console.print("brltty would claim a CH340 lamp, so it will not start for USB devices")
        mask.symlink_to(os.devnull)
    service.reload_udev(box)


def _label(box: Box, slot: Slot, wanted: Network | None, login: str) -> dict[str, Any]:
    """The login comes last, so that no later step can fail with its password unseen."""
    label: dict[str, Any] = json.loads(slot.run("make the box's keys", "provision", "identify"))
    if wanted:
        network.configure(box, slot, wanted, label["device"])
    put(box.label, json.dumps(label))
    if not slot.run("list the logins", "users", "list"):
        said = slot.run("add a login", "users", "add", login, "--role=technician", "--generate")
        label |= {"login": login, "password": said.split()[-1]}
    return label
