"""When an exam starts and ends, and when the box was blind during it."""

from appliance.exam.events import AnalysisMissed
from appliance.exam.observation import Observation, Presence, Signal
from appliance.exam.ring import Ring
from appliance.settings import ExamSettings

_SHORTEST_GAP_S = 0.5
_LONGEST_DOUBT_S = 2.0
_REENTRY_S = 0.3  # a stray frame that looks like mucosa must not keep an exam open


class Lifecycle:
    def __init__(self, settings: ExamSettings) -> None:
        self._settings = settings
        self._clear_view = Ring(2 * settings.start_after_s)
        self._entered_s: float | None = None
        self._glimpsed_s = self._inside_s = self._moving_s = 0.0
        self._previous_s: float | None = None
        self._blind: tuple[float, str] | None = None
        self.started_s: float | None = None
        self.withdrawn = False

    @property
    def elapsed_s(self) -> float:
        """From insertion to the last moment known to be inside."""
        return 0.0 if self.started_s is None else self._inside_s - self.started_s

    def starts(self, seen: Observation, span_s: float) -> bool:
        self._note_entry(seen)
        self._clear_view.push(seen.time_s, span_s, seen.clear)
        if self._entered_s is None:
            return False
        if self._clear_view.seconds(seen.time_s)[0] < self._settings.start_after_s:
            return False
        self.begin(self._entered_s, seen.time_s)
        return True

    def begin(self, started_s: float, now_s: float) -> None:
        self.started_s, self.withdrawn = started_s, False
        self._inside_s = self._moving_s = self._previous_s = now_s

    def overdue(self, now_s: float) -> str | None:
        """Why the exam is over by now, if it is."""
        limits = self._settings
        if self.withdrawn and now_s - self._inside_s >= limits.end_after_s:
            return "withdrawn"
        if now_s - self._inside_s >= limits.end_without_picture_s:
            return "no_picture"
        return "frozen" if now_s - self._moving_s >= limits.end_frozen_s else None

    def follow(self, seen: Observation) -> list[AnalysisMissed]:
        """Take a frame of a running exam. Returns the gap that it closes, if any."""
        assert self._previous_s is not None
        has_picture = seen.signal in (Signal.LIVE, Signal.FROZEN)
        stalled = seen.time_s - self._previous_s > 2 * _SHORTEST_GAP_S
        if not self._blind and not self.withdrawn and (stalled or not has_picture):
            self._blind = self._previous_s, "no_frames" if has_picture else seen.signal.value
        self._previous_s = seen.time_s

        self._note_entry(seen)
        if seen.presence is Presence.OUTSIDE:
            self.withdrawn = True
        elif seen.presence is Presence.INSIDE and self._entered_s is not None:
            self.withdrawn &= seen.time_s - self._entered_s < _REENTRY_S
            self._inside_s = self._inside_s if self.withdrawn else seen.time_s
        if seen.signal is Signal.LIVE:
            self._moving_s = seen.time_s
        return self._close_gap(seen.time_s) if has_picture else []

    def end(self) -> list[AnalysisMissed]:
        gaps = self._close_gap(self._previous_s or 0.0)
        self.started_s = self._entered_s = None
        self._clear_view.clear()
        return gaps

    def _note_entry(self, seen: Observation) -> None:
        # Before an exam, neither a picture left frozen nor a glimpse long ago is an insertion.
        idle = self.started_s is None
        if seen.presence is Presence.OUTSIDE or (idle and seen.signal is not Signal.LIVE):
            self._entered_s = None
        elif seen.presence is Presence.INSIDE:
            if self._entered_s is None or seen.time_s - self._glimpsed_s > _LONGEST_DOUBT_S:
                self._entered_s = seen.time_s
            self._glimpsed_s = seen.time_s

    def _close_gap(self, now_s: float) -> list[AnalysisMissed]:
        blind, self._blind = self._blind, None
        if blind is None or self.started_s is None or now_s - blind[0] < _SHORTEST_GAP_S:
            return []
        return [AnalysisMissed(blind[0] - self.started_s, now_s - blind[0], blind[1])]
