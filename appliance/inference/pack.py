"""A pack on disk, checked before anything in it is used."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from appliance.errors import UserError, first_problem
from appliance.files import sha256
from appliance.inference.manifest import Manifest

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Pack:
    folder: Path
    manifest: Manifest
    graphs: Mapping[str, bytes]
    """Those that the appliance runs, by their files' names."""
    version: str
    """The start of the manifest's hash, which covers the graphs, thresholds and evidence."""

    @property
    def title(self) -> str:
        return f"{self.manifest.name}-{self.version}"


def damaged(folder: Path, cause: str) -> UserError:
    return UserError(f"the pack at {folder} is damaged: {cause}; copy or install it again")


@contextmanager
def trying_out(pack: Pack) -> Iterator[None]:
    """Around loading and warming up, so that a graph which cannot run fails before an exam."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        cause = " ".join(str(error).split())
        raise damaged(pack.folder, f"its graph does not run ({cause})") from error


def load_pack(folder: Path) -> Pack:
    if not folder.is_dir():
        raise UserError(f"there is no pack at {folder}; give a pack's folder")
    try:
        text = (folder / MANIFEST).read_bytes()
        manifest = Manifest.model_validate_json(text)
        contents = {name: (folder / name).read_bytes() for name in manifest.files}
    except OSError as error:
        raise damaged(folder, f"{Path(error.filename).name}: {error.strerror}") from error
    except ValidationError as error:
        raise damaged(folder, f"{MANIFEST}: {first_problem(error)}") from error
    for name, content in contents.items():
        if sha256(content) != manifest.files[name]:
            raise damaged(folder, f"{name} does not match its hash")
    graphs = {name: content for name, content in contents.items() if name.endswith(".int8.onnx")}
    return Pack(folder, manifest, graphs, sha256(text)[:12])
