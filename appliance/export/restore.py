"""Brings exams back from a backup. Each is judged alone, so a backup that was cut short serves."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path

from appliance.clinical.wording import counted
from appliance.errors import UserError
from appliance.export import backup_places, bundle
from appliance.export.access_log_copy import restore_access_log
from appliance.export.bundle_erasure import erasures_on_disk
from appliance.export.erasing import finish_erasures
from appliance.export.exported_exam import ExportedExam
from appliance.records.erasures import carry_out
from appliance.records.imports import take_outcomes
from appliance.records.journal import Journal
from appliance.records.keys import DEVICE_KEY, PSEUDONYM_KEY, device_id, take_pseudonym_keys
from appliance.records.reader import RESTORED, RecordReader
from appliance.records.restoring import note_mended, restore_exam, salvage
from appliance.records.tables import DATABASE, Row
from appliance.terminal import track


class WhichBoxError(UserError):
    def __init__(self, place: Path, boxes: dict[str, list[Path]]) -> None:
        self.boxes = {box: _described(folders) for box, folders in boxes.items()}
        listed = ", ".join(f"{box} ({words})" for box, words in self.boxes.items())
        super().__init__(f"{place} holds backups of several boxes: {listed}; choose with --box ID")


def restore(data_dir: Path, place: Path, boxes: Collection[str] = ()) -> tuple[int, list[str]]:
    """Adds what the record lacks, and takes nothing away. Returns exams mended, and problems."""
    if (place / DATABASE).is_file() and not (place / DEVICE_KEY).exists():
        return salvage(data_dir, place)
    found, mended, problems = _chosen(place, boxes), set[str](), list[str]()
    with closing(Journal(data_dir)) as journal:
        for box, folders in found.items():
            for source in dict.fromkeys(folder.parent for folder in folders):
                own = [folder for folder in folders if folder.parent == source]
                pseudonyms = _prepare(journal, box, source)
                taken = set[str]()
                problems += restore_access_log(data_dir, source, box)
                for folder in track(own, "Restoring"):
                    manifest = bundle.read_manifest(folder) or {}
                    if flaws := bundle.folder_problems(folder, manifest["signer"]):
                        problems += flaws * (not folder.name.startswith("."))
                        continue
                    taken.add(manifest["exam"])
                    with journal.transaction():
                        if _restore_exam(journal, folder, box, pseudonyms):
                            mended.add(manifest["exam"])
                problems += (
                    _missing(source, own, taken)
                    if place.resolve() not in map(Path.resolve, own)
                    else []
                )
        note_mended(journal)
    return len(mended), problems + finish_erasures(data_dir)


def _chosen(place: Path, boxes: Collection[str]) -> dict[str, list[Path]]:
    """The folders of exams that have identities, by the box that signed them."""
    if not place.is_dir():
        raise UserError(f"there is no folder at {place}; give a backup's folder")
    found = defaultdict(list)
    sources = place, *sorted(place.glob("gastrowatch-*"))
    inner = (f for source in sources for f in bundle.folders_found(source, unfinished_too=True))
    for folder in (place, *inner):
        if "exam" in (manifest := bundle.read_manifest(folder) or {}) and manifest["identified"]:
            found[device_id(manifest["signer"])].append(folder)
    if not found and not any(PSEUDONYM_KEY in bundle.files_listed(source) for source in sources):
        raise UserError(f"{place} is not a sound backup or export with identities; see `verify`")
    wanted = [start.lower().removeprefix("gastrowatch-") for start in boxes]
    for start in wanted:
        if sum(box.startswith(start) for box in found) != 1:
            raise UserError(f"{place} has no one box {start}; choose from {', '.join(found)}")
    if len(found) > 1 and not wanted:
        raise WhichBoxError(place, found)
    return {box: found[box] for box in found if not wanted or box.startswith(tuple(wanted))}


def _described(folders: list[Path]) -> str:
    newest = max(folders, key=lambda folder: (bundle.read_manifest(folder) or {})["at"])
    words = counted(len(folders), "exam")
    try:
        exam = ExportedExam.model_validate_json((newest / bundle.EXAM).read_bytes())
        room = (exam.config or {}).get("room")
        return ", ".join(filter(None, [room, words, f"one of {exam.started_at[:10]}"]))
    except (OSError, ValueError, LookupError):
        return words


def _prepare(journal: Journal, box: str, source: Path) -> str | None:
    """What must be in place before any exam is. Returns the id of the source's pseudonym key."""
    record = RecordReader(journal.db, recording=True)
    unused = not (record.ids() or record.tombstones(lost_too=True))
    pseudonyms = take_pseudonym_keys(journal.folder, source, unused, bundle.files_listed(source))
    with journal.transaction():
        if box not in record.restored_from():
            journal.log(RESTORED, box)
        for erasure in erasures_on_disk(source):
            carry_out(journal, erasure)
        take_outcomes(journal, bundle.outcomes_in(source))
    backup_places.remember(
        journal.folder, source.parent if source.match("gastrowatch-*") else source
    )
    return pseudonyms


def _missing(source: Path, folders: list[Path], taken: set[str]) -> Iterator[str]:
    """Exams that the backup lists, or has a folder for, and that have no signed manifest."""
    listed = bundle.exam_folders(source) if bundle.read_manifest(source) else []
    for folder in sorted({*listed, *bundle.folders_found(source)} - {*folders}):
        if folder.name not in taken and not bundle.read_manifest(folder):
            yield f"{folder / bundle.MANIFEST} was changed or removed"


def _restore_exam(journal: Journal, folder: Path, box: str, pseudonyms: str | None) -> bool:
    def read(row: Row) -> bytes:
        name = Path(row["file"]).name
        current = folder / name
        return (current if current.exists() else folder / "earlier" / name).read_bytes()

    saved = json.loads((folder / bundle.RECORD).read_bytes())
    return restore_exam(journal, saved["rows"], saved["private"], box, read, pseudonyms)
