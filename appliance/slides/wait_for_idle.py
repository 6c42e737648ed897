"""Keeps slide work off the box while an exam is running."""

import time
from collections.abc import Callable
from pathlib import Path

from appliance.control import client
from appliance.records.reader import is_being_recorded

_EVERY_S = 0.25


def exam_is_running(data_dir: Path) -> bool:
    """A live process that does not answer may be in the middle of one."""
    if answer := client.ask(data_dir):
        return not answer.is_idle
    return is_being_recorded(data_dir)


class IdleWaiter:
    def __init__(self, data_dir: Path, say: Callable[[str], None]) -> None:
        self._data_dir, self._say, self._next_s = data_dir, say, 0.0

    def pause(self) -> None:
        """Returns when no exam is running. It is cheap enough to call for every tile."""
        if time.monotonic() < self._next_s:
            return
        if exam_is_running(self._data_dir):
            self._say("An exam is running, so slides wait until it ends.")
            while exam_is_running(self._data_dir):
                time.sleep(_EVERY_S)
        self._next_s = time.monotonic() + _EVERY_S
