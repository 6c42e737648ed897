"""The scope's way in and out of the body, whether or not an exam is running."""

import math

from appliance.exam.observation import Observation, Presence, Signal

_SPELL_HOLDS_S = 2.0
_ENTRY_S = 0.3  # a stray frame that looks like mucosa is no entry
_WITHDRAWAL_S = 1.0  # nor is one that looks like the room a withdrawal
_SCOPE_CHANGE_S = 10.0
_LOST_S = 60.0
_APPROACH_S = 0.5


class Passage:
    def __init__(self) -> None:
        self.entered_s: float | None = None
        """When the present spell of moving pictures from inside began."""
        self.inserted_s: float | None = None
        """When the first such spell began, since the scope was last out."""
        self.approach_s = 0.0
        """How long it was seen outside before that."""
        self.inside = False
        self.entering = self.breaking = False
        """With this frame a spell begins; or the scope has gone out, or could have been changed."""
        self._previous_s: float | None = None
        self._glimpsed_s = self._inside_s = -math.inf
        self._outside_s = self._unplugged_s = self._not_inside_s = 0.0

    @property
    def unplugged(self) -> bool:
        return self._unplugged_s >= _WITHDRAWAL_S

    @property
    def insertion_seen(self) -> bool:
        return self.approach_s >= _APPROACH_S

    def restart(self) -> None:
        self.entered_s, self.inserted_s, self.inside = None, None, False

    def step(self, seen: Observation) -> None:
        now_s, was_broken = seen.time_s, self._broken
        span_s = 0.0 if self._previous_s is None else now_s - self._previous_s
        self._previous_s = now_s
        if not seen.has_picture or span_s > _SPELL_HOLDS_S:
            self._unplugged_s += span_s
        elif seen.presence is not Presence.INSIDE and not self._stays_inside(seen):
            self._not_inside_s += span_s
            self._outside_s += span_s * (seen.presence is Presence.OUTSIDE)
        self.breaking = self._broken and not was_broken
        if seen.signal is Signal.LIVE and self._stays_inside(seen):
            self._inside_s = now_s
        if self.breaking or now_s - self._inside_s > _LOST_S:
            self.inserted_s = None

        if seen.presence is Presence.OUTSIDE or now_s - self._glimpsed_s > _SPELL_HOLDS_S:
            self.entered_s = None
        # A picture that was left frozen says nothing of where the scope is now.
        glimpsed = seen.presence is Presence.INSIDE and seen.signal is Signal.LIVE
        self.entering = glimpsed and self.entered_s is None
        if self.entering:
            self.entered_s = now_s
            if self.inserted_s is None:
                self.approach_s = self._not_inside_s
        self._glimpsed_s = now_s if glimpsed else self._glimpsed_s
        spell_s = 0.0 if self.entered_s is None else now_s - self.entered_s
        self.inside = glimpsed and spell_s >= _ENTRY_S - 1e-6
        if self.inside:
            self._outside_s = self._unplugged_s = self._not_inside_s = 0.0
            self._inside_s = now_s
            self.inserted_s = self.entered_s if self.inserted_s is None else self.inserted_s

    def _stays_inside(self, seen: Observation) -> bool:
        return seen.probably_inside and self.inserted_s is not None

    @property
    def _broken(self) -> bool:
        return (
            self._outside_s >= _WITHDRAWAL_S
            or self._unplugged_s >= _SCOPE_CHANGE_S
            or self._not_inside_s >= _LOST_S
        )
