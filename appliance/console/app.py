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
from flask_wtf.csrf import CSRFError, CSRFProtect
from werkzeug.exceptions import HTTPException

from appliance.cases.csv_list import LARGEST_BYTES
from appliance.clinical import stomach_drawing, wording
from appliance.clinical.identity import readable_name
from appliance.console import (
    access,
    accounts,
    audit,
    cases,
    exam_list,
    exams,
    live,
    login,
    metrics,
    recuts,
    reports,
    review,
)
from appliance.console.context import RULES, folder, is_from_script
from appliance.errors import UserError
from appliance.files import secret
from appliance.records import narrative
from appliance.records.exam_map import exam_map
from appliance.records.reviews import ConflictError
from appliance.settings.model import Settings

_POLLED = ("live.status", "live.picture", "live.box")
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
        wording=wording,
        readable_name=readable_name,
        narrative=narrative,
        exam_map=exam_map,
        map_size=stomach_drawing.SIZE,
    )
    app.before_request(_admit)
    CSRFProtect(app)
    app.after_request(_finish)
    app.register_error_handler(UserError, _refuse)
    app.register_error_handler(HTTPException, _refuse)
    parts = login, access, live, exam_list, exams, review, recuts, cases, reports, audit, metrics
    for part in parts:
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
    right, _ = RULES[current_app.view_functions[request.endpoint]]
    if right and not g.user:
        if request.endpoint in _POLLED or is_from_script():
            return "", 401
        asked = request.full_path.rstrip("?") if request.method == "GET" else None
        return redirect(url_for("login.login", next=asked))
    if right and request.form.get("author", g.user.name) != g.user.name:
        abort(401, f"This browser is now signed in as {g.user.name}.")
    if right and not g.user.may(right):
        abort(403, f"The role {g.user.role} may not do this.")
    return None


def _finish(response: Response) -> Response:
    response.headers.update(_HEADERS)
    access.log_request(response.status_code)
    return response


def _refuse(error: UserError | HTTPException) -> ResponseReturnValue:
    if isinstance(error, CSRFError):
        words, status = (
            "This page is too old to use. Open it again.",
            401 if is_from_script() else 400,
        )
    elif isinstance(error, HTTPException):
        words, status = error.description or "", error.code or 500
    elif isinstance(error, ConflictError):
        words, status = str(error), 409
    else:
        words, status = wording.title(f"{error}."), 400
    if is_from_script():
        return Response(words, status, mimetype="text/plain")
    typed = "" if status == 413 else request.form.get("text", "")
    return render_template("refused.html", words=words, typed=typed), status
