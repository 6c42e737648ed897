"""A bundle is a folder with a signed list of its files. Nothing off that list is ever read."""

import os
import re
import shutil
import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field

from appliance.errors import UserError
from appliance.files import sha256_of_files
from appliance.records.keys import SigningKey, read_signed
from appliance.settings.documents import Document, checked

MANIFEST = "release.json"
LARGEST_BYTES = 4 * 10**9
_LARGEST_MANIFEST_BYTES = 10**6
_PURPOSE = "release"
_CHUNK_BYTES = 2**20

_Name = Annotated[str, Field(pattern=r"^(\w+/)?\w[\w.+~-]*$")]


class Part(Document):
    size: int = Field(ge=0)
    sha256: str


class Release(Document):
    model_config = ConfigDict(extra="ignore")  # a later release may say more

    version: str = Field(pattern=r"^\d[\w.+]*$")
    platform: str
    runs_on: str
    built_at: datetime
    unpacked_bytes: int
    packages: tuple[Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.+-]+$")], ...] = ()
    """What it needs of the operating system."""
    packages_for: str = ""
    """The system whose packages it carries, if any."""
    files: dict[_Name, Part]
    signer: str = ""

    @property
    def size(self) -> int:
        return sum(part.size for part in self.files.values())

    def is_older_than(self, other: "Release") -> bool:
        ours, theirs = (
            ([int(number) for number in re.findall(r"\d+", one.version)[:3]], one.built_at)
            for one in (self, other)
        )
        return ours < theirs


def platform_words(machine: str, python: str) -> str:
    """As provisioning/install spells them."""
    return f"{machine} with Python {python}"


def this_python() -> str:
    return f"{sys.version_info.major}.{sys.version_info.minor}"


def this_platform() -> str:
    return platform_words(os.uname().machine, this_python())


def sign(bundle: Path, key: SigningKey, **about: object) -> Release:
    files = {
        path.relative_to(bundle).as_posix(): {
            "size": path.stat().st_size,
            "sha256": sha256_of_files([path]),
        }
        for path in sorted(bundle.rglob("*"))
        if path.is_file() and path != bundle / MANIFEST
    }
    release = Release.model_validate(about | {"files": files, "signer": key.public})
    (bundle / MANIFEST).write_bytes(key.signed(_PURPOSE, release.model_dump(mode="json")))
    return release


def trusted_signers(path: Path) -> list[str]:
    """One public key a line; anything after # is a comment."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    return re.sub("#.*", "", text).lower().split()


def read_release(bundle: Path, trusted: list[str] | None) -> Release:
    """Checks all but the files' content. `trusted` is None only for a box's first install."""
    path = bundle / MANIFEST
    if not path.is_file():
        raise UserError(f"{bundle} has no {MANIFEST}; give the folder that `provision bundle` made")
    if path.stat().st_size > _LARGEST_MANIFEST_BYTES:
        raise UserError(f"{path} is too large to be a release's; do not use this bundle")
    if not (signed := read_signed(path, _PURPOSE)):
        raise UserError(f"{path} is unsigned, or was changed after signing; get the bundle again")
    if trusted is not None and signed["signer"] not in trusted:
        raise UserError(
            f"{bundle} was signed by {signed['signer']}, which this box does not trust; "
            "get a bundle from whoever built the first"
        )
    release = checked(Release, signed, path, "provisioning.md")
    if release.runs_on != this_platform():
        raise UserError(
            f"{bundle} is for {release.platform} ({release.runs_on}), and this box is "
            f"{this_platform()}; use its own bundle"
        )
    if release.size > LARGEST_BYTES:
        raise UserError(f"{bundle} is over {LARGEST_BYTES // 10**9} GB; build a smaller one")
    for name, part in release.files.items():
        if not (bundle / name).is_file() or (bundle / name).stat().st_size != part.size:
            raise _changed(bundle / name)
    return release


def copy_checked(bundle: Path, release: Release, out: Path) -> None:
    """The copy is what is checked and used, since a stick could change between readings."""
    needed = release.size + release.unpacked_bytes
    if (free := shutil.disk_usage(out).free) < needed:
        raise UserError(
            f"the release needs {needed / 1e9:.1f} GB, and {free / 1e9:.1f} is free; make room"
        )
    for name, part in release.files.items():
        (out / name).parent.mkdir(exist_ok=True)
        with (bundle / name).open("rb") as source, (out / name).open("wb") as copy:
            for start in range(0, part.size, _CHUNK_BYTES):
                copy.write(source.read(min(_CHUNK_BYTES, part.size - start)))
        if sha256_of_files([out / name]) != part.sha256:
            raise _changed(bundle / name)


def _changed(path: Path) -> UserError:
    return UserError(
        f"{path} is missing, or is not the file that was signed; copy the bundle again"
    )
