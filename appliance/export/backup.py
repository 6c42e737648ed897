"""Backup, restore and retention. A backup is a bundle with identities."""

import json
import shutil
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

from appliance.errors import UserError
from appliance.export import bundle
from appliance.export.exporter import Exporter, Outcome
from appliance.files import sha256, write_synced
from appliance.records import chain
from appliance.records.clock import is_plausible
from appliance.records.desk import open_desk
from appliance.records.journal import Journal, now, open_journal
from appliance.records.keys import DEVICE_KEY, PSEUDONYM_KEY, device_id
from appliance.records.reader import RecordReader, Selection
from appliance.records.restoring import note_mended, salvage, take_in
from appliance.records.tables import DATABASE, Row, exam_column, exam_tables
from appliance.records.verify import exam_problems
from appliance.terminal import track


def back_up(data_dir: Path, place: Path, recheck: bool = True) -> Outcome:
    if place.resolve().is_relative_to(data_dir.resolve()):
        raise UserError(f"{place} is within the record's own folder; choose another disk")
    exporter = Exporter(data_dir, identified=True, formats=(), backup=True)
    outcome = exporter.export_all(place, recheck)
    if not outcome.problems:
        with open_desk(data_dir) as desk:
            desk.execute("replace into marks values ('backed_up_at', ?)", [now()])
    return outcome


def restore(data_dir: Path, place: Path) -> tuple[int, list[str]]:
    """Adds what the record lacks, and takes nothing away. Returns exams mended, and problems."""
    if (place / DATABASE).is_file() and not (place / DEVICE_KEY).exists():
        return salvage(data_dir, place)
    mended, problems = 0, []
    for source in bundle.bundles_in(place):
        manifest = bundle.read_manifest(source)
        if not manifest or not manifest["identified"]:
            raise UserError(
                f"{source} is not a sound backup or export with identities; see `verify`"
            )
        with closing(Journal(data_dir)) as journal:
            for folder in track(bundle.exam_folders(source), "Restoring"):
                if found := bundle.folder_problems(folder, manifest["signer"]):
                    problems += found
                    continue
                with journal.transaction():
                    mended += _restore_exam(journal, folder, device_id(manifest["signer"]))
            note_mended(journal)
        key = source / PSEUDONYM_KEY
        sound = key.is_file() and sha256(key.read_bytes()) == manifest["files"].get(PSEUDONYM_KEY)
        if sound and not (data_dir / PSEUDONYM_KEY).exists():
            write_synced(data_dir / PSEUDONYM_KEY, key.read_bytes(), 0o600)
    return mended, problems


def prune(
    data_dir: Path, place: Path, keep_days: int, today: datetime
) -> tuple[list[str], list[str]]:
    """Returns the exams that were removed, and why each other old one was kept."""
    removed, kept = [], []
    with open_desk(data_dir) as desk:
        unsent = {row["exam_id"] for row in desk.query("select exam_id from sends")}
    with open_journal(data_dir) as journal:
        record = RecordReader(journal.db, recording=True)
        if not is_plausible(today, record.last_start()):
            raise UserError("the box's date is in doubt, so nothing is removed; set its clock")
        own = bundle.own_folder(place, journal.key)
        source = own if own.is_dir() else place
        last_day = (today - timedelta(days=keep_days + 1)).date()
        for exam_id in track(record.ids(Selection(last_day=last_day)), "Removing"):
            # Read back first, so that the live exam's rows do not wait on another disk.
            manifest = bundle.read_manifest(source / exam_id)
            problems = bundle.folder_problems(source / exam_id, journal.key.public)
            with journal.transaction():
                exam, head = record.exam(exam_id), record.links(exam_id)[-1:]
                reasons = {
                    "its date is in doubt": not exam["date_reliable"],
                    "it is waiting for the PACS": exam_id in unsent,
                    "the backup has no sound, full copy of it as it stands": problems
                    or not (manifest and manifest["identified"] and manifest["whole"])
                    or [manifest["head"]] != list(map(chain.link_hash, head)),
                    "it differs from its chain": exam_problems(
                        record, exam_id, journal.key.public, data_dir
                    ),
                }
                if reason := next((reason for reason, holds in reasons.items() if holds), None):
                    kept.append(f"exam {exam_id} was kept: {reason}")
                    continue
                _remove(
                    journal,
                    exam,
                    head[0],
                    sha256((source / exam_id / bundle.MANIFEST).read_bytes()),
                )
            removed.append(exam_id)
        gone = "select subject from log where kind = 'removed' except select id from exams"
        for (exam_id,) in journal.db.execute(gone).fetchall():  # and any that a crash left
            shutil.rmtree(data_dir / "photos" / exam_id, ignore_errors=True)
        journal.scrub()
    return removed, kept


def _remove(journal: Journal, exam: Row, head: Row, manifest: str) -> None:
    journal.log(
        "removed", exam["id"], started_at=exam["started_at"], last_link=head["id"], bundle=manifest
    )
    for table in ("private", *reversed(exam_tables(journal.db))):
        journal.db.execute(f"delete from {table} where {exam_column(table)} = ?", [exam["id"]])


def _restore_exam(journal: Journal, folder: Path, device: str) -> bool:
    def read(row: Row) -> bytes:
        name = Path(row["file"]).name
        return (
            folder / name if (folder / name).exists() else folder / "earlier" / name
        ).read_bytes()

    saved = json.loads((folder / bundle.RECORD).read_bytes())
    return take_in(journal, saved["rows"], saved["private"], device, read)
