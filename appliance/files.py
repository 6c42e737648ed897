"""Hashes files, and writes them so that a power cut leaves the old content or the new."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from appliance.errors import UserError

_BLOCK_BYTES = 1 << 22
_SAMPLES, _SAMPLE_BYTES = 16, 1 << 16


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def sha256_of_files(paths: Iterable[Path], pause: Callable[[], None] = lambda: None) -> str:
    """Of their contents in turn, a block at a time. `pause` is called between blocks."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                pause()
                digest.update(block)
    return digest.hexdigest()


def fingerprint(path: Path) -> str:
    """Of a video's size and of samples from end to end, so that terabytes are known in minutes."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        last = max(0, size - _SAMPLE_BYTES)
        starts = (last * number // (_SAMPLES - 1) for number in range(_SAMPLES))
        samples = (os.pread(file.fileno(), _SAMPLE_BYTES, start) for start in starts)
        return sha256(b"%d " % size + b"".join(samples))[:32]


def require_writable(path: Path, suffix: str) -> None:
    """For an output, before the slow work that makes it."""
    if path.suffix.lower() != suffix or path.is_dir():
        raise UserError(f"cannot write {path}; give the name of a {suffix} file")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise UserError(f"cannot write in {path.parent}; choose a folder that this user may write")


def is_desktop_clutter(name: str) -> bool:
    """What macOS and Windows leave in any folder that is looked at."""
    return name.startswith("._") or name in (".DS_Store", "Thumbs.db", "desktop.ini")


def write_synced(path: Path, content: bytes, mode: int = 0o666) -> None:
    partial = path.with_name(f".{path.name}.partial")
    descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
    except OSError:
        partial.unlink()  # it would hold the last of a full disk
        raise
    partial.replace(path)
    sync_folder(path.parent)


@contextmanager
def descriptor_of(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def sync_folder(folder: Path) -> None:
    with descriptor_of(folder) as descriptor:
        os.fsync(descriptor)


def read_from_disk(path: Path) -> bytes:
    """Past the kernel's cache, so that reading back tests the medium."""
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return file.read()


def secret(path: Path) -> bytes:
    """32 random bytes, made at first use. Of two processes that race to make it, one wins."""
    if not path.exists():
        draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
        write_synced(draft, os.urandom(32), 0o600)
        try:
            os.link(draft, path)
        except FileExistsError:
            pass
        finally:
            draft.unlink()
        sync_folder(path.parent)
    return path.read_bytes()
