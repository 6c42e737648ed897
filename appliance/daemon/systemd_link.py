"""Speaks to systemd and its journal, where they started us."""

import logging
import os
import sys
from importlib import import_module
from types import ModuleType

from appliance.errors import UserError

log = logging.getLogger("gastrowatch")


def is_supervised() -> bool:
    return "NOTIFY_SOCKET" in os.environ


def notify(**state: object) -> None:
    if is_supervised():
        lines = (f"{key.upper()}={' '.join(str(value).split())}" for key, value in state.items())
        _systemd("daemon").notify("\n".join(lines))


def start_logging() -> None:
    """A terminal inherits JOURNAL_STREAM too, so it counts only if it names our own stderr."""
    stream = os.fstat(sys.stderr.fileno())
    if is_supervised() and os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}":
        handler = _systemd("journal").JournalHandler(SYSLOG_IDENTIFIER=log.name)
    else:
        handler = logging.StreamHandler()
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)


def _systemd(part: str) -> ModuleType:
    try:
        return import_module(f"systemd.{part}")
    except ImportError as error:
        raise UserError(
            "systemd-python is missing; install the systemd extra, or Debian's python3-systemd"
        ) from error
