"""Stops the daemon, though never during an exam, and starts it on trial."""

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from appliance.control import client
from appliance.control.messages import Request, Status
from appliance.errors import UserError
from appliance.provision.box import Box, put, tool
from appliance.provision.slots import Slot, spare
from appliance.records.reader import is_being_recorded

UNIT = "gastrowatch.service"
DISPLAY = "gastrowatch-display.service"
TEMPORARY_UNITS = "run/systemd/system"
_TRIAL_UNIT = f"{TEMPORARY_UNITS}/{UNIT}"
"""It outranks the installed unit until the next boot, so a power cut ends a trial by itself."""

_SOUND_ANSWERS, _EVERY_S, _PATIENCE_S = 12, 0.25, 120
_STOPPING_S = 30


def has_systemd(box: Box) -> bool:
    return box.is_real and (box.root / "run/systemd/system").is_dir()


def systemctl(box: Box, *arguments: str) -> str:
    if not has_systemd(box):
        return ""
    return tool(f"{arguments[0]} the service", "systemctl", *arguments).strip()


def reload_udev(box: Box) -> None:
    if has_systemd(box):
        tool("load the udev rules", "udevadm", "control", "--reload")
        matches = "--subsystem-match=tty", "--subsystem-match=video4linux"
        tool("apply the udev rules", "udevadm", "trigger", *matches)
        tool("apply the udev rules", "udevadm", "trigger", "--attr-match=idVendor=1a86")


def require_idle(record: Path) -> None:
    answer = client.ask(record)
    if answer and not (answer.is_idle or answer.is_stalled):
        raise _busy(answer)


def stop(box: Box) -> None:
    """The daemon decides, since only it knows of an exam that is just starting."""
    deadline_s = time.monotonic() + _STOPPING_S
    request = Request(stop="if_idle")
    while (answer := client.ask(box.record, request)) or is_being_recorded(box.record):
        if answer and answer.stopping:
            break
        saving = answer and answer.unsaved and answer.is_idle
        if saving and time.monotonic() > deadline_s:
            raise UserError(
                "rows of the record are still only in memory; leave the box on, mend or free "
                "its disk, and do this again"
            )
        waiting = saving or not answer or answer.is_stalled
        if not waiting or time.monotonic() > deadline_s:
            raise _busy(answer)
        time.sleep(_EVERY_S)
    if systemctl(box, "show", "--value", "--property=ActiveState", UNIT) not in ("", "inactive"):
        systemctl(box, "stop", UNIT)
    deadline_s = time.monotonic() + _PATIENCE_S
    while is_being_recorded(box.record):  # one that was started by hand
        if time.monotonic() > deadline_s:
            raise _busy(None)
        time.sleep(_EVERY_S)


def start(box: Box) -> None:
    systemctl(box, "daemon-reload")
    systemctl(box, "start", "--no-block", UNIT)


@contextmanager
def stopped(box: Box, restart: bool = True) -> Iterator[None]:
    """Whatever happens within, the release that is then current runs afterwards."""
    try:
        stop(box)
    except KeyboardInterrupt:
        systemctl(box, "start", "--no-block", UNIT)
        raise
    try:
        yield
    except BaseException:
        if (box.root / _TRIAL_UNIT).exists():
            systemctl(box, "stop", UNIT)
        raise
    finally:
        (box.root / _TRIAL_UNIT).unlink(missing_ok=True)
        if restart:
            start(box)


def end_abandoned_trial(box: Box) -> None:
    """An update that was killed may have left the daemon running from the spare slot."""
    if (box.root / _TRIAL_UNIT).exists():
        with stopped(box):
            box.note("abandoned trial", version=spare(box).version)


def unit_of(slot: Slot, name: str) -> str:
    """As it would run from that slot, whether or not the slot is current."""
    unit = (slot.shipped / "systemd" / name).read_text(encoding="utf-8")
    return unit.replace("/current/", f"/slots/{slot.path.name}/")


def run_on_trial(box: Box, slot: Slot) -> None:
    """Within `stopped`, runs the slot's own unit until it is steady. Under systemd it stays up."""
    if not has_systemd(box):
        return _run_on_trial_without_systemd(box, slot)
    put(box.root / _TRIAL_UNIT, unit_of(slot, UNIT))
    systemctl(box, "daemon-reload")
    with suppress(UserError):  # it is named below
        systemctl(box, "start", UNIT)
    first = _main_process(box)
    return _await_steady(box, slot, lambda: _main_process(box) == first != "0")


def _run_on_trial_without_systemd(box: Box, slot: Slot) -> None:
    """Outside systemd a missing capture card is an error, so a black screen stands in for it."""
    (black := box.home / "black.pgm").write_bytes(b"P5 640 480 255\n" + bytes(640 * 480))
    command: list[str | Path] = [slot.launcher, "run", "--replay", black]
    with subprocess.Popen(command, env=slot.environment, cwd="/") as daemon:
        try:
            _await_steady(box, slot, lambda: daemon.poll() is None)
        finally:
            daemon.terminate()
            black.unlink()


def _main_process(box: Box) -> str:
    return systemctl(box, "show", "--value", "--property=MainPID", UNIT)


def _await_steady(box: Box, slot: Slot, is_alive: Callable[[], bool]) -> None:
    sound, deadline_s = 0, time.monotonic() + _PATIENCE_S
    while sound < _SOUND_ANSWERS:
        time.sleep(_EVERY_S)
        if not is_alive() or time.monotonic() > deadline_s:
            raise UserError(f"{slot.version} did not stay up; see `journalctl -u gastrowatch`")
        answer = client.ask(box.record)
        sound += bool(answer and not answer.is_stalled)


def _busy(answer: Status | None) -> UserError:
    if not answer or answer.is_stalled:
        return UserError(
            "gastrowatch is running but cannot say whether an exam is open; "
            "look at the room, then stop it with `systemctl stop gastrowatch`"
        )
    return UserError("an exam is in progress; do this again when it has ended")
