"""The audit as a page with plots, and as CSV."""

from pathlib import Path

import jinja2

from appliance.audit.agreement import AGREEMENTS
from appliance.audit.estimates import Estimate
from appliance.audit.figures import MEASURES
from appliance.clinical.histology import diagnosis_title
from appliance.clinical.wording import NOT_A_DEVICE, clock
from appliance.records.tables import Row
from appliance.spreadsheet import as_csv, as_text

GROUPINGS = ("all", "endoscopist", "month", "site", "histology")
CAUTION = (
    "The pack misses sites that were inspected and credits some that were not, so its figures "
    "measure the pack as much as the doctor. Judge practice by times and by reviewed exams, "
    "and remember that exams chosen for review may not be typical."
)
_COLUMNS = (
    "pack",
    "protocol",
    "mode",
    "by",
    "name",
    "exams",
    "measure",
    "value",
    "low",
    "high",
    "n",
)
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def number(measure: str, value: float) -> str:
    return (
        clock(value)
        if measure == "duration_s"
        else f"{value:g}"
        if measure == "freezes"
        else f"{value:.0%}"
    )


def interval(measure: str, found: Estimate) -> str:
    low, high = found["low"], found["high"]
    reach = (
        ""
        if low is None or high is None
        else f"{number(measure, low)} to {number(measure, high)}, "
    )
    return f"{reach}n={found['n']}"


def audit_html(audit: Row, whole_page: bool) -> str:
    return _TEMPLATES.get_template("audit.html").render(
        audit,
        first_day=audit["from"],
        whole_page=whole_page,
        measures=MEASURES | AGREEMENTS,
        diagnosis_title=diagnosis_title,
        groupings=GROUPINGS,
        caution=f"{CAUTION} {NOT_A_DEVICE}",
        number=number,
        interval=interval,
    )


def audit_csv(audit: Row) -> bytes:
    rows = (
        cohort
        | row
        | row[measure]
        | {
            "by": by,
            "measure": measure,
            "name": as_text(row["name"]),
            "protocol": as_text(cohort["protocol"]),
        }
        for cohort in audit["cohorts"]
        for by in GROUPINGS
        for row in cohort[by]
        for measure in MEASURES | AGREEMENTS
        if measure in row
    )
    return as_csv(_COLUMNS, rows)
