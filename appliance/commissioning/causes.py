"""Why a part that is plugged in may still not work, above all on a Jetson. Each names a remedy."""

import os
from pathlib import Path

from appliance.commissioning.checks import Result, failed
from appliance.commissioning.sysfs import attribute
from appliance.overlay.connectors import BARE_X, connected, is_on_a_desktop

_CH340 = "1a86", "7523"
_INSTALL = "run `gastrowatch provision install`"


def of_monitor(root: Path) -> Result | None:
    jetson = (root / "etc/nv_tegra_release").exists()
    cards = {link.resolve().name for link in root.glob("sys/class/drm/card*/device/driver")}
    only_nvidia = jetson or ((root / "proc/driver/nvidia").exists() and cards <= {"nvidia"})
    if not only_nvidia or is_on_a_desktop(root):
        return None
    if connected(root / BARE_X) is not None:
        return None
    cause = "NVIDIA's driver gives no picture through KMSDRM, and needs an X server"
    if not (root / "usr/bin/Xorg").exists():
        return failed(f"{cause}: Xorg is missing", f"install xserver-xorg-core, and {_INSTALL}")
    return failed(
        f"{cause}: ours is not running",
        f"start gastrowatch-display and see its journal; if there is no such unit, {_INSTALL}",
    )


def of_gpu(root: Path) -> Result | None:
    """An Orin's own driver, nvgpu, has no nvidia-uvm."""
    if (root / "sys/module/nvgpu").exists():
        return None
    if (root / "sys/module/nvidia").exists():
        if (root / "dev/nvidia-uvm").exists():
            return None
        return failed(
            "CUDA needs /dev/nvidia-uvm, which is missing",
            "install nvidia-modprobe, and run `nvidia-modprobe -u -c 0`, as the service does",
        )
    if (root / "etc/nv_tegra_release").exists():
        return failed(
            "NVIDIA's driver is not loaded", "see `systemctl status nv-load-display-modules`"
        )
    return None


def of_ch340(root: Path) -> Result | None:
    """For one that is plugged in, and has given no serial port."""
    chips = [
        device
        for device in root.glob("sys/bus/usb/devices/*")
        if (attribute(device / "idVendor"), attribute(device / "idProduct")) == _CH340
    ]
    if all(any(chip.glob("*/tty*")) for chip in chips):
        return None
    if unmasked_brltty_rules(root):
        return failed(
            "a CH340 is plugged in, and brltty has claimed it", f"{_INSTALL}, and replug it"
        )
    if not (root / "sys/module/ch341").exists():
        return failed(
            "a CH340 is plugged in, and this kernel has no ch341 driver",
            f'{_INSTALL}, and set lamp.port = "/dev/gastrowatch-lamp", which needs none; '
            "a pedal or a reader needs another adapter, such as an FTDI",
        )
    return None


def unmasked_brltty_rules(root: Path) -> list[Path]:
    """Where a link to /dev/null would turn each off. They take a CH340 for a braille display."""
    found = (
        path for top in ("usr/lib", "lib") for path in root.glob(f"{top}/udev/rules.d/*brltty*")
    )
    masks = {root / "etc/udev/rules.d" / path.name for path in found}
    return sorted(mask for mask in masks if not os.path.lexists(mask))
