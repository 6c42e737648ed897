"""Exams, their sites, their findings and their biopsy jars as CSV files."""

from collections.abc import Iterable

from appliance.clinical.report_terms import FIELDS
from appliance.export.exported_exam import ExportedExam
from appliance.records.exam_model import Finding, ReviewedSite
from appliance.records.review_model import Grades, Jar
from appliance.records.tables import Row
from appliance.spreadsheet import as_csv, as_text

_CASE = ("accession", "endoscopist", "patient_id")
_OWN = ("started_at", "date_reliable", "origin", "status", "type", "record_only", "pack", "device")
_PROTOCOL = ("seen", "assessable", "blind_spots", "complete")
_TIMES = ("inside_s", "meets_7_minutes", "clear_view_s", "gaps_s")
_GRADES = {
    name: f"visibility_{name}" if place > 2 else name
    for place, name in enumerate(Grades.model_fields)
}
_SITE = ("pack_state", "state", "by", "first_seen_s", "dwell_s", "frozen")
CSV_FILES = {
    "exams.csv": (
        "exam", *_CASE, *_OWN, "withdrawn", "signed_at", "protocol", *_PROTOCOL, "duration_s",
        *_TIMES, "findings", *_GRADES.values(), "jars", "reviewed_seen", "reviewed_blind_spots",
        "reviewed_findings", "report_state", "report_version", *FIELDS,
    ),
    "sites.csv": ("exam", "site", "title", *_SITE, "photo"),
    "findings.csv": (
        "exam", "number", "label", "region", "time_s", "best_score", "verdict", "reviewed_label",
        "paris", "photo", "submucosal", "in_report",
    ),
    "reviewed_findings.csv": (
        "exam", "number", "source", "accepted", "label", "region", "size_mm", "paris", "submucosal",
        "time_s", "photo",
    ),
    "jars.csv": (
        "exam", "number", "region", "finding", "pieces", "optical", "pack_optical", "diagnosis",
        "slides", "category",
    ),
}  # fmt: skip


def csv_files(exams: Iterable[ExportedExam]) -> dict[str, bytes]:
    rows: dict[str, list[Row]] = {name: [] for name in CSV_FILES}
    for exam in exams:
        key = {"exam": exam.id}
        rows["exams.csv"].append(key | _exam(exam))
        rows["sites.csv"] += [key | _site(site) for site in exam.reviewed_sites]
        rows["findings.csv"] += [key | _finding(finding) for finding in exam.findings]
        rows["reviewed_findings.csv"] += [
            key | vars(found) | {"label": as_text(found.label)} for found in exam.review.findings
        ]
        rows["jars.csv"] += [key | _jar(jar) for jar in exam.review.jars]
    rows["exams.csv"].sort(key=lambda row: row["started_at"])
    return {name: as_csv(columns, rows[name]) for name, columns in CSV_FILES.items()}


def _exam(exam: ExportedExam) -> Row:
    review = exam.review
    return {
        **{name: as_text(getattr(exam.known_as, name)) for name in _CASE},
        **_picked(exam, *_OWN, "duration_s"),
        **_picked(exam.protocol, *_PROTOCOL),
        **_picked(exam.times, *_TIMES),
        **{column: getattr(exam.review.grades, name) for name, column in _GRADES.items()},
        "withdrawn": exam.is_withdrawn,
        "signed_at": exam.review.signed_at,
        "protocol": as_text(exam.protocol.title),
        "findings": len(exam.findings),
        "jars": len(review.jars),
        "reviewed_seen": review.seen,
        "reviewed_blind_spots": review.blind_spots,
        "reviewed_findings": len(review.findings),
        "report_state": review.state,
        "report_version": len(review.versions) or None,
        **dict.fromkeys(FIELDS),
        **{name: as_text("; ".join(field.terms)) for name, field in review.fields.items()},
    }


def _site(site: ReviewedSite) -> Row:
    return vars(site) | {"site": as_text(site.name), "title": as_text(site.title)}


def _finding(finding: Finding) -> Row:
    said = _picked(finding.review, "verdict", "paris", "submucosal")
    label = as_text(finding.review.label) if finding.review else None
    return vars(finding) | said | {"reviewed_label": label, "in_report": not finding.is_rejected}


def _jar(jar: Jar) -> Row:
    said = _picked(jar.diagnosis, "diagnosis") | _picked(jar.histology, "category")
    return vars(jar) | said | {"slides": len(jar.slides)}


def _picked(part: object | None, *names: str) -> Row:
    """A part that is absent gives empty cells."""
    return {name: None if part is None else getattr(part, name) for name in names}
