"""Takes erased names out of a bundle that lies on another disk."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from appliance.export import bundle
from appliance.export.exported_exam import without_private
from appliance.files import sha256
from appliance.records.erasures import Erasure, PrivateParts, reach_of
from appliance.records.folding import UnreadableExamError
from appliance.records.keys import DeviceKey, device_id, read_signed

_ERASURES = "erasures"
_UNREADABLE = OSError, ValueError, LookupError, TypeError, UnreadableExamError


def private_parts_on_disk(folder: Path) -> PrivateParts | None:
    """None if that exam's rows cannot be read."""
    try:
        saved = json.loads((folder / bundle.RECORD).read_bytes())
        (exam,) = saved["rows"]["exams"]
        reviews, private = saved["rows"]["reviews"], saved["private"] or []
        return PrivateParts(exam["id"], exam["started_at"], reviews, private)
    except _UNREADABLE:
        return None


def erasures_on_disk(source: Path) -> Iterator[Erasure]:
    for path in sorted(source.glob(f"{_ERASURES}-*.json")):
        yield from map(Erasure.model_validate, (read_signed(path, _ERASURES) or {}).get("all", ()))


def erase_in_bundle(
    source: Path,
    key: DeviceKey,
    erasures: Sequence[Erasure],
    erased: dict[str, set[str]],
    in_record: Iterable[str],
) -> list[str]:
    """Under its lock. Returns the problems. `erased` is what the record itself has deleted.

    The list of erasures is left there last, so work that was cut short is done again.
    """
    bundle.tidy(source)
    done, ours, problems = {known.id for known in erasures_on_disk(source)}, set(in_record), []
    due = [erasure for erasure in erasures if erasure.id not in done]
    for folder in bundle.folders_found(source):
        gone = erased.get(folder.name, set())
        if not (gone or (due and folder.name not in ours)):
            continue
        if copy := private_parts_on_disk(folder):
            reach = gone | reach_of(due, copy, folder.name in ours)
            if reach & copy.commitments:
                _amend(folder, key, reach & copy.commitments)
        elif gone or any(folder.name in erasure.exams for erasure in due):
            problems.append(f"{folder} is damaged, and may hold an erased name; delete it")
    if due and not problems:
        listed = {"all": [erasure.model_dump(mode="json") for erasure in erasures]}
        path = source / f"{_ERASURES}-{device_id(key.public)}.json"
        bundle.write_read_back(path, key.signed(_ERASURES, listed), path)
    return problems


def _amend(folder: Path, key: DeviceKey, commitments: set[str]) -> None:
    """The manifest may be a lost box's, so it stays, and a signed amendment lists what changed.

    Until the rows are rewritten the work counts as not done, so they go last.
    """
    saved = json.loads((folder / bundle.RECORD).read_bytes())
    saved["private"] = [row for row in saved["private"] if row["commitment"] not in commitments]
    files: dict[str, bytes | None] = {
        path.relative_to(folder).as_posix(): None
        for pattern in ("report.pdf", "fhir.json", "dicom/*.dcm")
        for path in folder.glob(pattern)
    }
    try:
        files[bundle.EXAM] = without_private((folder / bundle.EXAM).read_bytes(), saved)
    except _UNREADABLE:
        files[bundle.EXAM] = None
    files[bundle.RECORD] = bundle.as_json(saved)

    earlier = bundle.read_amendment(folder)
    hashes = dict(earlier["files"])
    for name, content in files.items():
        hashes[name] = [*hashes.get(name, ()), content and sha256(content)]
    amendment = {"commitments": sorted({*earlier["commitments"], *commitments}), "files": hashes}
    bundle.write_amendment(folder, key, amendment)
    for name, content in files.items():
        if content is None:
            (folder / name).unlink(missing_ok=True)
        else:
            bundle.write_read_back(folder / name, content, folder / name)
