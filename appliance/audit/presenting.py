"""The audit as a page, and as CSV."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlencode

import jinja2

from appliance.audit import layout
from appliance.records.tables import Row
from appliance.spreadsheet import as_csv, as_text

STYLES = Path(__file__).with_name("audit.css")
_GROUPINGS = ("all", "endoscopist", "month", "site", "histology", "endoscopist_month")
_COLUMNS = (
    "pack", "protocol", "mode", "by", "name", "exams", "measure", "value", "low", "high", "n",
    "measure_name", "target", "verdict", "endoscopist",
)  # fmt: skip
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def audit_html(audit: Row, measure: str = layout.USUAL_MEASURE, exams_at: str = "") -> str:
    """With `exams_at`, it is part of a page, and each figure links there. Without, it is whole."""
    days = {key: audit[key] for key in ("from", "to", "recordings") if audit[key]}

    def link(*parts: Mapping[str, str]) -> str:
        query = days | {key: value for part in parts for key, value in part.items()}
        return exams_at and f"{exams_at}?{urlencode(query)}"

    return _TEMPLATES.get_template("audit.html").render(
        opening=layout.opening(audit),
        sections=layout.sections(audit, measure),
        whole_page=not exams_at,
        measure=measure,
        layout=layout,
        link=link,
    )


def audit_csv(audit: Row) -> bytes:
    rows = (
        cohort
        | row
        | row[measure]
        | {
            "by": by,
            "measure": measure,
            "measure_name": name,
            "name": as_text(row["name"]),
            "protocol": as_text(cohort["protocol"]),
            "target": audit["targets"].get(measure),
            "verdict": row[measure].get("verdict"),
            "endoscopist": as_text(row.get("endoscopist")),
        }
        for cohort in audit["cohorts"]
        for by in _GROUPINGS
        for row in cohort[by]
        for measure, name in layout.NAMES.items()
        if measure in row
    )
    return as_csv(_COLUMNS, rows)
