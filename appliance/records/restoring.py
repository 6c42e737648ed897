"""Adds to the record what a backup or a damaged database has and it lacks."""

import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from appliance.errors import UserError
from appliance.records import chain, damage
from appliance.records.erasures import PrivateParts, carry_out, erasures_in, reach_of
from appliance.records.journal import Journal
from appliance.records.keys import device_id
from appliance.records.private_rows import forget, forget_wrong_patients, not_erased
from appliance.records.reader import RecordReader, read_record, stored_file
from appliance.records.tables import DATABASE, MEDIA_TABLES, Row, Rows, exam_column, exam_tables
from appliance.records.verify import problems_of
from appliance.terminal import track


def restore_exam(
    journal: Journal,
    rows: Rows,
    private: Sequence[Row],
    device: str,
    read: Callable[[Row], bytes],
    pseudonyms: str | None = None,
) -> bool:
    """One exam, sealed anew under this box's key. `read` gives a row's file. True if it adds."""
    record, exam_id, mended = RecordReader(journal.db, True), rows["exams"][0]["id"], False
    here, reviews = bool(record.table("exams", exam_id)), rows.get("reviews", [])
    copy = PrivateParts(exam_id, rows["exams"][0]["started_at"], reviews, private)
    erased = {review["commitment"] for review in not_erased(reviews)} - copy.commitments
    erased |= reach_of(erasures_in(record), copy, here)
    sealed = chain.sealed_digests(record.links(exam_id))
    tables = exam_tables(journal.db)
    # A table that we lack has no columns, so its rows are refused rather than dropped.
    for table in (*tables, *rows.keys() - {*tables}):
        held = Counter(sealed[table])
        columns = set(journal.db.table(table).columns_dict if table in tables else ())
        for row in rows.get(table, ()):
            if row[exam_column(table)] != exam_id or not row.keys() <= columns:
                raise UserError(
                    f"exam {exam_id} has rows that this gastrowatch does not know; update it"
                )
            if table in MEDIA_TABLES and not _has_file(journal, exam_id, row):
                journal.store_file(row["file"], read(row))
                mended = True
            held[key := chain.row_digest(table, row)] -= 1
            if held[key] < 0:
                journal.add(
                    table, row if table == "exams" else {k: v for k, v in row.items() if k != "id"}
                )
                mended = True
    wanted = {review["commitment"] for review in not_erased(record.table("reviews", exam_id))}
    if erased & wanted:
        forget(journal, exam_id, erased & wanted, whole=wanted <= erased)
        wanted, mended = wanted - erased, True
    present = record.private(exam_id)
    for row in present:  # the other copy may know of an erasure
        if row["commitment"] not in wanted:
            journal.db.execute("delete from private where commitment = ?", [row["commitment"]])
    for row in private:
        if row["commitment"] in wanted and row not in present:
            journal.keep_private(row)
            mended = True
    if mended:
        kept = {"pseudonyms": pseudonyms} if pseudonyms and not here else {}
        journal.add_review(exam_id, "restored", {"device": device} | kept)
        forget_wrong_patients(journal, exam_id)
    return mended


def salvage(data_dir: Path, place: Path) -> tuple[int, list[str]]:
    """Takes each exam that can still be read and verified. Returns how many, and what was not."""
    mended, problems = 0, list[str]()
    with closing(Journal(data_dir)) as journal:
        try:
            with read_record(place) as damaged:
                with suppress(sqlite3.DatabaseError, ValueError), journal.transaction():
                    for erasure in erasures_in(damaged):
                        carry_out(journal, erasure)
                for exam_id in track(_exams_in(damaged), "Salvaging"):
                    try:
                        mended += _salvage_exam(journal, damaged, exam_id, problems)
                    except (sqlite3.DatabaseError, ValueError, LookupError, TypeError) as error:
                        problems.append(f"exam {exam_id} cannot be read ({error})")
        except UserError as error:
            if not isinstance(error.__cause__, sqlite3.Error):
                raise
            problems.append(f"{place / DATABASE} cannot be read ({error.__cause__})")
        note_mended(journal)
    return mended, problems


def note_mended(journal: Journal) -> None:
    """A person has now seen to the damage. The log keeps that it happened."""
    with journal.transaction():
        if damage.unmended(journal.db):
            journal.log(damage.MENDED, DATABASE)


def _exams_in(damaged: RecordReader) -> list[str]:
    try:
        return damaged.ids()
    except sqlite3.DatabaseError:  # the chain names them too
        found = damaged.db.execute("select exam_id from links where exam_id != '' order by id")
        return list(dict.fromkeys(exam_id for (exam_id,) in found))


def _salvage_exam(
    journal: Journal, damaged: RecordReader, exam_id: str, problems: list[str]
) -> bool:
    rows, private, signer = damaged.rows(exam_id), damaged.private(exam_id), journal.key.public
    if not rows["endings"] and damage.has_exam(journal.db.conn, exam_id):
        return False  # it was open at the time, and was written again whole

    def is_intact(row: Row) -> bool:
        return stored_file(row, journal.folder) is not None

    erasures = erasures_in(RecordReader(journal.db, recording=True))
    erased = {commitment for erasure in erasures for commitment in erasure.commitments}
    links = damaged.links(exam_id)
    if found := problems_of(exam_id, rows, links, private, signer, is_intact, erased):
        problems += found
        return False
    with journal.transaction():
        files = journal.folder
        return restore_exam(
            journal,
            rows,
            private,
            device_id(signer),
            lambda row: (files / row["file"]).read_bytes(),
        )


def _has_file(journal: Journal, exam_id: str, row: Row) -> bool:
    if not re.fullmatch(r"[\w-]+", exam_id) or not re.fullmatch(
        rf"photos/{exam_id}/\w[\w.-]*", row["file"]
    ):
        raise UserError(f"exam {exam_id} names a file outside itself; do not trust this backup")
    return stored_file(row, journal.folder) is not None
