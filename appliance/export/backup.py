"""Backup, restore and retention. A backup is a bundle with identities."""

import json
import re
import shutil
from collections import Counter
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
from appliance.records.keys import PSEUDONYM_KEY, device_id
from appliance.records.reader import RecordReader, Selection, stored_file
from appliance.records.tables import EXAM_TABLES, MEDIA_TABLES, Row, exam_column
from appliance.records.verify import exam_problems, unerased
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
    for table in ("private", *reversed(EXAM_TABLES)):
        journal.db.execute(f"delete from {table} where {exam_column(table)} = ?", [exam["id"]])


def _restore_exam(journal: Journal, folder: Path, device: str) -> bool:
    """Its rows are sealed anew under this box's key."""
    saved, record = (
        json.loads((folder / bundle.RECORD).read_bytes()),
        RecordReader(journal.db, True),
    )
    exam_id, mended = saved["rows"]["exams"][0]["id"], False
    sealed = chain.sealed_digests(record.links(exam_id))
    for table in EXAM_TABLES:
        held, columns = Counter(sealed[table]), journal.db.table(table).columns_dict.keys()
        for row in saved["rows"].get(table, ()):
            if row[exam_column(table)] != exam_id or not row.keys() <= columns:
                raise UserError(f"{folder} has rows that this gastrowatch does not know; update it")
            if table in MEDIA_TABLES:
                mended |= _restore_file(journal, folder, exam_id, row)
            held[key := chain.row_digest(table, row)] -= 1
            if held[key] < 0:
                journal.add(
                    table, row if table == "exams" else {k: v for k, v in row.items() if k != "id"}
                )
                mended = True
    wanted = {review["commitment"] for review in unerased(record.table("reviews", exam_id))}
    present = record.private(exam_id)
    for row in present:  # the backup may know of an erasure
        if row["commitment"] not in wanted:
            journal.db.execute("delete from private where commitment = ?", [row["commitment"]])
    for row in saved["private"]:
        if row["commitment"] in wanted and row not in present:
            journal.keep_private(row)
            mended = True
    if mended:
        journal.add_review(exam_id, "restored", {"device": device})
    return mended


def _restore_file(journal: Journal, folder: Path, exam_id: str, row: Row) -> bool:
    if not re.fullmatch(r"[\w-]+", exam_id) or not re.fullmatch(
        rf"photos/{exam_id}/\w[\w.-]*", row["file"]
    ):
        raise UserError(f"{folder} names a file outside its exam; do not trust this backup")
    if stored_file(row, journal.folder):
        return False
    name = Path(row["file"]).name
    source = folder / name if (folder / name).exists() else folder / "earlier" / name
    journal.store_file(row["file"], source.read_bytes())
    return True
