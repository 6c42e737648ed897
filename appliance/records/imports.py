"""Exams that come from a list of recordings, and the log of what each recording gave."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from appliance.clinical.identity import Identity
from appliance.records.cut_rows import joined
from appliance.records.damage import has_exam
from appliance.records.exam_model import Imported
from appliance.records.journal import Journal
from appliance.records.keys import device_id
from appliance.records.reader import RecordReader
from appliance.records.split_merge import add_copy

UNREADABLE = "unreadable"
_KIND = "recording"


class Outcome(BaseModel):
    """It holds no file's name, since that may be a patient's."""

    model_config = ConfigDict(frozen=True)

    key: str
    """A pseudonym for its row of the list, so that a mended file supersedes a broken one."""
    recordings: tuple[str, ...]
    day: str
    pack: str
    exams: tuple[str, ...] = ()
    reason: str | None = None
    """Why it gave no exam."""


def note(journal: Journal, outcome: Outcome) -> None:
    journal.log(_KIND, _KIND, **outcome.model_dump())


def outcomes_in(record: RecordReader) -> list[Outcome]:
    """The latest of each."""
    rows = record.db.execute("select detail from log where subject = ? order by id", [_KIND])
    found = (Outcome.model_validate_json(detail) for (detail,) in rows)
    return list({outcome.key: outcome for outcome in found}.values())


def take_outcomes(journal: Journal, outcomes: Iterable[Outcome]) -> None:
    """Those of a backup that the record lacks."""
    known = {outcome.key for outcome in outcomes_in(RecordReader(journal.db, recording=True))}
    for outcome in outcomes:
        if outcome.key not in known:
            note(journal, outcome)


def copy_exams(
    journal: Journal,
    played: RecordReader,
    folder: Path,
    exams: Sequence[Sequence[tuple[str, float]]],
    started_at: datetime,
    about: Imported,
) -> list[str]:
    """From the record that they were played into. The first starts at `started_at`."""
    for (exam_id, start_s), *later in exams:
        rows = played.rows(exam_id)
        for later_id, later_s in later:
            taken = max((finding["number"] for finding in rows["findings"]), default=0)
            rows = joined(rows, played.rows(later_id), later_s - start_s, taken, jars=0)
        rows["doubts"] = [doubt for doubt in rows["doubts"] if doubt["cause"] != "date_unreliable"]
        start = started_at + timedelta(seconds=start_s - exams[0][0][1])
        rows["exams"][0] |= {
            "started_at": start.isoformat(timespec="seconds"),
            "device": device_id(journal.key.public),
            "imported": json.dumps(about.model_dump()),
        }
        add_copy(journal, exam_id, rows, folder)
    return [pieces[0][0] for pieces in exams]


def give_case(
    journal: Journal, exam_ids: Sequence[str], case: Identity, replaces: Sequence[str]
) -> None:
    """`replaces` are exams that were imported from only some of the same parts."""
    if len(exam_ids) > 1:  # nobody knows which is that patient's
        case = Identity(endoscopist=case.endoscopist)
    old_ids = [old_id for old_id in replaces if has_exam(journal.db.conn, old_id)]
    for exam_id in exam_ids:
        if case != Identity():
            private = {"identity": case.model_dump(mode="json")}
            journal.add_review(exam_id, "case", {"confirmed": False}, private)
        if old_ids:
            journal.add_review(exam_id, "derived", {"exams": old_ids, "imported": True})
    for old_id in old_ids:
        journal.add_review(old_id, "replaced", {"exams": list(exam_ids)})
