"""The operating system's own packages, carried as a small apt repository."""

import os
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from appliance.files import sha256
from appliance.provision.box import tool
from appliance.provision.release import Release, platform_words
from appliance.terminal import console

FOLDER = "debs"
_SYSTEM_PYTHON = Path("/usr/bin/python3")


def this_system() -> str:
    about = platform.freedesktop_os_release()
    return f"{about['ID']} {about.get('VERSION_ID', '')}"


def builder_is(words: str) -> bool:
    """apt fetches for the system that it runs on, so that must be like the box."""
    python = _SYSTEM_PYTHON.resolve().name.removeprefix("python")
    return bool(shutil.which("apt-get")) and platform_words(os.uname().machine, python) == words


def fetch(names: Sequence[str], out: Path) -> str:
    """With all that they depend on, as if nothing were installed. Returns the system's name."""
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        Path(scratch, "partial").mkdir()
        settings = (
            "Dir::State::status=/dev/null", f"Dir::Cache::archives={scratch}",
            "Dir::Cache::pkgcache=", "Dir::Cache::srcpkgcache=", "Debug::NoLocking=true",
        )  # fmt: skip
        _apt("fetch the system's packages", settings, "install", "--download-only", *names)
        out.mkdir()
        index = []
        for found in sorted(Path(scratch).glob("*.deb")):
            deb = found.rename(out / found.name.replace("%3a", "+"))  # an epoch's colon
            fields = tool(f"read {deb.name}", "dpkg-deb", "--field", deb)
            index.append(
                f"{fields}Filename: ./{deb.name}\nSize: {deb.stat().st_size}\n"
                f"SHA256: {sha256(deb.read_bytes())}\n"
            )
    (out / "Packages").write_text("\n".join(index), encoding="utf-8")
    return this_system()


def install_missing(bundle: Path, release: Release) -> None:
    """Nothing is removed, and nothing upgraded unless a missing package needs it."""
    if not (missing := [name for name in release.packages if not _is_installed(name)]):
        return
    if release.packages_for != this_system():
        console.print(f"The bundle has no packages for this system. Install {' '.join(missing)}")
        return
    console.print(f"Installing {' '.join(missing)}")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "lists/partial").mkdir(parents=True)
        Path(scratch, "sources.list").write_text(f"deb [trusted=yes] file:{bundle / FOLDER} ./\n")
        settings = (
            f"Dir::Etc::SourceList={scratch}/sources.list", "Dir::Etc::SourceParts=-",
            f"Dir::State::Lists={scratch}/lists", "APT::Sandbox::User=root",
        )  # fmt: skip
        tool("finish an earlier package install", "dpkg", "--configure", "--pending")
        _apt("list the bundle's packages", settings, "update")
        _apt("install the bundle's packages", settings, "install", "--no-remove", "-f", *missing)


def _is_installed(name: str) -> bool:
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ", name]
    return "installed" in subprocess.run(query, capture_output=True, text=True).stdout.split()


def _apt(doing: str, settings: Sequence[str], *arguments: str) -> None:
    options = [f"--option={setting}" for setting in (*settings, "APT::Install-Recommends=false")]
    quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    tool(doing, "apt-get", "--yes", *options, *arguments, env=quiet)
