"""A device's own thread, so that video never waits for it and unplugging it stops nothing."""

import termios
import threading
from collections.abc import Callable

_RETRY_S = 1.0


class DeviceThread:
    """`serve` opens the device, and works it until told to stop. If it fails, it is run again."""

    def __init__(self, kind: str, path: str, serve: Callable[["DeviceThread"], None]) -> None:
        self._offline, self._serve = f"The {kind} at {path} is offline", serve
        self.fault: str | None = None
        self.stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, name=kind)
        self._thread.start()

    def close(self) -> None:
        self.stopping.set()
        self._thread.join()

    def _work(self) -> None:
        while not self.stopping.is_set():
            try:
                self._serve(self)
            except (OSError, termios.error):
                self.fault = self._offline
                self.stopping.wait(_RETRY_S)
