"""Runs a release's self-test as its service would run: the same user, sandbox and display."""

import json
import re
from contextlib import suppress
from typing import Any

from appliance.errors import UserError
from appliance.provision import service
from appliance.provision.box import Box, put
from appliance.provision.slots import SELF_TEST_S, Slot
from appliance.terminal import console

UNIT = "gastrowatch-self-test.service"
_RESULTS = "run/gastrowatch-self-test"


def self_test(box: Box, slot: Slot, *options: str) -> dict[str, Any]:
    doing, command = f"pass the self-test of {slot.version}", ("provision", "self-test", "--json")
    if service.has_systemd(box):
        said = _under_systemd(box, slot, doing, " ".join((*command, *options)))
    else:
        said = slot.run(doing, *command, *options)
    result = dict(json.loads(said))
    if fault := result.get("monitor_fault"):
        if not _desktop_holds_monitor(box):
            raise UserError(f"cannot {doing}: {fault}")
        console.print("The monitor did not open beside the desktop. Run `doctor` after a restart")
    return result


def unit_for(box: Box, slot: Slot, command: str) -> str:
    """The service's own unit and the technician's changes to it, and then another command."""
    changes = sorted(box.root.glob(f"etc/systemd/system/{service.UNIT}.d/*.conf"))
    text = "\n".join(
        [service.unit_of(slot, service.UNIT), *(c.read_text("utf-8") for c in changes)]
    )
    # The copy of the record must outlast one test, for the next.
    text = re.sub(r"(?m)^(ExecStartPre=-rm .*|\[Install\]|WantedBy=.*)\n", "", text)
    program = f"/opt/gastrowatch/slots/{slot.path.name}/bin/gastrowatch"
    settings = (
        "Type=oneshot", "Restart=no", "WatchdogSec=0", f"TimeoutStartSec={SELF_TEST_S}",
        "ExecStart=", f"ExecStart={program} {command}", "ExecStopPost=",
        "Environment=GASTROWATCH_ROOT=/",
        f"StandardOutput=truncate:/{_RESULTS}.out", f"StandardError=truncate:/{_RESULTS}.err",
    )  # fmt: skip
    return "\n".join([text, "[Service]", *settings, ""])


def _under_systemd(box: Box, slot: Slot, doing: str, command: str) -> str:
    out, errors = (box.root / f"{_RESULTS}.{kind}" for kind in ("out", "err"))
    units = {UNIT: unit_for(box, slot, command)}
    if (slot.shipped / "systemd" / service.DISPLAY).exists():  # the first release has none
        units[service.DISPLAY] = service.unit_of(slot, service.DISPLAY)
    texts = {box.root / service.TEMPORARY_UNITS / name: text for name, text in units.items()}
    try:
        for path, text in (texts | {out: "", errors: ""}).items():
            put(path, text, 0o644 if path in texts else 0o600)
        service.systemctl(box, "daemon-reload")
        try:
            service.systemctl(box, "start", UNIT)
        except UserError as error:
            said = errors.read_text("utf-8").strip().splitlines()
            cause = said[-1] if said else f"it did not end well; see `journalctl -u {UNIT}`"
            raise UserError(f"cannot {doing}: {cause.removeprefix('gastrowatch: ')}") from error
        return out.read_text("utf-8")
    finally:
        for action in ("stop", "reset-failed"):
            with suppress(UserError):
                service.systemctl(box, action, *units)
        for path in (*texts, out, errors):
            path.unlink(missing_ok=True)
        service.systemctl(box, "daemon-reload")


def _desktop_holds_monitor(box: Box) -> bool:
    query = "show", "--value", "--property=ActiveState", "display-manager.service"
    return service.systemctl(box, *query) == "active"
