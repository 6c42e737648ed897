"""What every view of the console needs."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import TypeVar

from flask import current_app, g, request

from appliance.console.accounts import Right, User
from appliance.errors import UserError
from appliance.settings.model import Settings

View = TypeVar("View", bound=Callable[..., object])
RIGHTS: dict[Callable[..., object], Right | None] = {}
"""What each view asks of its user. One that is not here is closed to all."""


def needs(right: Right | None) -> Callable[[View], View]:
    def declare(view: View) -> View:
        RIGHTS[view] = right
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
