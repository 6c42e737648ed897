"""Folds an exam's rows into its present state."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from appliance.clinical.anatomy import STATIONS
from appliance.errors import UserError
from appliance.exam.completeness import LONG_ENOUGH_TO_SEE_A_SITE_S
from appliance.exam.events import FindingConfirmed, finding_subject
from appliance.records.biopsies import jars_of
from appliance.records.entries import latest, with_private_parts
from appliance.records.exam_model import Finding, RecordedExam
from appliance.records.review_model import FindingReview
from appliance.records.review_state import added_findings, case_of, review_of
from appliance.records.strip_gaps import with_gaps
from appliance.records.summary import completeness_of, protocol_report, times_report
from appliance.records.tables import TIMED_TABLES, Row, Rows

_OF_A_FINDING = [field.name for field in fields(FindingConfirmed)]
_OF_A_PICTURE = "region", "station", "finding", "box", "file", "sha256"


class UnreadableExamError(UserError):
    """Its rows make no sense, as after tampering."""


def fold_exam(stored: Rows, private: Sequence[Row] = (), recording: bool = False) -> RecordedExam:
    try:
        return RecordedExam.model_validate(_folded(stored, private, recording))
    except (ValueError, LookupError, TypeError) as error:
        named = "".join(f" {row['id']}" for row in stored["exams"])
        raise UnreadableExamError(
            f"the rows of exam{named} cannot be read; see `verify`"
        ) from error


def _folded(stored: Rows, private: Sequence[Row], recording: bool) -> Row:
    rows = {table: list(map(_tidied, stored.get(table, ()))) for table in TIMED_TABLES}
    (exam,), reviews = stored["exams"], with_private_parts(stored.get("reviews", ()), private)
    sites, gaps, actions = rows["sites"], rows["gaps"], _standing(rows, "actions")
    ending = _ending(rows, recording)
    blind = ending["status"] == "interrupted" or any(
        gap["duration_s"] >= LONG_ENOUGH_TO_SEE_A_SITE_S for gap in gaps
    )
    types = [exam["type"]]
    types += [action["value"] for action in actions if action["action"] == "type"]
    exam = exam | {"type": latest(reviews, "type").get("type", types[-1])}
    completeness = completeness_of(exam, sites, actions, blind)
    by_pack = completeness_of(exam, sites, [], blind)
    photos = _photos(rows["photos"], rows["withheld"], actions)
    strip = [row for row in rows["attachments"] if row["kind"] == "strip"]
    attached = {(a["subject"], a["task"]): a for a in rows["attachments"] if a["kind"] != "strip"}
    doubts = [doubt for doubt in rows["doubts"] if doubt["cause"] != "date_unreliable"]
    findings = [_finding(row, rows, photos, attached, reviews) for row in rows["findings"]]
    characters = _characterisations(rows["characterisations"], attached)
    config = json.loads(exam["config"])
    has_strip = strip or (rows["progress"] and (config or {}).get("storage", {}).get("strip"))
    reported = _reported(findings, photos, rows["photos"] + strip, reviews)
    pieces = _standing(rows, "biopsies", "biopsy")
    jars = jars_of(reviews, pieces, photos, findings, reported, characters)
    return (
        rows
        | exam
        | {
            "grades": json.loads(exam["grades"]),
            "config": config,
            "imported": json.loads(exam.get("imported") or "null"),
            "date_reliable": len(doubts) == len(rows["doubts"]),
            "status": ending["status"],
            "end_reason": ending["reason"],
            "duration_s": ending["time_s"],
            "case": case_of(reviews),
            "regions": {n: s for n, s in completeness.outputs.items() if n not in STATIONS},
            "sites": {n: s for n, s in completeness.outputs.items() if n in STATIONS},
            "seen_at_s": {
                site["name"]: site["time_s"] for site in sites if site["state"] == "seen"
            },
            "protocol": protocol_report(completeness, by_pack, rows, actions, photos),
            "times": times_report(rows["progress"], gaps, doubts, ending["status"] == "finished"),
            "findings": findings,
            "photos": photos,
            "characterisations": characters,
            "attachments": list(attached.values()),
            "strip": list(with_gaps(strip, ending["time_s"])) if has_strip else [],
            "doubts": doubts,
            "review": review_of(reviews, completeness) | {"jars": jars, "findings": reported},
        }
    )


def _tidied(row: Row) -> Row:
    row = row.copy()
    for key, value in row.items():
        if type(value) is float and not value.is_integer():
            row[key] = round(value, 3)
    if row.get("box"):
        row["box"] = tuple(round(edge, 4) for edge in json.loads(row["box"]))
    return row


def _standing(rows: Rows, table: str, action: str | None = None) -> list[Row]:
    """The endoscopist's doings in this table that they did not take back."""
    undone = {(undo["action"], undo["since_s"]) for undo in rows["undos"]}
    return [row for row in rows[table] if (action or row["action"], row["time_s"]) not in undone]


