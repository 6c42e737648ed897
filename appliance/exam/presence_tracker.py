"""The scope's way in and out of the body, whether or not an exam is running."""

from appliance.exam.observation import Observation, Presence, Signal

LONG_SPELL_S = 10.0
_LONG_FREEZE_S = 30.0
_STALL_S = 2.0
_ENTRY_S = 0.3  # a stray frame that looks like mucosa is no entry
_ENTRY_AFTER_DOUBT_S = 1.0
_WITHDRAWAL_S = 1.0  # nor is one that looks like the room a withdrawal
_LOST_S = 30.0
_APPROACH_S = 0.5
_ROUNDING_S = 1e-6


class PresenceTracker:
    def __init__(self) -> None:
        self._previous_s: float | None = None
        self._outside_s = self._unplugged_s = self._not_inside_s = self._frozen_s = 0.0
        """What has filled the time since it was last surely inside."""
        self.approach_s = 0.0
        """How long it was seen outside before it went in."""
        self.entering = self.breaking = False
        """With this frame a spell begins; or the scope has gone out, or could have been changed."""
        self.restart()

    def restart(self) -> None:
        self.entered_s: float | None = None
        """When the present spell of moving pictures from inside began."""
        self.inserted_s: float | None = None
        """When the first such spell began, since the last break."""
        self.inside = False
        """This frame is surely inside, and no stray."""
        self._evidence_s = 0.0

    @property
    def out(self) -> bool:
        return self._outside_s >= _WITHDRAWAL_S

    @property
    def unplugged(self) -> bool:
        return self._unplugged_s >= _WITHDRAWAL_S

    @property
    def left_frozen(self) -> bool:
        return self._frozen_s >= _LONG_FREEZE_S

    @property
    def in_doubt(self) -> bool:
        """Blood and a warm-coloured room look alike, but only blood looks sure now and then."""
        unknown_s = self._not_inside_s + self._unplugged_s
        return unknown_s >= LONG_SPELL_S and (
            self._not_inside_s >= min(self._unplugged_s, LONG_SPELL_S)
        )

    @property
    def doubtful_s(self) -> float:
        return self._not_inside_s - self._outside_s

    @property
    def signal_lost(self) -> bool:
        return self.left_frozen or self._not_inside_s + self._unplugged_s >= LONG_SPELL_S

    @property
    def insertion_seen(self) -> bool:
        return self.approach_s >= _APPROACH_S

    def step(self, seen: Observation) -> None:
        now_s, was_broken = seen.time_s, self._broken
        span_s = 0.0 if self._previous_s is None else now_s - self._previous_s
        self._previous_s, sure = now_s, seen.presence is Presence.INSIDE
        if not seen.has_picture or span_s > _STALL_S:
            self._unplugged_s += span_s
        elif not sure:
            self._not_inside_s += span_s
            self._outside_s += span_s * (seen.presence is Presence.OUTSIDE)
        elif seen.signal is Signal.FROZEN:  # which says nothing of where the scope is now
            self._frozen_s += span_s
        self.breaking = self._broken and not was_broken
        if self.out or self.signal_lost:
            self.inserted_s = None
        self._add_evidence(seen, span_s)
        needed_s = _ENTRY_AFTER_DOUBT_S if self.in_doubt and not self.out else _ENTRY_S
        self.inside = (
            sure and seen.signal is Signal.LIVE and self._evidence_s >= needed_s - _ROUNDING_S
        )
        if self.inside:
            self._outside_s = self._unplugged_s = self._not_inside_s = self._frozen_s = 0.0
            self.inserted_s = self.entered_s if self.inserted_s is None else self.inserted_s

    def _add_evidence(self, seen: Observation, span_s: float) -> None:
        """Frames from inside add to the evidence, and others take from it."""
        moving, stalled = seen.signal is Signal.LIVE, span_s > _STALL_S
        likely = seen.presence is Presence.INSIDE or (
            seen.probably_inside and self.inserted_s is not None
        )
        if stalled or not likely or (self.left_frozen and not moving):
            self._evidence_s = max(0.0, self._evidence_s - span_s)
            self.entered_s = self.entered_s if self._evidence_s else None
        self.entering = likely and moving and self.entered_s is None
        if self.entering:
            self.entered_s = seen.time_s
            if self.inserted_s is None:
                self.approach_s = self._not_inside_s
        elif likely and moving:
            self._evidence_s = min(self._evidence_s + span_s, _ENTRY_AFTER_DOUBT_S)

    @property
    def _broken(self) -> bool:
        return self.out or self._unplugged_s >= LONG_SPELL_S or self._not_inside_s >= _LOST_S
