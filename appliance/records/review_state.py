"""What people have since said of an exam. A later review of the same thing supersedes."""

import json
from collections.abc import Sequence
from dataclasses import replace

from appliance.exam.completeness import Completeness
from appliance.records.review_model import Grades
from appliance.records.tables import Row


def with_private_parts(reviews: Sequence[Row], private: Sequence[Row]) -> list[Row]:
    """Each with its detail, and its private part where that is at hand."""
    values = {row["commitment"]: json.loads(row["value"]) for row in private}
    return [
        {"by": None, "text": None, "identity": None, **values.get(row["commitment"], {})}
        | json.loads(row["detail"])
        | {key: row[key] for key in ("kind", "at", "commitment")}
        for row in reviews
    ]


def latest(reviews: Sequence[Row], kind: str) -> Row:
    return next((review for review in reversed(reviews) if review["kind"] == kind), {})


def case_of(reviews: Sequence[Row]) -> Row | None:
    case = latest(reviews, "case")
    if not any((case.get("identity") or {}).values()):
        return None
    return {**case["identity"], "confirmed": case["confirmed"]}


def review_of(reviews: Sequence[Row], completeness: Completeness, jars: list[Row]) -> Row:
    def each(kind: str) -> list[Row]:
        return [review for review in reviews if review["kind"] == kind]

    sites = {review["name"]: review["state"] for review in each("site")}
    corrected = replace(
        completeness,
        sites={**completeness.sites, **sites},
        confirmed=completeness.confirmed.difference(sites),
        unjudged=completeness.unjudged.difference(sites),
    )
    grades = latest(reviews, "grades")
    return {
        "signed_at": latest(reviews, "sign").get("at"),
        "signed_by": latest(reviews, "sign").get("by"),
        "summary": corrected.summary,
        "sites": sites,
        "photos": {review["photo"]: review["shows"] for review in each("photo")},
        "grades": {name: grades.get(name) for name in Grades.model_fields},
        "jars": jars,
        "notes": [
            {key: note[key] for key in ("at", "by", "text")}
            for note in each("note")
            if note["text"]
        ],
        "scans": [
            {"time_s": round(scan["time_s"], 3), "code": scan["text"]} for scan in each("scan")
        ],
        "void": latest(reviews, "void").get("void", False),
        "replaced_by": latest(reviews, "replaced").get("exams", []),
        "derived_from": latest(reviews, "derived").get("exams", []),
        "erased": bool(each("erase")),
        "sent_at": latest(reviews, "sent").get("at"),
        "history": [
            {key: review[key] for key in ("at", "by", "kind", "text")} for review in reviews
        ],
    }
