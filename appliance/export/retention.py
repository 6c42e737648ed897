"""Removes old exams that a backup holds in full, and leaves a signed tombstone for each."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from appliance.errors import UserError
from appliance.export import backup_places, bundle
from appliance.export.erasing import finish_erasures
from appliance.files import sha256
from appliance.records import chain
from appliance.records.clock import certain_ages, is_by_time_server, is_plausible
from appliance.records.deliveries import TITLES, forget_deliveries, waiting
from appliance.records.disk_reserve import keep_reserve, use_reserve
from appliance.records.journal import Journal, open_journal
from appliance.records.reader import RecordReader, Selection
from appliance.records.tables import exam_column, exam_tables
from appliance.records.verify import exam_problems
from appliance.terminal import track

UNCERTAIN_AGE = (
    "its age is not yet certain, since a long spell with no exams may be the clock's error"
)


def prune(
    data_dir: Path, place: Path, keep_days: int, today: datetime, trust_dates: bool = False
) -> tuple[list[str], list[str]]:
    """Returns the exams that were removed, and why each other old one was kept."""
    use_reserve(data_dir)
    removed, kept = [], []
    with open_journal(data_dir) as journal:
        record = RecordReader(journal.db, recording=True)
        _remove_photos(data_dir, record.tombstones(lost_too=True))  # any that a crash left
        own = backup_places.claim(data_dir, place, by_hand=False)
        if not is_plausible(
            today, None if trust_dates or is_by_time_server(today) else record.last_known_date()
        ):
            raise UserError(
                "the box's date is in doubt, so nothing is removed; "
                "set its clock, or if that is right run `gastrowatch confirm-date`"
            )
        unsent = {words: waiting(data_dir, to) for to, words in TITLES.items()}
        ages = certain_ages(record.all_stored_at(), today)
        last_day = (today - timedelta(days=keep_days + 1)).date()
        for exam_id in track(record.ids(Selection(last_day=last_day)), "Removing"):
            exam = record.exam(exam_id)
            if exam.stored_at.date() > last_day:
                continue
            age = ages[exam.stored_at]
            reasons = {
                "its date is in doubt": not (exam.date_reliable or trust_dates),
                UNCERTAIN_AGE: age < timedelta(days=keep_days) and not trust_dates,
                **{f"it is waiting for {to}": exam_id in queue for to, queue in unsent.items()},
            }
            reason = next((reason for reason, holds in reasons.items() if holds), None)
            if reason := reason or _remove(journal, record, exam_id, own / exam_id):
                kept.append(f"exam {exam_id} was kept: {reason}")
                continue
            removed.append(exam_id)
            _remove_photos(data_dir, [exam_id])
            with suppress(UserError):  # a full disk has no room for the log to grow
                forget_deliveries(data_dir, exam_id)
            with suppress(UserError):
                journal.empty_wal()
        journal.empty_wal()
    keep_reserve(data_dir)
    return removed, kept + finish_erasures(data_dir)


def _remove(journal: Journal, record: RecordReader, exam_id: str, copy: Path) -> str | None:
    """Returns why not, if it stays."""
    # Read back first, so that the live exam's rows do not wait on another disk.
    manifest = bundle.read_manifest(copy)
    problems = bundle.folder_problems(copy, journal.key.public)
    with journal.transaction():
        head = record.links(exam_id)[-1:]
        full = manifest and manifest["identified"] and manifest["whole"] and not problems
        if not (manifest and full and [manifest["head"]] == list(map(chain.link_hash, head))):
            return "the backup has no sound, full copy of it as it stands"
        if exam_problems(record, exam_id, journal.key.public, journal.folder):
            return "it differs from its chain"
        exam, signed = record.exam(exam_id), (copy / bundle.MANIFEST).read_bytes()
        about = {"started_at": exam.started_at, "last_link": head[0]["id"]}
        about |= {"imported_at": exam.imported.at} if exam.imported else {}
        journal.log("removed", exam_id, **about, bundle=sha256(signed))
        for table in ("private", *reversed(exam_tables(journal.db))):
            journal.db.execute(f"delete from {table} where {exam_column(table)} = ?", [exam_id])
    return None


def _remove_photos(data_dir: Path, exam_ids: Iterable[str]) -> None:
    for exam_id in exam_ids:
        shutil.rmtree(data_dir / "photos" / exam_id, ignore_errors=True)
