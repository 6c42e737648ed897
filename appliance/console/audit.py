"""The audit's page and its downloads."""

from flask import Blueprint, render_template, request, url_for
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from appliance.audit.figures import audit_of
from appliance.audit.layout import USUAL_MEASURE
from appliance.audit.measures import MEASURES
from appliance.audit.pdf import audit_pdf
from appliance.audit.presenting import STYLES, audit_csv, audit_html
from appliance.audit.tally_cache import tallies_for_audit
from appliance.console.context import (
    days,
    download,
    folder,
    needs,
    settings,
    user,
    wants_identities,
)
from appliance.records.tables import Row

pages = Blueprint("audit", __name__)


@pages.get("/audit")
@needs("exams", "Looked at the audit")
def page() -> str:
    measure = _measure()
    body = audit_html(_audit(user().may("identity"), measure), measure, url_for("list.page"))
    return render_template("audit.html", body=Markup(body), measures=MEASURES, measure=measure)


@pages.get("/audit.css")
@needs("exams", None)
def styles() -> ResponseReturnValue:
    return STYLES.read_bytes(), {"Content-Type": "text/css"}


@pages.get("/audit.csv")
@needs("exams", "Downloaded the audit as CSV")
def table() -> ResponseReturnValue:
    return download(audit_csv(_audit(wants_identities(), *MEASURES)), "audit.csv", "text/csv")


@pages.get("/audit.pdf")
@needs("exams", "Downloaded the audit as PDF")
def pdf() -> ResponseReturnValue:
    measure = _measure()
    content = audit_pdf(_audit(wants_identities(), measure), measure)
    return download(content, "audit.pdf", "application/pdf")


def _measure() -> str:
    return asked if (asked := request.args.get("measure", "")) in MEASURES else USUAL_MEASURE


def _audit(identified: bool, *trends: str) -> Row:
    recordings = "recordings" in request.args
    tallies = tallies_for_audit(folder(), identified, recordings)
    return audit_of(tallies, *days(), settings().targets, trends, recordings)
