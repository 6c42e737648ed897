"""Builds a bundle from a checkout, on a machine that does have the internet."""

import importlib.util
import shutil
import sys
import tempfile
import zipfile
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path

from appliance.errors import UserError
from appliance.provision import packages
from appliance.provision.arm_runtime import list_only_online_cores
from appliance.provision.box import tool
from appliance.provision.licences import NOTICES, notices_of
from appliance.provision.release import Release, platform_words, sign
from appliance.records.keys import SigningKey
from appliance.terminal import console

_EVERYWHERE = "python3-systemd", "fontconfig", "fonts-noto-core", "fonts-noto-cjk", "espeak-ng"
_JETSON = *_EVERYWHERE, "xserver-xorg-core", "x11-xserver-utils", "xauth", "libusb-1.0-0"
_MESA = "libdrm2", "libgbm1", "libegl1", "libgl1", "libgles2", "libgl1-mesa-dri"


@dataclass(frozen=True)
class Platform:
    name: str
    machine: str
    python: str
    glibc_minor: int
    packages: tuple[str, ...]
    requirements: tuple[str, ...] = ()

    @property
    def words(self) -> str:
        return platform_words(self.machine, self.python)


# JetPack brings its own CUDA, TensorRT and EGL, and no bundle carries those.
PLATFORMS = {
    platform.name: platform
    for platform in (
        Platform("x86-64", "x86_64", "3.11", 35, (*_EVERYWHERE, *_MESA)),
        Platform("jetpack6", "aarch64", "3.10", 35, _JETSON, ("cuda-bindings",)),
        Platform("jetpack7", "aarch64", "3.12", 39, _JETSON, ("cuda-bindings",)),
    )
}


def build_bundle(
    source: Path,
    name: str,
    python: str | None,
    key: SigningKey,
    place: Path,
    apt: Path | None = None,
) -> tuple[Path, Release]:
    platform = replace(PLATFORMS[name], python=python or PLATFORMS[name].python)
    if not (source / "constraints" / f"{name}.txt").is_file():
        raise UserError(f"{source} is not a checkout of gastrowatch; give one with --source")
    place.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=place.resolve()) as scratch:
        draft = Path(scratch, "bundle")
        system = ""
        if apt or packages.builder_is(platform.words):
            console.print("Fetching the system's packages")
            draft.mkdir()
            system = packages.fetch(
                platform.packages, draft / packages.FOLDER, platform.machine, apt
            )
        console.print("Building the program")
        _run(
            "build the program",
            "pip",
            "wheel",
            "--no-deps",
            "-w",
            draft / "wheels",
            source.resolve(),
        )
        out = place / f"gastrowatch-{_version_in(draft)}-{name}"
        if out.exists():
            raise UserError(f"{out} is already there; remove it, or give another --out")
        console.print(f"Fetching its dependencies for {platform.words}")
        _fetch_wheels(source, platform, draft / "wheels", Path(scratch))
        for wheel in draft.glob("wheels/onnxruntime-*aarch64.whl"):
            list_only_online_cores(wheel)
        release = finish_bundle(draft, source, platform, system, key)
        draft.rename(out)
    return out, release


def finish_bundle(
    bundle: Path, source: Path, platform: Platform, system: str, key: SigningKey
) -> Release:
    """Adds the installer, its guide and the licences to a folder of wheels, and signs it."""
    wheels, unpacked = sorted(bundle.glob("wheels/*.whl")), 0
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            unpacked += sum(entry.file_size for entry in archive.infolist())
    script = (source / "provisioning/install").read_text(encoding="utf-8")
    (bundle / "install").write_text(script.replace("@PLATFORM@", platform.words), encoding="utf-8")
    (bundle / NOTICES).write_text(notices_of(bundle), encoding="utf-8")
    shutil.copyfile(source / "docs/install.md", bundle / "install.md")
    return sign(
        bundle,
        key,
        version=_version_in(bundle),
        platform=platform.name,
        runs_on=platform.words,
        built_at=datetime.now(timezone.utc),
        unpacked_bytes=unpacked * 3 // 2,  # with compiled Python
        packages=platform.packages,
        packages_for=system,
    )


def _version_in(bundle: Path) -> str:
    return next(bundle.glob("wheels/gastrowatch-*.whl")).name.split("-")[1]


def _fetch_wheels(source: Path, platform: Platform, out: Path, scratch: Path) -> None:
    """uv chooses the versions, since pip would judge each marker by the builder's own Python."""
    wanted, pinned = scratch / "wanted.txt", scratch / "pinned.txt"
    wanted.write_text("\n".join(["pip", *platform.requirements]))
    tool(
        "choose the dependencies", *_uv(scratch), "pip", "compile",
        source / "pyproject.toml", wanted,
        "--extra", "cpu", "--constraints", source / "constraints" / f"{platform.name}.txt",
        "--python-version", platform.python,
        "--python-platform", f"{platform.machine}-manylinux_2_{platform.glibc_minor}",
        "--output-file", pinned,
    )  # fmt: skip
    tags = [f"manylinux_2_{minor}" for minor in range(platform.glibc_minor, 16, -1)]
    _run(
        "fetch the dependencies", "pip", "download", "--no-deps", "-r", pinned, "-d", out,
        "--python-version", platform.python,
        *(f"--platform={tag}_{platform.machine}" for tag in (*tags, "manylinux2014")),
    )  # fmt: skip
    for archive in [path for path in out.iterdir() if path.suffix != ".whl"]:
        built = scratch / archive.stem
        _run(f"build {archive.name}", "pip", "wheel", "--no-deps", "-w", built, archive)
        if not (pure := next(built.glob("*-none-any.whl"), None)):
            raise UserError(
                f"{archive.name} has no wheel for {platform.words}; "
                f"pin a version that has in constraints/{platform.name}.txt"
            )
        pure.rename(out / pure.name)
        archive.unlink()


def _uv(scratch: Path) -> list[str | Path]:
    if importlib.util.find_spec("uv"):
        return [sys.executable, "-m", "uv"]
    _run("fetch uv", "pip", "install", "--target", scratch / "uv", "uv")
    return [scratch / "uv/bin/uv"]


def _run(doing: str, module: str, *arguments: str | Path) -> None:
    tool(doing, sys.executable, "-m", module, *arguments)
