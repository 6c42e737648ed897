"""Signed folders. A bundle holds one for each exam, and is checked with nothing else at hand."""

import json
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from appliance.errors import UserError
from appliance.files import read_from_disk, sha256, sync_folder, write_synced
from appliance.records.keys import DeviceKey, device_id, read_signed
from appliance.records.tables import Row
from appliance.records.verify import Verdict, problems_of
from appliance.terminal import track

MANIFEST = "manifest.json"
RECORD = "record.json"
EXAM = "exam.json"
FORMAT = 1


def own_folder(place: Path, key: DeviceKey) -> Path:
    """So that several boxes can share a stick or a backup disk."""
    return place / f"gastrowatch-{device_id(key.public)}"


def bundles_in(place: Path) -> list[Path]:
    if not place.is_dir():
        raise UserError(f"there is no folder at {place}; give a bundle's folder, unzipped")
    inner = sorted(found.parent for found in place.glob(f"gastrowatch-*/{MANIFEST}"))
    return [place] if (place / MANIFEST).exists() or not inner else inner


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


def write_exam_folder(folder: Path, key: DeviceKey, about: Row, files: Mapping[str, bytes]) -> None:
    """It appears whole, synced and read back, or not at all."""
    partial, old = (folder.with_name(f".{folder.name}.{state}") for state in ("partial", "old"))
    shutil.rmtree(partial, ignore_errors=True)
    hashes = {name: sha256(content) for name, content in files.items()}
    try:
        for name, content in {**files, MANIFEST: signed_manifest(key, about, hashes)}.items():
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            write_read_back(partial / name, content, folder / name)
        if folder.exists():
            ours = {MANIFEST, *files, *(read_manifest(folder) or {}).get("files", ())}
            for name in set(_files_in(folder)) - ours:  # somebody's own files are not ours to lose
                (partial / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(folder / name, partial / name)
            shutil.rmtree(old, ignore_errors=True)
            folder.rename(old)
        partial.rename(folder)
        sync_folder(folder.parent)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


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
        problems += _changed(bundle, manifest)
        others = {found.parent for found in bundle.glob(f"[!.]*/{EXAM}")}.difference(folders)
        problems += [f"{folder} was added" for folder in sorted(others)]
    for folder in track(folders, "Verifying"):
        problems += folder_problems(folder, manifest["signer"])
    return Verdict(device_id(manifest["signer"]), len(folders), list(dict.fromkeys(problems)))


def folder_problems(folder: Path, signer: str) -> list[str]:
    manifest = read_manifest(folder)
    if not manifest or manifest["signer"] != signer:
        return [f"{folder / MANIFEST} was changed or removed"]
    problems = list(_changed(folder, manifest))
    added = set(_files_in(folder)) - {MANIFEST, *manifest["files"]}
    problems += [f"{folder / name} was added" for name in sorted(added) if not _is_litter(name)]
    hashes = set(manifest["files"].values())
    try:
        record = json.loads((folder / RECORD).read_bytes())
        parts = record["rows"], record["links"], record["private"]
        return problems + problems_of(
            manifest["exam"], *parts, signer, lambda r: r["sha256"] in hashes
        )
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return [*problems, f"{folder / RECORD} cannot be read"]


def _changed(folder: Path, manifest: Row) -> Iterator[str]:
    for name, wanted in manifest["files"].items():
        path = folder / name
        if not (_is_within(Path(name)) and path.is_file()):
            yield f"{path} was removed"
        elif sha256(read_from_disk(path)) != wanted:
            yield f"{path} was changed"


def _files_in(folder: Path) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]


def _is_within(name: Path) -> bool:
    return not name.is_absolute() and ".." not in name.parts


def _is_litter(name: str) -> bool:
    """What macOS and Windows leave in any folder that is looked at."""
    file = Path(name).name
    return file.startswith("._") or file in (".DS_Store", "Thumbs.db", "desktop.ini")
