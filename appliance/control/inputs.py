"""What a person tells the box: by pedal, key, barcode or console, or from a replay's options."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from queue import SimpleQueue

from appliance.exam.events import Press
from appliance.exam.replies import UNREADABLE_CODE
from appliance.language.phrase import Phrase
from appliance.settings.model import Action

_SCAN_NOTICE_S = 4.0
KEYS: dict[str, Action] = {
    "f1": "bookmark", "f2": "mute", "f3": "type", "f4": "exam", "f5": "confirm", "f6": "biopsy",
    "f7": "piece", "f8": "dismiss", "f9": "undo", "space": "suspend", "m": "magnify",
}  # fmt: skip


class Controls:
    """Presses come from other threads, and take effect at the next frame analysed."""

    def __init__(
        self,
        always_magnified: bool = False,
        suspensions: Sequence[tuple[float, float]] = (),
        script: Sequence[tuple[float, Press]] = (),
    ) -> None:
        """Times are in a recording's own seconds."""
        self._always_magnified, self._suspensions = always_magnified, suspensions
        self._script = deque(sorted(script, key=lambda entry: entry[0]))
        self._pressed: SimpleQueue[Press] = SimpleQueue()
        self._suspending = self._toggled = False
        self._notice = "", 0.0
        self.console = ""
        self.stopping = threading.Event()

    @property
    def magnified(self) -> bool:
        return self._always_magnified != self._toggled

    def act(self, action: Action) -> None:
        """From a switch or a key."""
        self.press(Press(action, may_be_a_slip=True))

    def holding(self, action: Action) -> None:
        """A switch has gone down, and will do this if it stays so."""
        self.press(Press("holding", action))

    def press(self, press: Press) -> None:
        self._pressed.put(press)

    def scan(self, endoscopist_prefix: str, code: str | None) -> None:
        if code is None:
            self.tell(UNREADABLE_CODE, _SCAN_NOTICE_S)
            self.press(Press("unreadable"))
        elif endoscopist_prefix and code.startswith(endoscopist_prefix):
            self.press(Press("endoscopist", code.removeprefix(endoscopist_prefix)))
            self.tell(Phrase("Endoscopist scanned"), _SCAN_NOTICE_S)
        else:
            self.press(Press("case", code))

    def tell(self, notice: str, seconds: float) -> None:
        """Show a notice on the monitor between exams."""
        self._notice = notice, time.monotonic() + seconds

    @property
    def notice(self) -> str | None:
        return self._notice[0] if time.monotonic() < self._notice[1] else None

    def begin_exam(self) -> None:
        self._toggled = False

    def step(self, time_s: float) -> list[Press]:
        suspending = any(start_s <= time_s < end_s for start_s, end_s in self._suspensions)
        changing = suspending or self._suspending
        presses = [Press("suspend", "on" if suspending else "off")] if changing else []
        self._suspending = suspending
        while self._script and self._script[0][0] <= time_s:
            presses.append(self._script.popleft()[1])
        while not self._pressed.empty():
            presses.append(self._pressed.get())
        return list(map(self._with_magnification, presses))

    def _with_magnification(self, press: Press) -> Press:
        if press.action != "magnify":
            return press
        self._toggled = not self._toggled
        return Press("magnify", "on" if self.magnified else "off")
