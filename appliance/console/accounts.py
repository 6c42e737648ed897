"""Logins, roles and sessions. There is no account until somebody at the box adds one."""

import re
import secrets
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from werkzeug.security import check_password_hash, generate_password_hash

from appliance.errors import UserError
from appliance.files import sha256
from appliance.records.access_log import log_access
from appliance.records.operations_db import open_operations_db

Right = Literal["live", "exams", "identity", "review", "access"]
ROLES: dict[str, set[Right]] = {
    "clinician": {"live", "exams", "identity", "review"},
    "auditor": {"exams", "access"},
    "technician": {"live", "access"},
}
SHORTEST_PASSWORD = 10
IDLE_S = 30 * 60
_FREE_TRIES, _LOCKED_S = 5, 60
_PLAIN_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"


@dataclass(frozen=True)
class User:
    name: str
    role: str

    def may(self, right: Right) -> bool:
        return right in ROLES[self.role]


def check_name(name: str) -> None:
    if not re.fullmatch(r"[\w.@-]{1,64}", name):
        raise UserError("a login is one word of letters, digits, dots, dashes or @; choose another")


def new_password() -> str:
    """About 79 bits, in letters that survive being copied by hand."""
    return "-".join("".join(secrets.choice(_PLAIN_LETTERS) for _ in range(4)) for _ in range(4))


def set_user(folder: Path, name: str, role: str, password: str) -> None:
    check_name(name)
    if len(password) < SHORTEST_PASSWORD:
        raise UserError(f"a password needs {SHORTEST_PASSWORD} characters; choose a longer one")
    with open_operations_db(folder) as operations, operations.atomic():
        hashed = generate_password_hash(password)
        operations.execute(
            "replace into users values (?, ?, ?, 0, 0)", [name.casefold(), role, hashed]
        )
        operations.execute("delete from sessions where name = ?", [name.casefold()])
    log_access(folder, name.casefold(), "the box", f"Was given a password, as {role}")


def reset_password(folder: Path, name: str) -> str:
    """Returns the new one. The role stays, and a lock after wrong tries is lifted."""
    if not (role := {user.name: user.role for user in all_users(folder)}.get(name.casefold())):
        raise UserError(f"there is no login {name}; see `users list`")
    set_user(folder, name, role, password := new_password())
    return password


def remove_user(folder: Path, name: str) -> None:
    with open_operations_db(folder) as operations:
        if not operations.execute("delete from users where name = ?", [name.casefold()]).rowcount:
            raise UserError(f"there is no login {name}; see `users list`")


def all_users(folder: Path) -> list[User]:
    with open_operations_db(folder) as operations:
        return [
            User(**row) for row in operations.query("select name, role from users order by name")
        ]


def sign_in(folder: Path, name: str, password: str) -> str | None:
    """Returns a session's token."""
    name, now_s = name.strip().casefold(), time.time()
    with open_operations_db(folder) as operations:
        # Counted before it is checked, so that guesses made together all count.
        may_try = operations.execute(
            "update users set failures = failures + 1, failed_at = ? where name = ?"
            " and (failures < ? or abs(failed_at - ?) > ?)",
            [now_s, name, _FREE_TRIES, now_s, _LOCKED_S],
        ).rowcount
        found = operations.execute("select password from users where name = ?", [name]).fetchone()
        if not (check_password_hash(found[0] if found else _dummy_hash(), password) and may_try):
            return None
        token = secrets.token_urlsafe(32)
        with operations.atomic():
            operations.execute("update users set failures = 0 where name = ?", [name])
            operations.execute("delete from sessions where abs(used_at - ?) > ?", [now_s, IDLE_S])
            operations.execute("insert into sessions values (?, ?, ?)", [_key(token), name, now_s])
    return token


def user_of(folder: Path, token: str, active: bool) -> User | None:
    """Only what a person does keeps a session `active`. A page that polls does not."""
    with open_operations_db(folder) as operations:
        found = operations.execute(
            "select name, role, used_at from sessions join users using (name) where token = ?",
            [_key(token)],
        ).fetchone()
        if not found or (idle_s := abs(time.time() - found[2])) > IDLE_S:
            return None
        if active and idle_s > 60:
            operations.execute(
                "update sessions set used_at = ? where token = ?", [time.time(), _key(token)]
            )
    return User(*found[:2])


def sign_out(folder: Path, token: str) -> None:
    with open_operations_db(folder) as operations:
        operations.execute("delete from sessions where token = ?", [_key(token)])


def _key(token: str) -> str:
    return sha256(token.encode())


@cache
def _dummy_hash() -> str:
    """So that an unknown name takes as long to refuse as a known one."""
    return generate_password_hash(secrets.token_hex())
