"""The web application: access rights, the access log, and the headers of every response."""

from flask import (
    Flask,
    Response,
    abort,
    current_app,
    g,
    redirect,
    render_template,
    request,
    session,
    url_for,
)
from flask.typing import ResponseReturnValue
from flask_wtf import CSRFProtect
from werkzeug.exceptions import HTTPException

from appliance.cases.csv_list import LARGEST_BYTES
from appliance.clinical import stomach_drawing, wording
from appliance.console import accounts, cases, exams, live, login, reports
from appliance.console.context import RIGHTS, folder
from appliance.errors import UserError
from appliance.files import secret
from appliance.records import narrative
from appliance.records.exam_map import exam_map
from appliance.records.journal import now
from appliance.records.operations_db import open_operations_db
from appliance.settings.model import Settings

_POLLED = ("live.status", "live.picture")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def create_app(settings: Settings, tls: bool) -> Flask:
    app = Flask(__name__)
    app.config.update(
        GASTROWATCH=settings,
        SECRET_KEY=secret(settings.data_dir / "console.key"),
        SESSION_COOKIE_NAME="gastrowatch",
        SESSION_COOKIE_SAMESITE="Strict",
        SESSION_COOKIE_SECURE=tls,
        MAX_CONTENT_LENGTH=2 * LARGEST_BYTES,
        WTF_CSRF_TIME_LIMIT=None,  # the session has its own
    )
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.globals.update(
        wording=wording, narrative=narrative, exam_map=exam_map, map_size=stomach_drawing.SIZE
    )
    app.before_request(_admit)
    CSRFProtect(app)
    app.after_request(_finish)
    app.register_error_handler(UserError, _refuse)
    app.register_error_handler(HTTPException, _refuse)
    for part in (login, live, exams, cases, reports):
        app.register_blueprint(part.pages)
    return app


def _admit() -> ResponseReturnValue | None:
    g.user = None
    if request.endpoint == "static":
        return None
    if token := session.get("token"):
        g.user = accounts.user_of(folder(), token, active=request.endpoint not in _POLLED)
    if request.endpoint is None:
        return None
    right = RIGHTS[current_app.view_functions[request.endpoint]]
    if right and not g.user:
        return ("", 401) if request.endpoint in _POLLED else redirect(url_for("login.login"))
    if right and not g.user.may(right):
        abort(403, f"The role {g.user.role} may not do this.")
    return None


def _finish(response: Response) -> Response:
    response.headers.update(_HEADERS)
    if request.endpoint not in ("static", *_POLLED) and (g.user or request.method == "POST"):
        name = g.user.name if g.user else g.get("tried")
        asked = f"{request.method} {request.path[:200]} {g.get('detail', '')}".strip()
        with open_operations_db(folder()) as operations:
            operations.execute(
                "insert into access values (null, ?, ?, ?, ?, ?)",
                [now(), name, request.remote_addr, asked, response.status_code],
            )
    return response


def _refuse(error: UserError | HTTPException) -> ResponseReturnValue:
    if isinstance(error, HTTPException):
        return render_template("refused.html", words=error.description), error.code or 500
    return render_template("refused.html", words=wording.title(f"{error}.")), 400
