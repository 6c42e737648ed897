"""Signed folders. A bundle holds one for each exam, and is checked with nothing else at hand."""

import fcntl
import json
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pydantic import TypeAdapter

from appliance.errors import UserError
from appliance.export.access_log_copy import access_log_problems
from appliance.files import (
    descriptor_of,
    is_desktop_clutter,
    read_from_disk,
    sha256,
    sync_folder,
    write_synced,
)
from appliance.records.chain import link_hash
from appliance.records.imports import Outcome
from appliance.records.keys import DeviceKey, device_id, read_signed
from appliance.records.tables import Row
from appliance.records.verify import Verdict, problems_of
from appliance.terminal import track

MANIFEST = "manifest.json"
RECORD = "record.json"
EXAM = "exam.json"
AMENDMENT = "amendment.json"
RECORDINGS = "recordings.json"
OUTCOMES = TypeAdapter(list[Outcome])
FORMAT = 1
_EXAM_ID = "????????-????-????-????-????????????"


def own_folder(place: Path, key: DeviceKey) -> Path:
    """So that several boxes can share a stick or a backup disk."""
    return place / f"gastrowatch-{device_id(key.public)}"


def bundles_in(place: Path) -> list[Path]:
    if not place.is_dir():
        raise UserError(f"there is no folder at {place}; give a bundle's folder or its zip")
    inner = sorted(found.parent for found in place.glob(f"gastrowatch-*/{MANIFEST}"))
    return [place] if (place / MANIFEST).exists() or not inner else inner


@contextmanager
def opened(place: Path) -> Iterator[list[Path]]:
    """The bundles in a folder, or in a zip such as the console gives."""
    if not place.is_file():
        yield bundles_in(place)
        return
    with ExitStack() as cleanup:
        try:
            with zipfile.ZipFile(place) as archive:
                size = sum(entry.file_size for entry in archive.infolist())
                if size > shutil.disk_usage(place.parent).free:
                    raise UserError(f"there is no room to unzip {place}; unzip it elsewhere")
                # Beside the zip, since /tmp may be neither private nor encrypted.
                beside = tempfile.TemporaryDirectory(prefix=f"{place.name}-", dir=place.parent)
                archive.extractall(scratch := cleanup.enter_context(beside))
        except OSError as error:
            cause = error.strerror or error
            raise UserError(f"cannot unzip {place} beside itself: {cause}; move it") from error
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise UserError(f"{place} is not a sound zip ({error}); copy it again") from error
        outermost = min(Path(scratch).rglob(MANIFEST), key=lambda p: len(p.parts), default=None)
        if not outermost:
            raise UserError(f"{place} holds no bundle; give one that gastrowatch exported")
        yield bundles_in(outermost.parent)


def verify_bundles(place: Path) -> list[Verdict]:
    with opened(place) as sources:
        return list(map(verify_bundle, sources))


def read_manifest(folder: Path) -> Row | None:
    manifest = read_signed(folder / MANIFEST, "bundle")
    if manifest and manifest["format"] != FORMAT:
        raise UserError(f"{folder} was written by a newer gastrowatch; update this one")
    return manifest


def signed_manifest(key: DeviceKey, about: Row, hashes: Mapping[str, str]) -> bytes:
    return key.signed("bundle", {"format": FORMAT, **about, "files": dict(hashes)})


def write_read_back(path: Path, content: bytes, known_as: Path) -> None:
    write_synced(path, content)
    if read_from_disk(path) != content:
        raise UserError(f"{known_as} did not read back as written; replace that disk")


def as_json(document: Row, indent: int | None = None) -> bytes:
    return json.dumps(document, indent=indent, ensure_ascii=False, default=repr).encode() + b"\n"


@contextmanager
def locked(bundle: Path, private: bool = False) -> Iterator[None]:
    bundle.mkdir(mode=0o700 if private else 0o777, parents=True, exist_ok=True)
    with descriptor_of(bundle) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def write_exam_folder(folder: Path, key: DeviceKey, about: Row, files: Mapping[str, bytes]) -> None:
    hashes = {name: sha256(content) for name, content in files.items()}
    replace_folder(folder, {**files, MANIFEST: signed_manifest(key, about, hashes)})


