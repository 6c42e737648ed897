"""Signing in and out."""

import re
import shlex

from flask import Blueprint, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from appliance.console import accounts
from appliance.console.context import folder, needs

pages = Blueprint("login", __name__)
_OUR_OWN_PAGE = re.compile(r"/\w[\w/.%?=&+:,~*()-]*")


@pages.get("/")
@needs(None, None)
def home() -> ResponseReturnValue:
    page = "login.login" if not g.user else "list.page" if g.user.may("exams") else "live.page"
    return redirect(url_for(page))


@pages.route("/login", methods=["GET", "POST"])
@needs(None, None)
def login() -> ResponseReturnValue:
    names = [user.name for user in accounts.all_users(folder())]
    asked = request.values.get("next", "")
    asked = asked if _OUR_OWN_PAGE.fullmatch(asked) else ""
    if failed := request.method == "POST":
        name = request.form.get("name", "").strip().casefold()
        g.action, g.user = "Signed in", None
        g.tried = name if name in names else None  # anything else may be a password, misplaced
        if token := accounts.sign_in(folder(), name, request.form.get("password", "")):
            # The CSRF token stays, so that this browser's other tabs go on working.
            accounts.sign_out(folder(), session.get("token", ""))
            session["token"] = token
            return redirect(asked or url_for(".home"))
    first_folder = None if names else shlex.quote(str(folder().resolve()))
    page = render_template("login.html", failed=failed, first_folder=first_folder, asked=asked)
    return page, 401 if failed else 200


@pages.post("/logout")
@needs(None, "Signed out")
def logout() -> ResponseReturnValue:
    accounts.sign_out(folder(), session.pop("token", ""))
    return redirect(url_for(".login")), {"Clear-Site-Data": '"storage"'}  # entries not yet saved
