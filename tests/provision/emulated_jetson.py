"""Builds JetPack 6's bundle, installs it under qemu-user, and replays a clip: `make test-arm`.

The kernel's list of cores is that of an Orin in a low power mode, and then with every core on.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from appliance.provision.building import build_bundle
from appliance.records.keys import SigningKey
from tests.commissioning.trees import put
from tests.fakes import json_of, small, write_clip
from tests.provision.releases import CHECKOUT

CORES, LIBRARIES = 8, "/usr/aarch64-linux-gnu"
CORTEX_A78AE = (
    "Features\t: fp asimd aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm asimddp\n"
    "CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd42\n"
    "CPU revision\t: 1\n"
)


def orin(folder, online):
    """The start of a command that runs on one."""
    every, on = f"0-{CORES - 1}", f"0-{online - 1}"
    off = f"{online}-{CORES - 1}" * (online < CORES)
    cores = put(
        folder, "cpu", present=every, possible=every, online=on, offline=off, kernel_max=255
    )
    for n in range(online):
        put(cores, f"cpu{n}/topology", core_id=n, physical_package_id=0, core_siblings_list=on)
    put(folder, ".", cpuinfo="\n".join(f"processor\t: {n}\n{CORTEX_A78AE}" for n in range(online)))
    return [
        "proot", "-q", f"qemu-aarch64 -cpu neoverse-n1 -L {LIBRARIES}",
        "-b", f"{cores}:/sys/devices/system/cpu", "-b", f"{folder}/cpuinfo:/proc/cpuinfo",
    ]  # fmt: skip


def answer(*command, **environment):
    outer = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return json.loads(subprocess.check_output(command, env=outer | environment, cwd="/"))


def main(folder):
    python = ["--platform", "linux-aarch64", "--channel", "conda-forge", "python=3.10"]
    subprocess.run(["micromamba", "create", "-qy", "--prefix", folder / "py", *python], check=True)
    key, root = SigningKey(folder / "release.key"), folder / "root"
    bundle, _ = build_bundle(CHECKOUT, "jetpack6", None, key, folder)
    options = "--root", root, "--backend", "cpu", "--network", "none", "--json"
    installer = *orin(folder / "4", 4), "sh", bundle / "install", *options
    print("Installed", answer(*installer, PYTHON=str(folder / "py/bin/python3.10"))["version"])
    clip = write_clip(folder / "exam.mp4", small(6, 11.5))
    (expected,) = json_of("replay", clip, "--data-dir", folder / "here")["exams"]
    assert "seen" in expected["regions"].values()
    for online in (4, CORES):
        replay = "sh", root / "usr/local/bin/gastrowatch", "replay", clip, "--json"
        (exam,) = answer(*orin(folder / str(online), online), *replay)["exams"]
        assert exam["regions"] == expected["regions"], exam["regions"]
        print(f"With {online} of {CORES} cores online, it credits the same regions as this machine")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve())
