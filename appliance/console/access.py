"""Logs each request in words, and shows that log."""

import re

from flask import Blueprint, current_app, g, render_template, request
from flask.typing import ResponseReturnValue

from appliance.console.context import RULES, days, download, folder, needs
from appliance.records.access_log import Search, log_access, search_log
from appliance.records.tables import Row
from appliance.spreadsheet import as_csv, as_text

pages = Blueprint("access", __name__)
_A_PAGE = 100
_COLUMNS = "When", "Who", "From", "Did", "Exam", "Outcome"
_OUTCOMES = {401: "refused", 403: "refused", 404: "not found", 409: "in conflict"}


def log_request(status: int) -> None:
    """Looking at a thing, or saving entries on it, is one row a visit. Each download is a row."""
    view = current_app.view_functions.get(request.endpoint or "")
    action = g.get("action") or (RULES[view][1] if view in RULES else None)
    if not action or not (g.user or request.method == "POST"):
        return
    named = (request.view_args or {}).get("exam_id", "")
    exams = g.get("exams") or ([named] if re.fullmatch(r"[0-9a-f-]{36}", named) else [])
    log_access(
        folder(),
        g.user.name if g.user else g.get("tried"),
        request.remote_addr,
        action + ", with identities" * g.get("identified", False),
        exams,
        200 if status < 400 else status,
        once_a_visit=action.startswith(("Opened", "Looked", "Saved")),
    )


@pages.get("/access")
@needs("access", "Looked at the access log")
def page() -> str:
    number = min(max(1, request.args.get("page", 1, int)), 10**6)
    rows = search_log(folder(), _search(), (number - 1) * _A_PAGE, _A_PAGE + 1)
    return render_template(
        "access.html",
        columns=_COLUMNS,
        rows=list(map(_in_words, rows[:_A_PAGE])),
        number=number,
        more=len(rows) > _A_PAGE,
    )


@pages.get("/access.csv")
@needs("access", "Downloaded the access log")
def table() -> ResponseReturnValue:
    """An export of several exams has a row for each."""
    rows = (
        row | {"Who": as_text(row["Who"]), "Exam": exam_id}
        for row in map(_in_words, search_log(folder(), _search()))
        for exam_id in row["Exam"] or [""]
    )
    return download(as_csv(_COLUMNS, rows), "access-log.csv", "text/csv")


def _search() -> Search:
    exam, person = (request.args.get(key, "").strip() for key in ("exam", "person"))
    return Search(exam, person, *days())


def _in_words(row: Row) -> Row:
    outcome = _OUTCOMES.get(row["status"], "done" if row["status"] < 400 else "not done")
    values = row["at"], row["user"] or "unknown", row["address"], row["action"], row["exams"]
    return dict(zip(_COLUMNS, (*values, outcome), strict=True))
