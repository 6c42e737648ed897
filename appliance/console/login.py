"""Signing in and out, and the log of who asked for what."""

from flask import Blueprint, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from appliance.console import accounts
from appliance.console.context import folder, needs
from appliance.records.operations_db import open_operations_db

pages = Blueprint("login", __name__)
_LINES = 200


@pages.get("/")
@needs(None)
def home() -> ResponseReturnValue:
    page = "login.login" if not g.user else "exams.listing" if g.user.may("exams") else "live.page"
    return redirect(url_for(page))


@pages.route("/login", methods=["GET", "POST"])
@needs(None)
def login() -> ResponseReturnValue:
    names = [user.name for user in accounts.all_users(folder())]
    if request.method == "POST":
        name = request.form.get("name", "").strip().casefold()
        g.tried = name if name in names else None  # anything else may be a password, misplaced
        if token := accounts.sign_in(folder(), name, request.form.get("password", "")):
            session.clear()
            session["token"] = token
            return redirect(url_for(".home"))
    failed = request.method == "POST"
    return render_template(
        "login.html", failed=failed, any_users=bool(names)
    ), 401 if failed else 200


@pages.post("/logout")
@needs(None)
def logout() -> ResponseReturnValue:
    accounts.sign_out(folder(), session.pop("token", ""))
    return redirect(url_for(".login"))


@pages.get("/access")
@needs("access")
def access() -> str:
    before = min(request.args.get("before", 2**62, int), 2**62)
    with open_operations_db(folder()) as operations:
        rows = list(
            operations.query(
                "select * from access where id < ? order by id desc limit ?",
                [max(before, 0), _LINES],
            )
        )
    return render_template("access.html", rows=rows, more=len(rows) == _LINES)
