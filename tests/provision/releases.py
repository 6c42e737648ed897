"""Bundles made as the builder makes them, from wheels that need no download."""

import hashlib
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from base64 import urlsafe_b64encode
from dataclasses import replace
from pathlib import Path

import pip

from appliance.provision.building import PLATFORMS, finish_bundle
from appliance.provision.release import this_platform, this_python

CHECKOUT = Path(__file__).parents[2]
HERE = replace(PLATFORMS["x86-64"], machine=this_platform().split()[0], python=this_python())


def write_wheel(folder, name, version, files, about=""):
    info = f"{name}-{version}.dist-info"
    files = {path: text.encode() if isinstance(text, str) else text for path, text in files.items()}
    files[f"{info}/METADATA"] = (
        f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{about}".encode()
    )
    files[f"{info}/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    record = [f"{path},sha256={_hash(content)},{len(content)}" for path, content in files.items()]
    files[f"{info}/RECORD"] = "\n".join([*record, f"{info}/RECORD,,"]).encode()
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path := folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for inner, content in files.items():
            wheel.writestr(inner, content)
    return path


def _hash(content):
    return urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")


def program_files(scratch):
    """Those of the real wheel, less the training code."""
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", scratch]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    with zipfile.ZipFile(next(scratch.glob("*.whl"))) as wheel:
        return {
            name: wheel.read(name) for name in wheel.namelist() if name.startswith("appliance/")
        }


def real_bundle(folder, key, program, version, additions=None):
    """`additions` end the program's files. The tests' own packages stand for its dependencies."""
    files = dict(program)
    for name, text in {
        "appliance/__init__.py": f"__version__ = '{version}'",
        **(additions or {}),
    }.items():
        files[name] += f"\n{text}\n".encode()
    files[f"gastrowatch-{version}.dist-info/entry_points.txt"] = (
        "[console_scripts]\ngastrowatch = appliance.cli:main\n"
    )
    write_wheel(folder / "wheels", "gastrowatch", version, files)
    write_wheel(folder / "wheels", "others", "1", {"others.pth": sysconfig.get_path("purelib")})
    launcher = f"import sys; sys.path.append({str(Path(pip.__file__).parents[1])!r})\n"
    launcher += "from pip._internal.cli.main import main; sys.exit(main())"
    with zipfile.ZipFile(write_wheel(folder / "wheels", "pip", "1", {}), "a") as wheel:
        wheel.writestr("pip/__main__.py", launcher)
    finish_bundle(folder, CHECKOUT, HERE, "", key)
    return folder


def hollow_bundle(folder, key, version, platform=HERE):
    write_wheel(folder / "wheels", "gastrowatch", version, {"appliance.py": version})
    finish_bundle(folder, CHECKOUT, platform, "", key)
    return folder


def unpack_hollow(bundle, slot):
    """Stands for pip, where a test is about what happens round it."""
    for folder in ("systemd", "provisioning"):
        shutil.copytree(CHECKOUT / folder, slot.shipped / folder)
    shutil.copyfile(next(bundle.glob("wheels/gastrowatch-*")), slot.path / "program.whl")
    slot.launcher.touch()
