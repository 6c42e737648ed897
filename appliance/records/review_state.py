"""An exam as its entries leave it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from appliance.exam.completeness import Completeness
from appliance.records.entries import OF_THE_REPORT, in_words, key_of, latest, standing, subject_of
from appliance.records.review_model import Grades
from appliance.records.tables import Row


def case_of(reviews: Sequence[Row]) -> Row | None:
    case = latest(reviews, "case")
    if not any((case.get("identity") or {}).values()):
        return None
    return {**case["identity"], "confirmed": case["confirmed"]}


def added_findings(reviews: Sequence[Row], pictures: Mapping[str, Row]) -> list[Row]:
    """`pictures` are the exam's, by their files' names."""

    def placed(entry: Row) -> Row:
        picture = pictures.get(entry["picture"], {})
        where = {"photo": picture.get("file"), "time_s": picture.get("time_s"), "clip": None}
        return entry | where | {"source": "reviewer", "accepted": True}

    found = standing(reviews).values()
    return [placed(e) for e in found if e["kind"] == "added" and not e["removed"]]


def review_of(reviews: Sequence[Row], completeness: Completeness) -> Row:
    """All of it but the jars and the findings."""
    entries = standing(reviews).values()

    def each(kind: str) -> list[Row]:
        return [entry for entry in entries if entry["kind"] == kind]

    sites = {entry["name"]: entry["state"] for entry in each("site")}
    corrected = replace(
        completeness,
        sites={**completeness.sites, **sites},
        confirmed=completeness.confirmed.difference(sites),
        unjudged=completeness.unjudged.difference(sites),
    )
    grades, titles = latest(reviews, "grades"), {s.name: s.title for s in corrected.protocol.sites}
    reviewed = next((r for r in reversed(reviews) if r["kind"] in ("sign", "signature")), {})
    return {
        "signed_at": reviewed.get("at"),
        "signed_by": reviewed.get("by"),
        "state": _state(reviews),
        "versions": [r | {"number": r["version"]} for r in reviews if r["kind"] == "signature"],
        "summary": corrected.summary,
        "seen": corrected.seen,
        "blind_spots": None if corrected.unjudged else corrected.assessable - corrected.seen,
        "sites": sites,
        "site_pictures": {e["name"]: e["picture"] for e in each("site") if e.get("picture")},
        "photos": {entry["photo"]: entry["shows"] for entry in each("photo")},
        "grades": {name: grades.get(name) for name in Grades.model_fields},
        "fields": {entry["name"]: entry for entry in each("field")},
        "notes": [note | {"key": key_of(note)} for note in each("note") if note["text"]],
        "scans": [
            {"time_s": round(scan["time_s"], 3), "code": scan["text"]}
            for scan in reviews
            if scan["kind"] == "scan"
        ],
        "void": latest(reviews, "void").get("void", False),
        "replaced_by": latest(reviews, "replaced").get("exams", []),
        "derived_from": latest(reviews, "derived").get("exams", []),
        "erased": bool(each("erase")),
        "sent_at": latest(reviews, "sent").get("at"),
        "history": [r | {"subject": subject_of(r), "words": in_words(r, titles)} for r in reviews],
    }


def _state(reviews: Sequence[Row]) -> str:
    kinds = [r["kind"] for r in reviews if r["kind"] in OF_THE_REPORT or r["kind"] == "signature"]
    if "signature" not in kinds:
        return "draft"
    return "signed" if kinds[-1] == "signature" else "amended"
