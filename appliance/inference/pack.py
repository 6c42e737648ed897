"""A pack on disk, checked before anything in it is used."""

import codecs
import math
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from pydantic import ValidationError

from appliance.clinical.wording import SIMULATED_PACK_MARK
from appliance.errors import UserError, first_problem
from appliance.files import sha256
from appliance.inference.manifest import GOLDEN, Manifest, graph_name_at

MANIFEST = "manifest.json"
MOST_PACK_MB = 500
_MOST_MANIFEST_MB = 1

M = TypeVar("M", bound="ManifestWithFiles")


class ManifestWithFiles(Protocol):
    """What the manifest of any kind of pack has."""

    @property
    def files(self) -> Mapping[str, str]:
        """Each file's SHA-256."""

    @classmethod
    def model_validate_json(cls: type[M], json_data: bytes) -> M: ...


@dataclass(frozen=True)
class PackFiles(Generic[M]):
    folder: Path
    manifest: M
    files: Mapping[str, bytes]
    version: str
    """The start of the manifest's hash, which covers all the rest."""


@dataclass(frozen=True)
class Pack:
    folder: Path
    manifest: Manifest
    graphs: Mapping[str, bytes]
    """By their files' names."""
    version: str
    """The start of the manifest's hash, which covers the graphs, thresholds and evidence."""
    golden: bytes | None = None

    @property
    def title(self) -> str:
        mark = SIMULATED_PACK_MARK if self.manifest.simulated else ""
        return f"{mark}{self.manifest.name}-{self.version}"

    def graph(self, name: str, precision: str) -> bytes:
        """The INT8 graph of this name, or its twin at another precision."""
        if (name := graph_name_at(name, precision)) not in self.graphs:
            raise UserError(
                f'the pack at {self.folder} has no {name}; set inference.precision = "int8"'
            )
        return self.graphs[name]


def damaged(folder: Path, cause: str) -> UserError:
    return UserError(f"the pack at {folder} is damaged: {cause}; copy or install it again")


@contextmanager
def explaining_graph_errors(pack: Pack | PackFiles[M]) -> Iterator[None]:
    """Around loading and warming up, so that a graph which cannot run fails before an exam."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        cause = " ".join(str(error).split())
        raise damaged(pack.folder, f"its graph does not run ({cause})") from error


def read_pack(folder: Path, manifest_type: type[M]) -> PackFiles[M]:
    """Any kind of pack: its manifest, and every file that it lists, each checked by its hash."""
    if not folder.is_dir():
        raise UserError(f"there is no pack at {folder}; give a pack's folder")
    try:
        refuse_over(_MOST_MANIFEST_MB, folder / MANIFEST, _size(folder, MANIFEST))
        text = (folder / MANIFEST).read_bytes()
        manifest = manifest_type.model_validate_json(text.removeprefix(codecs.BOM_UTF8))
        refuse_over(MOST_PACK_MB, folder, sum(_size(folder, name) for name in manifest.files))
        contents = {name: (folder / name).read_bytes() for name in manifest.files}
    except OSError as error:
        raise damaged(folder, f"{Path(error.filename or folder).name}: {error.strerror}") from error
    except ValidationError as error:
        raise damaged(folder, f"{MANIFEST}: {first_problem(error)}") from error
    for name, content in contents.items():
        if sha256(content) != manifest.files[name]:
            raise damaged(folder, f"{name} does not match its hash")
    return PackFiles(folder, manifest, contents, sha256(text)[:12])


def load_pack(folder: Path) -> Pack:
    read = read_pack(folder, Manifest)
    graphs = {name: content for name, content in read.files.items() if name.endswith(".onnx")}
    return Pack(folder, read.manifest, graphs, read.version, read.files.get(GOLDEN))


def refuse_over(limit_mb: int, what: Path, size: int) -> None:
    if size > limit_mb * 10**6:
        raise UserError(
            f"{what} holds {math.ceil(size / 10**6)} MB, over the limit of {limit_mb} MB; "
            "check that it is the right pack, or make a smaller one"
        )


def _size(folder: Path, name: str) -> int:
    if "/" in name:
        raise damaged(folder, f"{name} is not a file's name")
    found = (folder / name).stat()
    if not stat.S_ISREG(found.st_mode):  # a pipe or a device has no size, and may never end
        raise damaged(folder, f"{name} is not a plain file")
    return found.st_size
