"""Why a recording gave no exam: the furthest that it came towards one."""

from appliance.exam.observation import Observation, Presence
from appliance.exam.view import Phase

REASONS = {
    "with no picture": "no endoscope's picture was found on its screen",
    "never inside the body": "no view was surely from inside the body",
    "with no clear view": "no view inside the body was clear",
    "with no landmark": "the oesophagus, antrum or retroflexed stomach was not held in view",
    "of unknown anatomy": "it shows anatomy that the pack does not know, such as the colon",
}
"""As the audit counts them, and in full."""


class NoExam:
    def __init__(self) -> None:
        self._furthest = 0

    @property
    def reason(self) -> str:
        return list(REASONS)[self._furthest]

    def step(self, seen: Observation, phase: Phase) -> None:
        inside = seen.presence is Presence.INSIDE
        reached = True, seen.has_picture, inside, seen.clear, phase is Phase.STANDING_BY
        self._furthest = max(self._furthest, *(n for n, holds in enumerate(reached) if holds))
