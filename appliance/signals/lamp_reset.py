"""Clears the lamp if this process is killed, since lamps and relays hold their state."""

import subprocess
import sys
import time
from contextlib import closing

from appliance.settings.model import LampSettings
from appliance.signals.boards import Board

# A shell costs no memory while it waits. The pipe closes unwritten only if we are killed.
_WAIT_FOR_DEATH = 'trap "" HUP INT TERM; read -r _ || exec "$@"'
_PORT_FREED_S = 0.1


class LampReset:
    def __init__(self, settings: LampSettings) -> None:
        clear = [sys.executable, "-m", __name__, settings.model_dump_json()]
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _WAIT_FOR_DEATH, "lamp-guardian", *clear],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def close(self) -> None:
        self._process.communicate(b"\n")


def switch_off(settings: LampSettings) -> None:
    with closing(Board(settings)) as board:
        board.clear()


if __name__ == "__main__":
    time.sleep(_PORT_FREED_S)
    switch_off(LampSettings.model_validate_json(sys.argv[1]))
