"""The operating system's own packages, carried as a small apt repository."""

import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from appliance.errors import UserError
from appliance.files import sha256
from appliance.provision.box import tool
from appliance.provision.release import Release, platform_words
from appliance.terminal import console

FOLDER = "debs"
_OS_RELEASE = "base/usr/lib/os-release"
_SYSTEM_PYTHON = Path("/usr/bin/python3")


def this_system() -> str:
    return _system_named(platform.freedesktop_os_release())


def _system_named(about: dict[str, str]) -> str:
    return f"{about['ID']} {about.get('VERSION_ID', '')}"


def builder_is(words: str) -> bool:
    """apt fetches for the system that it runs on, so that must be like the box."""
    python = _SYSTEM_PYTHON.resolve().name.removeprefix("python")
    return bool(shutil.which("apt-get")) and platform_words(os.uname().machine, python) == words


def fetch(names: Sequence[str], out: Path, machine: str, apt: Path | None = None) -> str:
    """With all that they depend on, as if nothing were installed. Returns the system's name.

    `apt` is a copy of another system's /etc/apt, whose sources are used in place of our own.
    """
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        Path(scratch, "partial").mkdir()
        settings: tuple[str, ...] = (
            "Dir::State::status=/dev/null", f"Dir::Cache::archives={scratch}",
            "Dir::Cache::pkgcache=", "Dir::Cache::srcpkgcache=", "Debug::NoLocking=true",
        )  # fmt: skip
        if apt:
            settings += _for_other_system(apt.resolve(), machine, Path(scratch))
            _apt("list the box's packages", (*settings, "APT::Update::Error-Mode=any"), "update")
        wanted = "--download-only", "base-files", *names
        _apt("fetch the system's packages", settings, "install", *wanted)
        base = next(Path(scratch).glob("base-files_*.deb"))
        tool(f"read {base.name}", "dpkg-deb", "--extract", base, Path(scratch, "base"))
        about = dict(re.findall(r'(\w+)="?([^"\n]*)', Path(scratch, _OS_RELEASE).read_text()))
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
    return _system_named(about)


def _for_other_system(apt: Path, machine: str, scratch: Path) -> tuple[str, ...]:
    if not any(apt.glob("sources.list*")):
        raise UserError(f"{apt} has no sources.list; give a copy of the box's /etc/apt")
    (scratch / "lists/partial").mkdir(parents=True)
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}[machine]
    return (
        f"Dir::Etc::SourceList={apt}/sources.list", f"Dir::Etc::SourceParts={apt}/sources.list.d",
        f"Dir::Etc::TrustedParts={apt}/trusted.gpg.d", f"Dir::State::Lists={scratch}/lists",
        f"APT::Architecture={architecture}", f"APT::Architectures={architecture}",
        "APT::Sandbox::User=root",
    )  # fmt: skip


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
