"""A box holds two releases, each a virtual environment. The link `current` names the one in use."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from appliance.files import sync_folder
from appliance.provision import packages
from appliance.provision.box import Box, link, put, tool
from appliance.provision.licences import NOTICES
from appliance.provision.release import MANIFEST, Release, copy_checked, this_python
from appliance.system.priority import at_lowest
from appliance.terminal import console

# A wheel stays out where the system has one of these, which it would hide.
_GIVES_WAY_TO = {
    "onnxruntime": {"onnxruntime-gpu"},
    "cuda_bindings": {"cuda-bindings", "cuda-python"},
}
_LIST_SYSTEM = (
    "import importlib.metadata as m; print(*(d.metadata['Name'] for d in m.distributions()))"
)
SELF_TEST_S = 45 * 60  # a first TensorRT build is slow


@dataclass(frozen=True)
class Slot:
    path: Path

    @property
    def release(self) -> Release | None:
        """None unless it was unpacked to the end."""
        manifest = self.path / MANIFEST
        return Release.model_validate_json(manifest.read_bytes()) if manifest.exists() else None

    @property
    def version(self) -> str:
        return self.release.version if self.release else "nothing"

    @property
    def has_been_current(self) -> bool:
        return (self.path / "served").exists()

    @property
    def shipped(self) -> Path:
        """Holds its systemd/ and provisioning/."""
        return self.path / "shipped"

    @property
    def launcher(self) -> Path:
        return self.path / "launch"

    @property
    def environment(self) -> dict[str, str]:
        """So that it runs its own code with the box's own settings."""
        ignored = "GASTROWATCH_CONFIG", "PYTHONPATH"
        return {name: value for name, value in os.environ.items() if name not in ignored}

    def run(self, doing: str, *arguments: str | Path) -> str:
        """Runs one of its commands as the record's owner. As root, we never open the record."""
        return tool(
            doing, self.launcher, *arguments, cwd="/", env=self.environment, timeout=SELF_TEST_S
        )

    def clear(self) -> None:
        if self.path.exists():
            for mark in ("served", MANIFEST):  # first, so that half a slot never passes for one
                (self.path / mark).unlink(missing_ok=True)
            sync_folder(self.path)
            shutil.rmtree(self.path)


def running(box: Box) -> Slot:
    return Slot(box.current.resolve())


def spare(box: Box) -> Slot:
    return Slot(box.home / "slots" / ("b" if running(box).path.name == "a" else "a"))


def switch_to(box: Box, slot: Slot) -> None:
    """Its unit, udev rules and launcher are reached through the same link, and change with it."""
    link(box.current, slot.path)
    put(slot.path / "served", "")


def stage(box: Box, bundle: Path, release: Release) -> Slot:
    """Fills the spare slot, which is left alone until the whole bundle has proved sound."""
    slot, incoming = spare(box), box.home / "incoming"
    shutil.rmtree(incoming, ignore_errors=True)
    incoming.mkdir(mode=0o700)
    try:
        console.print(f"Checking {bundle}")
        copy_checked(bundle, release, incoming)
        if box.is_real:
            packages.install_missing(incoming, release)
        console.print(f"Unpacking {release.version} into slot {slot.path.name}")
        slot.clear()
        _unpack(incoming, slot)
    finally:
        shutil.rmtree(incoming)
    _sync(slot)
    put(slot.path / MANIFEST, release.model_dump_json())
    return slot


def wheels_for(python: Path, wheels: list[Path]) -> list[Path]:
    listed = tool("list the system's Python packages", python, "-Ic", _LIST_SYSTEM)
    present = set(listed.lower().replace("_", "-").split())
    return [w for w in wheels if not present & _GIVES_WAY_TO.get(w.name.split("-")[0], set())]


def _sync(slot: Slot) -> None:
    tool("sync the disk", "sync", "--file-system", slot.path)


def _unpack(bundle: Path, slot: Slot) -> None:
    # The vendor's runtime and python3-systemd are the system's. Debian may lack ensurepip.
    system, python = Path(sys.base_prefix, f"bin/python{this_python()}"), slot.path / "bin/python"
    options = "--without-pip", "--system-site-packages"
    tool("make a virtual environment", system, "-Im", "venv", *options, slot.path)
    pip = next(bundle.glob("wheels/pip-*.whl")) / "pip"
    tool(
        "unpack the release", *at_lowest(python, "-I", pip),
        "--isolated", "install", "--no-index", "--no-deps", "--ignore-installed", "--no-cache-dir",
        *wheels_for(python, sorted(bundle.glob("wheels/*.whl"))),
        env=os.environ | {"PIP_CONFIG_FILE": os.devnull},
    )  # fmt: skip
    link(slot.shipped, slot.path / f"lib/python{this_python()}/site-packages/appliance/_bundled")
    put(slot.launcher, (slot.shipped / "provisioning/launch").read_text(encoding="utf-8"), 0o755)
    shutil.copyfile(bundle / NOTICES, slot.path / NOTICES)
