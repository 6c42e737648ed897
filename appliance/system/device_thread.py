"""A device's own thread, so that video never waits for it and unplugging it stops nothing."""

import termios
import traceback
from collections.abc import Callable

from appliance.language.phrase import Phrase
from appliance.system.workers import Worker

_RETRY_S = 1.0


class DeviceThread(Worker):
    """`serve` opens the device, and works it until told to stop. If it fails, it is run again."""

    def __init__(self, kind: str, path: str, serve: Callable[["DeviceThread"], None]) -> None:
        super().__init__(kind, lambda _: self._keep_serving(path, serve))
        self._trouble: str | None = None
        self.start()

    @property
    def fault(self) -> str | None:
        return self._trouble or super().fault

    def note_working(self) -> None:
        """The device has just done its job, so any earlier failure is over."""
        self._trouble = None
        self.beat()

    def _keep_serving(self, path: str, serve: Callable[["DeviceThread"], None]) -> None:
        printed: set[str] = set()
        while not self.stopping.is_set():
            try:
                serve(self)
            except (OSError, termios.error):
                self._trouble = Phrase("The {part} at {path} is offline", part=self.name, path=path)
            except Exception as error:
                self._trouble = self.failure(error)
                if self._trouble not in printed:
                    printed.add(self._trouble)
                    traceback.print_tb(error.__traceback__)
            self.rest(_RETRY_S)
