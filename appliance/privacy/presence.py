"""Whether a picture is from inside the body, judged with the moments before and after it."""

from collections import deque
from dataclasses import dataclass

from appliance.exam.observation import Presence

WINDOW_S = 0.5
_SURE_SHARE = 0.6
_SHORTEST_SHOT_S = 0.4
_LONGEST_SPAN_S = 0.25
_ROUNDING_S = 1e-6


@dataclass(eq=False)
class _Shot:
    """A run of pictures with no cut between them."""

    moving_s: float = 0.0


@dataclass(frozen=True, eq=False)
class Moment:
    at_s: float
    """On a clock that runs only while pictures change, since a held picture is no new evidence."""
    presence: Presence
    shot: _Shot


class PresenceLog:
    def __init__(self) -> None:
        self._moments: deque[Moment] = deque()
        self._time_s = self._clock_s = 0.0

    def add(self, time_s: float, presence: Presence, cut: bool) -> Moment:
        """Take a picture that differs from the last."""
        span_s = min(time_s - self._time_s, _LONGEST_SPAN_S) if self._moments else 0.0
        self._time_s, self._clock_s = time_s, self._clock_s + span_s
        if cut or not self._moments:
            shot = _Shot()
        else:
            shot = self._moments[-1].shot
            shot.moving_s += span_s
        self._moments.append(moment := Moment(self._clock_s, presence, shot))
        while self._moments[0].at_s < self._clock_s - 2 * (WINDOW_S + _LONGEST_SPAN_S):
            self._moments.popleft()
        return moment

    def has_followed(self, moment: Moment) -> bool:
        return self._clock_s - moment.at_s >= WINDOW_S - _ROUNDING_S

    def is_surely_inside(self, moment: Moment) -> bool:
        """By all that is known so far. One that came by a cut and never moved has no proof."""
        around = [
            other.presence
            for other in self._moments
            if abs(other.at_s - moment.at_s) <= WINDOW_S + _ROUNDING_S
        ]
        return (
            moment.presence is Presence.INSIDE
            and moment.at_s >= WINDOW_S - _ROUNDING_S
            and moment.shot.moving_s >= _SHORTEST_SHOT_S
            and Presence.OUTSIDE not in around
            and around.count(Presence.INSIDE) >= _SURE_SHARE * len(around)
        )
