"""What every view of the console needs."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import TypeVar

from flask import abort, current_app, flash, g, redirect, request, url_for
from flask.typing import ResponseReturnValue

from appliance.console.accounts import Right, User
from appliance.errors import UserError
from appliance.export.exported_exam import ExportedExam, exported_exam
from appliance.records.keys import Pseudonyms
from appliance.records.reader import RecordReader
from appliance.settings.model import Settings

View = TypeVar("View", bound=Callable[..., object])
RULES: dict[Callable[..., object], tuple[Right | None, str | None]] = {}
"""What each view asks of its user, and its words in the access log. Any other is closed to all."""


def needs(right: Right | None, logged_as: str | None) -> Callable[[View], View]:
    """A view may set `g.action` to be more exact, and `g.exams` to the exams that it touched."""

    def declare(view: View) -> View:
        RULES[view] = right, logged_as
        return view

    return declare


def settings() -> Settings:
    found: Settings = current_app.config["GASTROWATCH"]
    return found


def folder() -> Path:
    return settings().data_dir


def user() -> User:
    found: User = g.user
    return found


def days() -> tuple[date | None, date | None]:
    try:
        first, last = (
            date.fromisoformat(v) if (v := request.values.get(k)) else None for k in ("from", "to")
        )
    except ValueError as error:
        raise UserError("that is not a date; write it as YYYY-MM-DD") from error
    return first, last


def is_from_script() -> bool:
    """The page saves its entries itself, and wants a refusal as plain words."""
    return "X-Entry" in request.headers


def exam_for_user(
    record: RecordReader, exam_id: str, identified: bool | None = None, version: int = 0
) -> ExportedExam:
    """As this user may see it."""
    if not record.table("exams", exam_id):
        abort(404, "There is no such exam. Retention may have removed it.")
    named = user().may("identity") and identified is not False
    return exported_exam(record, exam_id, Pseudonyms(folder()), named, version)


def wants_identities() -> bool:
    if not request.values.get("identified"):
        return False
    g.identified = True
    if not user().may("identity"):
        abort(403, f"The role {user().role} sees no identities.")
    return True


def back_to(exam_id: str, words: str) -> ResponseReturnValue:
    if not is_from_script():
        flash(words)
    return redirect(url_for("exams.page", exam_id=exam_id))


def download(content: bytes, name: str, kind: str) -> ResponseReturnValue:
    headers = {"Content-Disposition": f"attachment; filename={name}"}
    return current_app.response_class(content, mimetype=kind, headers=headers)
