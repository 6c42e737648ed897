"""The rows of the two parts of a split exam, and of two exams joined."""

import json
from datetime import datetime, timedelta

from appliance.exam.events import finding_subject
from appliance.records.tables import TIMED_TABLES, Row, Rows

_AT_THE_CUT_S = 2.0


def cut_in_two(whole: Rows, at_s: float) -> tuple[Rows, Rows]:
    rows = _cut_across(whole, at_s)
    # The doubt that led to this cut is settled by it.
    rows["doubts"] = [
        doubt
        for doubt in rows["doubts"]
        if doubt["cause"] != "rejoined" or abs(doubt["time_s"] - at_s) > _AT_THE_CUT_S
    ]
    return _before(rows, at_s), _after(rows, at_s)


def _cut_across(rows: Rows, at_s: float) -> Rows:
    """With each row that spans the cut made into two, so that the parts' times add up."""
    rows = dict(rows)
    for table in ("gaps", "pauses", "sightings"):
        rows[table] = [part for row in rows[table] for part in _spell_cut(row, at_s)]
    rows["undos"] = [  # each stays with what it undid
        row | {"time_s": row["since_s"]} if row["since_s"] < at_s <= row["time_s"] else row
        for row in rows["undos"]
    ]
    rows["attachments"] = [  # such a clip shows both patients, and stays with the whole exam
        row for row in rows["attachments"] if len(_spell_cut(row, at_s)) == 1
    ]
    done = [row for row in rows["progress"] if row["time_s"] <= at_s]
    if later := rows["progress"][len(done) :]:
        rows["progress"] = [*done, *_progress_cut(done, later[0], at_s), *later[1:]]
    return rows


def _spell_cut(row: Row, at_s: float) -> list[Row]:
    first_s = at_s - row["time_s"]
    if not 0 < first_s < (length_s := row["duration_s"] or 0):
        return [row]
    return [row | {"duration_s": first_s}, row | {"time_s": at_s, "duration_s": length_s - first_s}]


def _progress_cut(done: list[Row], row: Row, at_s: float) -> list[Row]:
    """Any time outside the body is taken to lie at the start of the row, as a long break does."""
    inside_s = row["inside_s"] - _inside_s({"progress": done})
    after_s = min(inside_s, row["time_s"] - at_s)

    def share_of(share: float) -> Row:
        tallies = {
            column: json.dumps({k: round(s * share, 3) for k, s in json.loads(row[column]).items()})
            for column in ("dwell_s", "organ_s")
        }
        return row | tallies | {"clear_s": row["clear_s"] * share}

    share = after_s / inside_s if inside_s > 0 else 0.0
    first = share_of(1 - share) | {"time_s": at_s, "inside_s": row["inside_s"] - after_s}
    return [first, share_of(share)]


def _before(rows: Rows, at_s: float) -> Rows:
    part = {table: [row for row in rows[table] if row["time_s"] < at_s] for table in TIMED_TABLES}
    part["progress"] = [row for row in rows["progress"] if row["time_s"] <= at_s]
    part["endings"] = [{"time_s": at_s, "status": "finished", "reason": "split"}]
    return part | {"exams": rows["exams"]}


def _after(rows: Rows, at_s: float) -> Rows:
    earlier = _before(rows, at_s)
    later = {table: [row for row in rows[table] if row["time_s"] >= at_s] for table in TIMED_TABLES}
    later["progress"] = rows["progress"][len(earlier["progress"]) :]
    for finding in earlier["findings"]:  # what was taken for its return is this part's own
        if sighted := [s for s in later["sightings"] if s["number"] == finding["number"]]:
            later["findings"].append(finding | {"time_s": min(s["time_s"] for s in sighted)})
    part = _shifted(later, -at_s, -_inside_s(earlier))
    # A site is credited once, so nothing is known of its second showing.
    spent = {site["name"] for site in earlier["sites"] if site["state"] == "seen"}
    opening = [site for site in earlier["sites"] if site["state"] != "seen"]
    unknown = [site | {"state": "not_assessed"} for site in opening if site["name"] in spent]
    part["sites"][:0] = opening + unknown
    part["doubts"] += [doubt for doubt in earlier["doubts"] if doubt["cause"] == "date_unreliable"]
    (exam,) = rows["exams"]
    started_at = (datetime.fromisoformat(exam["started_at"]) + timedelta(seconds=at_s)).isoformat(
        timespec="seconds"
    )
    return part | {"exams": [exam | {"started_at": started_at}]}


def joined(first: Rows, second: Rows, offset_s: float, taken: int, jars: int) -> Rows:
    """The second's findings are numbered on from `taken`, and its jars from `jars`."""
    later = _shifted(second, offset_s, _inside_s(first))
    for row in (row for table in TIMED_TABLES for row in later[table]):
        for key in ("number", "finding"):
            if row.get(key):
                row[key] += taken
        if subject := row.get("subject"):
            kind, _, number = subject.rpartition("-")
            row["subject"] = (
                finding_subject(int(number) + taken) if kind == "finding" else f"later-{subject}"
            )
    later["biopsies"] = [piece | {"jar": piece["jar"] + jars} for piece in later["biopsies"]]
    seen = {site["name"] for site in first["sites"] if site["state"] == "seen"}
    later["sites"] = [s for s in later["sites"] if s["state"] == "seen" and s["name"] not in seen]
    later["doubts"] = [
        d for d in later["doubts"] if d["cause"] not in ("soon_after_last", "insertion_not_seen")
    ]
    ending = first["endings"][-1]
    if ending["reason"] not in ("withdrawn", "split"):
        gap = {
            "time_s": ending["time_s"],
            "duration_s": offset_s - ending["time_s"],
            "cause": "merged",
        }
        later["gaps"].insert(0, gap)
    doubts = [doubt for doubt in first["doubts"] if doubt["cause"] != "withdrawal_not_seen"]
    first = first | {"endings": [], "doubts": doubts}
    return {table: first[table] + later[table] for table in TIMED_TABLES} | {
        "exams": first["exams"]
    }


def _shifted(rows: Rows, by_s: float, inside_by_s: float) -> Rows:
    shifts = {"time_s": by_s, "since_s": by_s, "inside_s": inside_by_s}
    return {
        table: [
            row | {k: max(0.0, row[k] + s) for k, s in shifts.items() if row.get(k) is not None}
            for row in rows[table]
        ]
        for table in TIMED_TABLES
    }


def _inside_s(rows: Rows) -> float:
    return float(rows["progress"][-1]["inside_s"]) if rows["progress"] else 0.0
