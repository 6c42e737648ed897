"""Whether dates can be believed. A box without a clock battery may wake in 1970."""

from collections.abc import Iterable
from datetime import datetime, timedelta, timezone
from itertools import pairwise
from pathlib import Path

_EARLIEST = datetime(2026, 1, 1, tzinfo=timezone.utc)
_LATEST = datetime(2042, 1, 1, tzinfo=timezone.utc)
_LONGEST_REST = timedelta(days=92)
_USUAL_REST = timedelta(days=7)
LARGEST_STEP_S = 120.0
TIME_SERVER_MARK = Path("run/systemd/timesync/synchronized")


def is_plausible(moment: datetime, last_known: datetime | None) -> bool:
    if not _EARLIEST <= moment < _LATEST:
        return False
    if last_known is None or not _EARLIEST <= last_known < _LATEST:
        return True
    return -timedelta(seconds=LARGEST_STEP_S) <= moment - last_known <= _LONGEST_REST


def is_by_time_server(moment: datetime) -> bool:
    just_read = abs((moment - datetime.now(timezone.utc)).total_seconds()) <= LARGEST_STEP_S
    return just_read and ("/" / TIME_SERVER_MARK).exists()


def certain_ages(starts: Iterable[datetime], today: datetime) -> dict[datetime, timedelta]:
    """How old each exam is at the least, even if the clock has jumped since.

    A jump looks like a spell with no exams. So the longest spell of over a week is left out, and
    so is any of over three months.
    """
    moments = sorted({start for start in starts if start < today} | {today}, reverse=True)
    ages, total, longest = {}, timedelta(), timedelta()
    for later, start in pairwise(moments):
        if (rest := later - start) <= _LONGEST_REST:
            total += rest
            longest = max(longest, rest) if rest > _USUAL_REST else longest
        ages[start] = total - longest
    return ages
