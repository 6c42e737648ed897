"""A file to send for help. Each part is here by name, and none is read from the record."""

import io
import json
import platform
import subprocess
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from appliance.errors import UserError
from appliance.files import write_synced
from appliance.provision import service, slots
from appliance.provision.box import Box, tool
from appliance.provision.status import status_of
from appliance.settings.documents import read_toml

# Our structured entries, and systemd's about the unit. What the daemon prints is left out, since
# a traceback can quote any value.
_LOG = (
    "_SYSTEMD_UNIT=gastrowatch.service", "SYSLOG_IDENTIFIER=gastrowatch", "_TRANSPORT=journal",
    "+", "UNIT=gastrowatch.service", "_PID=1",
)  # fmt: skip
_LOG_LINES = 20_000
_UNIT_STATE = "ActiveState,SubState,Result,NRestarts,ExecMainStatus,MemoryCurrent,DropInPaths"
_DOCTOR_S = 600


def write_support_bundle(box: Box, out: Path) -> list[str]:
    """Returns its parts' names. A part that cannot be had says why, since the box may be broken."""
    box.require_installed()
    if out.exists():
        raise UserError(f"{out} is already there; give a new file's name")
    slot = slots.running(box)
    parts: dict[str, Callable[[], str]] = {
        "status.json": lambda: json.dumps(status_of(box), indent=1),
        "settings.json": lambda: json.dumps(read_toml(box.config), indent=1, default=str),
        "history.jsonl": lambda: box.history.read_text(encoding="utf-8"),
        "release.json": lambda: (slot.path / "release.json").read_text(encoding="utf-8"),
        "doctor.json": lambda: _doctor(slot),
        "system.txt": lambda: _system(box),
    }
    if service.has_systemd(box):
        parts["unit.txt"] = lambda: service.systemctl(box, "show", "-p", _UNIT_STATE, service.UNIT)
        parts["log.txt"] = lambda: tool(
            "read the log", "journalctl", "--output=short-iso", f"--lines={_LOG_LINES}", *_LOG
        )
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, read in parts.items():
            try:
                archive.writestr(name, read())
            except (UserError, OSError, subprocess.SubprocessError) as error:
                archive.writestr(f"{name}.failed", str(error))
    write_synced(out, packed.getvalue())
    return archive.namelist()


def _doctor(slot: slots.Slot) -> str:
    """It fails when it finds a fault, which is when its report matters."""
    command: list[str | Path] = [slot.launcher, "doctor", "--json"]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd="/", env=slot.environment, timeout=_DOCTOR_S
    )
    if not done.stdout:
        raise UserError(f"doctor ended with status {done.returncode}, and no report")
    return done.stdout


def _system(box: Box) -> str:
    lines = [platform.platform(), f"Python {platform.python_version()}"]
    for pattern in (
        "etc/os-release", "etc/nv_tegra_release", "proc/uptime", "proc/loadavg", "proc/meminfo",
        "sys/bus/usb/devices/*/product", "sys/bus/usb/devices/*/speed",
        "sys/class/video4linux/*/name", "sys/class/drm/*/status", "sys/class/thermal/*/temp",
    ):  # fmt: skip
        for path in sorted(box.root.glob(pattern)):
            with suppress(OSError):  # a sensor may be switched off
                lines.append(f"{path}: {path.read_bytes().decode(errors='replace').strip()}")
    return "\n".join(lines)
