"""A file that keeps room for the work that frees a full disk."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from appliance.files import write_synced

RESERVE = "reserve"
_BYTES = 2**21


def keep_reserve(folder: Path) -> None:
    with suppress(OSError):
        if not (folder / RESERVE).exists() and shutil.disk_usage(folder).free >= 3 * _BYTES:
            write_synced(folder / RESERVE, os.urandom(_BYTES))  # zeros might take no room


def use_reserve(folder: Path) -> None:
    """Only if the disk is full. It is made again once there is room."""
    with suppress(FileNotFoundError):
        if shutil.disk_usage(folder).free < _BYTES:
            (folder / RESERVE).unlink()
