"""Sites that have been in view for long enough. They wait here until the organ is known."""

from collections.abc import Iterator, KeysView
from dataclasses import replace

from appliance.exam.coverage import Coverage
from appliance.exam.events import CreditTraced, Event
from appliance.exam.site_states import SiteStates

_WAY_IN, _STOMACH_FOLLOWS_S = "oesophagus", 3.0


class PendingCredits:
    def __init__(self) -> None:
        self._waiting: dict[str, tuple[float, CreditTraced]] = {}
        """When each came into view, and its evidence. Times are on the source's clock."""
        self._way_in: tuple[float, CreditTraced] | None = None
        self._has_arrived = False

    @property
    def waiting(self) -> KeysView[str]:
        return self._waiting.keys()

    def note(self, coverage: Coverage, site_states: SiteStates, now_s: float) -> None:
        if (
            (output := coverage.earned)
            and site_states.lacks(output)
            and output not in self._waiting
        ):
            since_s = coverage.in_view_since_s(now_s, output)
            self._waiting[output] = since_s, coverage.trace(now_s, output)

    def note_way_in(
        self, place: str | None, regions: Coverage, site_states: SiteStates, now_s: float
    ) -> None:
        """The tracker starts cold, so it misses an oesophagus that was brief but a sure landmark.

        That counts once the stomach follows, which it does not after an anal canal.
        """
        if self._has_arrived or not place or not site_states.lacks(_WAY_IN):
            return
        if place == _WAY_IN:
            self._way_in = regions.in_view_since_s(now_s, place), regions.trace(now_s, place)
            return
        self._has_arrived = True
        if self._way_in and now_s - self._way_in[1].time_s <= _STOMACH_FOLLOWS_S:
            self._waiting.setdefault(_WAY_IN, self._way_in)

    def grant(self, site_states: SiteStates, started_s: float) -> Iterator[Event]:
        waiting, self._waiting = self._waiting, {}
        for output, (since_s, trace) in waiting.items():
            if (time_s := trace.time_s - started_s) >= 0:
                yield site_states.credit(time_s, output, max(0.0, since_s - started_s))
                yield replace(trace, time_s=time_s)

    def forget(self) -> None:
        self._waiting, self._way_in, self._has_arrived = {}, None, False
