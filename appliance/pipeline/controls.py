"""What a person tells the box that it cannot see: a biopsy, and a magnified view."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from queue import SimpleQueue


@dataclass
class Controls:
    """Keys are pressed on the drawing thread, and take effect at the next frame analysed."""

    always_magnified: bool = False
    suspensions: Sequence[tuple[float, float]] = ()
    """From and to, in a recording's own seconds."""
    keys: SimpleQueue[str] = field(default_factory=SimpleQueue)
    _scheduled: bool = False
    _toggled: bool = False

    @property
    def magnified(self) -> bool:
        return self.always_magnified != self._toggled

    def begin_exam(self) -> None:
        self._toggled = False

    def step(self, time_s: float, suspended: bool) -> bool | None:
        """Whether marks are to be suspended, if anything has been said of it."""
        scheduled = any(start_s <= time_s < end_s for start_s, end_s in self.suspensions)
        wish = scheduled if scheduled or self._scheduled else None
        self._scheduled = scheduled
        while not self.keys.empty():
            key = self.keys.get()
            if key == "space":
                wish = suspended = not suspended
            self._toggled ^= key == "m"
        return wish