def replace_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """It appears whole, synced and read back, or not at all."""
    partial, old = (folder.with_name(f".{folder.name}.{state}") for state in ("partial", "old"))
    shutil.rmtree(partial, ignore_errors=True)
    try:
        for name, content in files.items():
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            write_read_back(partial / name, content, folder / name)
        if folder.exists():
            ours = {MANIFEST, AMENDMENT, *files, *files_listed(folder)}
            for name in set(files_in(folder)) - ours:  # somebody's own files are not ours to lose
                (partial / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(folder / name, partial / name)
            shutil.rmtree(old, ignore_errors=True)
            folder.rename(old)
        partial.rename(folder)
        sync_folder(folder.parent)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def tidy(bundle: Path) -> None:
    """Under its lock, clear up after a run that was killed. What that left may hold a name."""
    for old in bundle.glob(f".{_EXAM_ID}.old"):
        if not (folder := old.with_name(old.stem[1:])).exists():
            old.rename(folder)
    for left in (*bundle.glob(f".{_EXAM_ID}.old"), *bundle.glob(f".{_EXAM_ID}.partial")):
        shutil.rmtree(left)


def folders_found(bundle: Path, unfinished_too: bool = False) -> list[Path]:
    """Each exam's, whatever the bundle's manifest lists."""
    patterns = (_EXAM_ID, f".{_EXAM_ID}.*") if unfinished_too else (_EXAM_ID,)
    return [found for each in patterns for found in sorted(bundle.glob(each)) if found.is_dir()]


def files_listed(folder: Path) -> dict[str, str]:
    """Their hashes by name, or none if the manifest is not sound."""
    return dict((read_manifest(folder) or {}).get("files", {}))


def outcomes_in(bundle: Path) -> list[Outcome]:
    """What each imported recording gave, if the bundle has that as it was signed."""
    content = (bundle / RECORDINGS).read_bytes() if (bundle / RECORDINGS).is_file() else b""
    signed = files_listed(bundle).get(RECORDINGS) == sha256(content)
    return OUTCOMES.validate_json(content) if signed else []


def read_amendment(folder: Path) -> Row:
    """What erasures have taken from an exam's folder, and the hashes that its files then had."""
    return read_signed(folder / AMENDMENT, "amendment") or {"commitments": [], "files": {}}


def write_amendment(folder: Path, key: DeviceKey, amendment: Row) -> None:
    write_read_back(folder / AMENDMENT, key.signed("amendment", amendment), folder / AMENDMENT)


def exam_folders(bundle: Path) -> list[Path]:
    """A bundle's, or the one that was given."""
    manifest = read_manifest(bundle) or {"files": ()}
    if "exam" in manifest:
        return [bundle]
    names = map(Path, manifest["files"])
    return [
        bundle / name.parent for name in names if name.match(f"*/{MANIFEST}") and _is_within(name)
    ]


def verify_bundle(bundle: Path) -> Verdict:
    if not (manifest := read_manifest(bundle)):
        return Verdict(None, 0, [f"{bundle / MANIFEST} was changed or removed"])
    folders, problems = exam_folders(bundle), list[str]()
    if "exam" not in manifest:
        problems += _changed(bundle, manifest, {})
        problems += access_log_problems(bundle, device_id(manifest["signer"]))
        added = {found.parent for found in bundle.glob(f"[!.]*/{EXAM}")}.difference(folders)
        problems += [f"{folder} was added" for folder in sorted(added)]
    for folder in track(folders, "Verifying"):
        problems += folder_problems(folder, manifest["signer"])
    amenders = {str(read_amendment(folder).get("signer", manifest["signer"])) for folder in folders}
    others = sorted(map(device_id, amenders - {manifest["signer"]}))
    return Verdict(
        device_id(manifest["signer"]), len(folders), list(dict.fromkeys(problems)), others
    )


def folder_problems(folder: Path, signer: str) -> list[str]:
    manifest = read_manifest(folder)
    if not manifest or manifest["signer"] != signer:
        return [f"{folder / MANIFEST} was changed or removed"]
    amendment = read_amendment(folder)
    problems = list(_changed(folder, manifest, amendment["files"]))
    ours = {MANIFEST, *manifest["files"], *[AMENDMENT] * ("signer" in amendment)}
    added = {name for name in files_in(folder) if not is_desktop_clutter(Path(name).name)} - ours
    problems += [f"{folder / name} was added" for name in sorted(added)]
    hashes = set(manifest["files"].values())
    try:
        record = json.loads((folder / RECORD).read_bytes())
        parts = record["rows"], record["links"], record["private"]
        if "signer" in amendment and list(map(link_hash, record["links"][-1:])) != [
            manifest["head"]
        ]:
            problems.append(f"{folder / RECORD} was cut short")
        erased = amendment["commitments"]
        return problems + problems_of(
            manifest["exam"], *parts, signer, lambda r: r["sha256"] in hashes, erased
        )
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return [*problems, f"{folder / RECORD} cannot be read"]


def files_in(folder: Path) -> list[str]:
    """Less what a write that was killed has left."""
    paths = (path for path in folder.rglob("*") if not path.match(".*.partial"))
    return [path.relative_to(folder).as_posix() for path in paths if path.is_file()]


def _changed(folder: Path, manifest: Row, amended: Mapping[str, list[str | None]]) -> Iterator[str]:
    for name, wanted in manifest["files"].items():
        path, allowed = folder / name, [wanted, *amended.get(name, ())]
        if not (_is_within(Path(name)) and path.is_file()):
            yield from [f"{path} was removed"] * (None not in allowed)
        elif sha256(read_from_disk(path)) not in allowed:
            yield f"{path} was changed"


def _is_within(name: Path) -> bool:
    return not name.is_absolute() and ".." not in name.parts