def _ending(rows: Rows, recording: bool) -> Row:
    if rows["endings"]:
        return rows["endings"][-1]
    status, reason = ("in_progress", None) if recording else ("interrupted", "crash")
    tables = "sites", "findings", "photos", "progress"
    times_s = [row["time_s"] for table in tables for row in rows[table]]
    return {"status": status, "reason": reason, "time_s": max(times_s, default=0.0)}


def _photos(photos: list[Row], withheld: list[Row], actions: list[Row]) -> list[Row]:
    """All that a person took, and then the box's best of each subject."""
    best = {
        photo["station"] or photo["region"] or photo["finding"]: photo
        for photo in photos
        if photo["occasion"] == "automatic"
    }
    own = [photo for photo in photos if photo["occasion"] != "automatic"]
    for row in withheld:
        reason = row.pop("reason")
        own.append(dict.fromkeys(_OF_A_PICTURE) | row | {"withheld": reason})
    confirmed = {(action["value"], action["time_s"]) for action in actions}
    own = [p if (p["site"], p["time_s"]) in confirmed else p | {"site": None} for p in own]
    return [*sorted(own, key=lambda photo: photo["time_s"]), *best.values()]


def _reported(
    findings: list[Finding], photos: list[Row], pictures: list[Row], reviews: list[Row]
) -> list[Row]:
    """The findings after review."""
    boxes = {photo["file"]: photo["box"] for photo in photos}

    def reviewed(found: Finding) -> Row:
        said = {k: v for k, v in vars(found.review).items() if v} if found.review else {}
        own = {"source": "box", "accepted": bool(said), "box": boxes.get(found.photo)}
        return vars(found) | said | own

    kept = [reviewed(found) for found in findings if not found.is_rejected]
    if not any(review["kind"] == "added" for review in reviews):
        return kept
    return kept + added_findings(reviews, {Path(row["file"]).name: row for row in pictures})


def _characterisations(rows: list[Row], attached: dict[tuple[str, str | None], Row]) -> list[Row]:
    said = {(row["subject"], row["task"]): row for row in rows}
    for key, character in said.items():
        heat_map = attached.get(key, {})
        explained = heat_map.get("explains") == character["likeliest"]
        character["heat_map"] = heat_map["file"] if explained else None
    return list(said.values())


def _finding(
    finding: Row,
    rows: Rows,
    photos: list[Row],
    attached: dict[tuple[str, str | None], Row],
    reviews: list[Row],
) -> Finding:
    number, seconds = finding["number"], Counter[str]()
    sightings = [sighting for sighting in rows["sightings"] if sighting["number"] == number]
    for sighting in filter(lambda sighting: sighting["region"], sightings):
        seconds[sighting["region"]] += sighting["duration_s"]
    spells = [(s["time_s"], round(s["time_s"] + s["duration_s"], 3)) for s in sightings]
    judged = latest([review for review in reviews if review.get("number") == number], "finding")
    review = FindingReview.model_validate(judged) if judged else None
    dismissals = (
        row for row in _standing(rows, "dismissals", "dismiss") if row["number"] == number
    )
    more = {
        "dismissed_s": next((row["time_s"] for row in dismissals), None),
        "region": max(seconds, key=seconds.__getitem__, default=finding["region"]),
        "best_score": max(row["score"] for row in (finding, *sightings)),
        "in_view_s": sorted(spells),
        "photo": next((photo["file"] for photo in photos if photo["finding"] == number), None),
        "clip": attached.get((finding_subject(number), None), {}).get("file"),
        "review": review,
    }
    return Finding(**{key: finding[key] for key in _OF_A_FINDING} | more)
