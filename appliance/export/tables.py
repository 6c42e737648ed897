"""Exams, their sites, their findings and their biopsy jars as CSV files."""

from collections.abc import Iterable

from appliance.records.review_state import GRADES, final_sites, is_withdrawn
from appliance.records.tables import Row
from appliance.spreadsheet import as_csv, as_text

_CASE = ("accession", "endoscopist", "patient_id")
_OWN = ("started_at", "date_reliable", "origin", "status", "type", "record_only", "pack", "device")
_PROTOCOL = ("seen", "assessable", "blind_spots", "complete")
_TIMES = ("inside_s", "meets_7_minutes", "clear_view_s", "gaps_s")
_GRADES = {name: f"visibility_{name}" if place > 2 else name for place, name in enumerate(GRADES)}
_SITE = ("pack_state", "state", "by", "first_seen_s", "dwell_s", "frozen")
CSV_FILES = {
    "exams.csv": (
        "exam", *_CASE, *_OWN, "withdrawn", "signed_at", "protocol", *_PROTOCOL, "duration_s",
        *_TIMES, "findings", *_GRADES.values(), "jars",
    ),
    "sites.csv": ("exam", "site", "title", *_SITE, "photo"),
    "findings.csv": (
        "exam", "number", "label", "region", "time_s", "best_score", "verdict", "reviewed_label",
        "paris", "photo", "submucosal",
    ),
    "jars.csv": (
        "exam", "number", "region", "finding", "pieces", "optical", "pack_optical", "diagnosis",
        "slides",
    ),
}  # fmt: skip


def csv_files(exams: Iterable[Row]) -> dict[str, bytes]:
    rows: dict[str, list[Row]] = {name: [] for name in CSV_FILES}
    for exam in exams:
        key = {"exam": exam["id"]}
        rows["exams.csv"].append(key | _exam(exam))
        rows["sites.csv"] += [
            site | key | {"site": as_text(site["name"]), "title": as_text(site["title"])}
            for site in final_sites(exam)
        ]
        for found in exam["findings"]:
            judged = found["review"] or {}
            said = {name: judged.get(name) for name in ("verdict", "paris", "submucosal")}
            rows["findings.csv"].append(
                found | key | said | {"reviewed_label": judged.get("label")}
            )
        rows["jars.csv"] += [key | _jar(jar) for jar in exam["review"]["jars"]]
    rows["exams.csv"].sort(key=lambda row: row["started_at"])
    return {name: as_csv(columns, rows[name]) for name, columns in CSV_FILES.items()}


def _exam(exam: Row) -> Row:
    case, review = exam["case"] or exam["pseudonyms"], exam["review"]
    return {
        **{name: as_text(case[name]) for name in _CASE},
        **{name: exam[name] for name in (*_OWN, "duration_s")},
        **{name: exam["protocol"][name] for name in _PROTOCOL},
        **{name: (exam["times"] or {}).get(name) for name in _TIMES},
        **{column: review["grades"][name] for name, column in _GRADES.items()},
        "withdrawn": is_withdrawn(exam),
        "signed_at": review["signed_at"],
        "protocol": as_text(exam["protocol"]["title"]),
        "findings": len(exam["findings"]),
        "jars": len(review["jars"]),
    }


def _jar(jar: Row) -> Row:
    """A bundle from before slides has none of these."""
    return {
        **jar,
        **{name: jar.get(name) for name in ("optical", "pack_optical")},
        "diagnosis": (jar.get("diagnosis") or {}).get("diagnosis"),
        "slides": len(jar.get("slides", ())),
    }
