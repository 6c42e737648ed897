"""One thing that was checked, and what came of it."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from appliance.clinical.wording import counted
from appliance.errors import UserError

Status = Literal["passed", "failed", "not_checked", "not_fitted"]
Verdict = Literal["passed", "failed", "incomplete"]

WORDS: dict[Status, str] = {
    "passed": "passed",
    "failed": "FAILED",
    "not_checked": "not checked",
    "not_fitted": "not fitted",
}


@dataclass(frozen=True)
class Result:
    status: Status
    figure: str
    """What was measured, or why nothing could be."""
    remedy: str | None = None


Checks = dict[str, Result]


def passed(figure: str) -> Result:
    return Result("passed", figure)


def failed(figure: str, remedy: str) -> Result:
    return Result("failed", figure, remedy)


def not_checked(reason: str, remedy: str) -> Result:
    return Result("not_checked", reason, remedy)


def judged(good: object, figure: str, remedy: str) -> Result:
    return passed(figure) if good else failed(figure, remedy)


def failed_by(error: UserError | OSError) -> Result:
    if isinstance(error, OSError):
        cause = f"{error.filename or 'a file'}: {error.strerror or error}"
        return failed(cause, "check the path, and that this user may use it")
    cause, _, remedy = str(error).partition("; ")
    no_help = not remedy or "gastrowatch doctor" in remedy  # which is what the user has just done
    return failed(cause, "see docs/commissioning.md" if no_help else remedy)


def attempt(check: Callable[[], Result]) -> Result:
    """One broken part does not keep the rest from being checked."""
    try:
        return check()
    except (UserError, OSError) as error:
        return failed_by(error)


def listed(checks: Checks) -> list[dict[str, Any]]:
    return [{"name": name, **asdict(result)} for name, result in checks.items()]


def having(checks: Checks, status: Status) -> list[str]:
    return [name for name, result in checks.items() if result.status == status]


def verdict(checks: Checks) -> Verdict:
    if having(checks, "failed"):
        return "failed"
    return "incomplete" if having(checks, "not_checked") else "passed"


def summary(checks: Checks) -> str:
    def named(names: Sequence[str], how: str) -> list[str]:
        return [f"{len(names)} {how} ({', '.join(names)})"] if names else []

    parts = [f"{counted(len(having(checks, 'passed')), 'check')} passed"]
    parts += named(having(checks, "failed"), "failed")
    parts += named(having(checks, "not_checked"), "could not be made")
    return f"{verdict(checks).upper()}: {', '.join(parts)}."
