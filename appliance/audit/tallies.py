"""Each exam's summary for the audit, from a box's record or from bundles."""

import json
from collections.abc import Iterable
from pathlib import Path

from appliance import __version__
from appliance.audit.agreement import calls_of
from appliance.errors import UserError
from appliance.export import bundle
from appliance.export.exported_exam import ExportedExam
from appliance.privacy.withheld import Withheld
from appliance.records import chain
from appliance.records.exam_model import RecordedExam
from appliance.records.folding import fold_exam
from appliance.records.keys import Pseudonyms
from appliance.records.operations_db import open_operations_db
from appliance.records.reader import RecordReader, read_record
from appliance.records.review_state import with_private_parts
from appliance.records.tables import WHOLE_RECORD, Row
from appliance.terminal import track

SEEN, MISSED, UNKNOWN = "1", "0", "-"
"""A tally has a letter for each of the protocol's sites."""
_EDITION = f"{__version__} 3"  # raised when tallies gain a key, so that cached ones are made again
_LETTERS = {"seen": SEEN, "not_seen": MISSED}


def tally_of(exam: RecordedExam) -> Row:
    sites, review = exam.reviewed_sites, exam.review
    by_pack = [_LETTERS.get(site.pack_state, UNKNOWN) for site in sites]

    def photographed(had: Iterable[bool]) -> str:
        letters = zip(by_pack, (SEEN if has else MISSED for has in had), strict=True)
        return "".join(UNKNOWN if judged == UNKNOWN else letter for judged, letter in letters)

    # A photo taken with the pedal is the doctor's.
    automatic = {photo.file for photo in exam.photos if photo.occasion == "automatic"}
    return {
        "id": exam.id,
        "version": len(review.history) + (exam.status != "in_progress"),
        "derived_from": review.derived_from,
        "day": exam.started_at[:10],
        "month": exam.started_at[:7] if exam.date_reliable else "date in doubt",
        "excluded": _why_excluded(exam),
        "pack": exam.pack,
        "protocol": exam.protocol.title,
        "mode": "record only" if exam.record_only else "guided",
        "titles": "\t".join(site.title for site in sites),
        # Not `meets_7_minutes`: keeping a doubted exam only if it is long would raise the rate.
        "inside_s": exam.times.inside_s if exam.times and not exam.doubts else None,
        "machine": "".join(by_pack),
        "reviewed": "".join(_LETTERS.get(s.state, UNKNOWN) for s in sites)
        if review.signed_at
        else None,
        "automatic": photographed(site.photo in automatic for site in sites),
        "frozen": photographed(site.frozen for site in sites),
        "freezes": sum(acted.action == "freeze" for acted in exam.actions)
        - sum((p.occasion, p.withheld) == ("freeze", Withheld.OUTSIDE) for p in exam.photos),
        "calls": calls_of(exam),
    }


def _why_excluded(exam: RecordedExam) -> str | None:
    reasons = {
        exam.origin: exam.origin != "live",
        "replaced": exam.review.replaced_by,
        "void": exam.review.void,
        exam.status.replace("_", " "): exam.status != "finished",
        exam.type: exam.type != "diagnostic",
        "with a gap in the analysis": exam.protocol.unjudged,
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def tallies_of_record(data_dir: Path, identified: bool) -> list[Row]:
    with read_record(data_dir) as record:
        tallies, names = _cached(record, data_dir), record.endoscopists()
        shown, pseudonyms = {name: name for name in names.values()}, Pseudonyms(data_dir)
        # Restored exams may be under another key, and one doctor must stay one row.
        first = {names[tally["id"]]: tally["id"] for tally in tallies[::-1] if tally["id"] in names}
        for name, exam_id in () if identified else first.items():
            reviews = with_private_parts(record.table("reviews", exam_id), [])
            shown[name] = pseudonyms.for_exam(reviews).of("endoscopist", name)
    for tally in tallies:
        tally["endoscopist"] = shown.get(names.get(tally["id"], ""), "")
    return tallies


def _cached(record: RecordReader, data_dir: Path) -> list[Row]:
    """Only exams with a link after the last one counted are read again."""
    with open_operations_db(data_dir) as operations:
        mark = operations.execute("select value from marks where name = 'tallied'").fetchone()
        version, number, known = json.loads(mark[0]) if mark else (None, 0, "")
        link = next(record.db.query("select * from links where id = ?", [number]), None)
        since = number if link and (version, known) == (_EDITION, chain.link_hash(link)) else 0
        rows = operations.execute("select tally from tallies where ?", [since]).fetchall()
        cached = {t["id"]: t for t in json.loads(f"[{','.join(tally for (tally,) in rows)}]")}
        changed = record.db.execute("select distinct exam_id from links where id > ?", [since])
        stale, exam_ids = {exam_id for (exam_id,) in changed} - {WHOLE_RECORD}, record.ids()
        due = [
            name
            for name in exam_ids
            if name in stale or name not in cached or cached[name]["excluded"] == "in progress"
        ]
        fresh = {
            name: tally_of(record.exam(name, identified=False)) for name in track(due, "Counting")
        }
        with operations.atomic():
            operations.conn.executemany(
                "replace into tallies values (?, ?)", [(n, json.dumps(t)) for n, t in fresh.items()]
            )
            operations.conn.executemany(
                "delete from tallies where exam_id = ?", [(n,) for n in cached.keys() - exam_ids]
            )
            head = json.dumps([_EDITION, *chain.last_link(record.db)])
            operations.execute("replace into marks values ('tallied', ?)", [head])
    return [fresh.get(name) or cached[name] for name in exam_ids]


def tallies_of_bundles(places: Iterable[Path], identified: bool) -> list[Row]:
    tallies = []
    for source in (source for place in places for source in bundle.bundles_in(place)):
        if problems := bundle.verify_bundle(source).problems:
            raise UserError(f"{problems[0]}; export that bundle again")
        for folder in bundle.exam_folders(source):
            exported = ExportedExam.model_validate_json((folder / bundle.EXAM).read_bytes())
            exam: RecordedExam = exported
            # Without this key, it is from a release whose figures a gap could flatter.
            if "unjudged" not in exported.protocol.model_fields_set:
                exam = fold_exam(json.loads((folder / bundle.RECORD).read_bytes())["rows"])
            case = exported.known_as if identified else exported.pseudonyms
            tallies.append(tally_of(exam) | {"endoscopist": case.endoscopist})
    return tallies
