"""Checks every part of a box."""

import os
import platform
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

from appliance import __version__
from appliance.capture.device import CaptureDevice
from appliance.capture.profile import load_profile
from appliance.commissioning import causes, host, peripherals, service, storage
from appliance.commissioning.card import NO_FRAMES, check_card
from appliance.commissioning.checks import (
    Checks,
    Result,
    attempt,
    failed,
    failed_by,
    listed,
    not_checked,
    passed,
    verdict,
)
from appliance.commissioning.outline import agreed_layout
from appliance.commissioning.peers import peer_checks
from appliance.commissioning.profile_fit import check_crop
from appliance.commissioning.sampling import Sample, take_sample
from appliance.commissioning.speed import check_speed
from appliance.errors import UserError
from appliance.geometry import size_of
from appliance.inference.networks import start_networks
from appliance.inference.pack import load_pack
from appliance.records.keys import DEVICE_KEY, DeviceKey, device_id
from appliance.settings.model import Settings

ORDER = (
    "capture", "rate", "picture", "pack", "backend", "speed", "monitor", "lamp", "pedal", "barcode",
    "disk", "encryption", "backup", "clock", "temperature",
)  # fmt: skip
_LIBRARIES = ("onnxruntime", "onnxruntime-gpu", "tensorrt", "av", "opencv-python-headless", "numpy")
_CAUSES = {
    "monitor": causes.of_monitor,
    **dict.fromkeys(("lamp", "pedal", "barcode"), causes.of_ch340),
}
_UNREADABLE = not_checked("this user cannot see whether an exam is running", "run it with sudo")
_IN_USE = not_checked(
    "another program holds the card, perhaps for an exam", "give the service's own --data-dir"
)


@dataclass(frozen=True)
class Diagnosis:
    """It holds nothing of any patient."""

    checked_at: datetime
    device: str | None
    room: str
    service_running: bool
    versions: dict[str, str]
    checks: Checks

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {
            "checked_at": self.checked_at.isoformat(timespec="seconds"),
            "verdict": verdict(self.checks),
            "checks": listed(self.checks),
        }


def diagnose(
    settings: Settings,
    seconds: float,
    root: Path = Path("/"),
    on_check: Callable[[str], object] = lambda name: None,
) -> Diagnosis:
    """The card and the speed are each measured over `seconds`."""
    try:
        running = service.is_running(settings.data_dir)
    except OSError:
        running, checks = False, dict.fromkeys(service.HELD, _UNREADABLE)
    else:
        on_check("capture")
        checks = service.ask_service(settings) if running else _video(settings, seconds)
    checks |= peripherals.unfitted(settings)

    def speed() -> Result:
        if checks["backend"].status != "passed":
            return not_checked("the backend is not running", "mend the backend first")
        return check_speed(settings, seconds)

    def backend() -> Result:
        if checks["pack"].status != "passed":
            return not_checked("there is no pack to run", "mend the pack first")
        return _backend(settings)

    trials: dict[str, Callable[[], Result]] = {
        "pack": lambda: check_pack(settings),
        "backend": backend,
        "speed": speed,
        "temperature": lambda: host.check_temperature(root),  # while it is warm from that
        **{
            part: partial(peripherals.check_peripheral, part, settings, root, seconds / 2)
            for part in peripherals.REMEDIES
        },
        "disk": lambda: storage.check_disk(settings, root),
        "encryption": lambda: storage.check_encryption(settings, root),
        "backup": lambda: storage.check_backup(settings, _now(), root),
        "clock": lambda: host.check_clock(settings.data_dir, _now(), root),
        **(peers := peer_checks(settings)),
    }
    for name, trial in trials.items():
        if name not in checks:
            on_check(name)
            checks[name] = attempt(trial)
    of_gpu = {} if settings.inference.backend == "cpu" else {"backend": causes.of_gpu}
    for part, cause_of in (_CAUSES | of_gpu).items():
        if checks[part].status == "failed":
            checks[part] = cause_of(root) or checks[part]
    ordered = {name: checks[name] for name in (*ORDER, *peers)}
    return Diagnosis(
        _now(), _device(settings.data_dir), settings.room, running, _versions(), ordered
    )


def _now() -> datetime:
    return datetime.now().astimezone()


def _video(settings: Settings, seconds: float) -> Checks:
    try:
        card = CaptureDevice(settings.capture)
    except UserError as error:
        return {"capture": failed_by(error), "rate": NO_FRAMES, "picture": NO_FRAMES}
    sample = take_sample(card, seconds)
    if card.busy:
        return dict.fromkeys(service.HELD, _IN_USE)
    return check_card(card, sample) | {"picture": attempt(lambda: _picture(sample, settings))}


def _picture(sample: Sample, settings: Settings) -> Result:
    profile = load_profile(settings.screen.profile)
    if not sample.frames:
        return NO_FRAMES
    size = sample.size
    if not (size and (layout := agreed_layout(sample.screens))):
        remedy = "switch the processor on, connect a scope with its light on, and check the cable"
        return failed(f"the card shows {sample.shown_instead}", remedy)
    return check_crop(layout, size_of(sample.screens[0]), size, profile)


def check_pack(settings: Settings) -> Result:
    pack = load_pack(settings.pack)
    grades = pack.manifest.grades
    on = ", ".join(f"{name} {grade}" for name, grade in grades.items() if grade != "off")
    if pack.manifest.abilities.all_off:
        return failed(
            f"every output of {pack.title} is off", "run `gastrowatch engines install starter`"
        )
    return passed(f"{pack.title} matches its hashes; {on}")


def _backend(settings: Settings) -> Result:
    with closing(start_networks(load_pack(settings.pack), settings, thorough=True)) as networks:
        if networks.cause:
            raise UserError(networks.cause)
        backend = networks.engine.backend
        return passed(f"{backend.name}, {backend.precision}, gives the pack's golden outputs")


def _device(folder: Path) -> str | None:
    """A key that another user made would lock the service out of its own record."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if (folder / DEVICE_KEY).exists() or folder.stat().st_uid == os.geteuid():
            return device_id(DeviceKey(folder).public)
    except (UserError, OSError):
        pass  # the disk's check says why
    return None


def _versions() -> dict[str, str]:
    versions = {"gastrowatch": __version__, "Python": platform.python_version()}
    versions["Linux"] = f"{platform.release()} {platform.machine()}"
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
