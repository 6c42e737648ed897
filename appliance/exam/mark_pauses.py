"""When lesion marks are held back: for a biopsy, or in a light that they were not measured in."""

from appliance.exam.events import MarksPaused, Pause
from appliance.exam.observation import Abilities, Observation

_LIGHT_SETTLES_S = 0.3


class MarkPauses:
    def __init__(self, abilities: Abilities, longest_suspension_s: float) -> None:
        self._abilities, self._longest_suspension_s = abilities, longest_suspension_s
        self.light: str | None = None
        self.cause: Pause | None = None
        self._agreed_s = self._began_s = 0.0
        self._suspended_s: float | None = None

    def suspend(self, time_s: float, on: bool) -> None:
        self._suspended_s = time_s if on else None

    def is_suspended(self, time_s: float) -> bool:
        began_s = self._suspended_s
        return began_s is not None and time_s - began_s < self._longest_suspension_s

    def step(self, seen: Observation, elapsed_s: float, ended: bool) -> list[MarksPaused]:
        """`ended` is by the pedal, and may yet be undone."""
        # One odd frame must not blink the marks, and a red-out says nothing of the light.
        settled = seen.time_s - self._agreed_s >= _LIGHT_SETTLES_S
        if not seen.clear or seen.light == self.light or self.light is None or settled:
            self.light = seen.light if seen.clear else self.light
            self._agreed_s = seen.time_s
        if ended:
            return self._become("ended", elapsed_s)
        if self.is_suspended(seen.time_s):
            return self._become("suspended", elapsed_s)
        abilities = self._abilities
        measured = all(abilities.looks_for(label, self.light) for label in abilities.lesions)
        return self._become(None if measured else "light", elapsed_s)

    def end(self, elapsed_s: float) -> list[MarksPaused]:
        return [] if self.cause == "ended" else self._become(None, elapsed_s)

    def _become(self, cause: Pause | None, elapsed_s: float) -> list[MarksPaused]:
        if cause == self.cause:
            return []
        ended, began_s = self.cause, self._began_s
        self.cause, self._began_s = cause, elapsed_s
        return [MarksPaused(began_s, elapsed_s - began_s, ended)] if ended else []
