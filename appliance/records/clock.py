"""Whether the date can be believed. A box without a clock battery may wake in 1970."""

from datetime import datetime, timedelta, timezone

_EARLIEST = datetime(2026, 1, 1, tzinfo=timezone.utc)
_LATEST = datetime(2042, 1, 1, tzinfo=timezone.utc)
_LONGEST_REST = timedelta(days=366)
LARGEST_STEP_S = 120.0


def is_plausible(moment: datetime, last_exam: datetime | None) -> bool:
    if not _EARLIEST <= moment < _LATEST:
        return False
    if last_exam is None or not _EARLIEST <= last_exam < _LATEST:
        return True
    return -timedelta(seconds=LARGEST_STEP_S) <= moment - last_exam <= _LONGEST_REST
