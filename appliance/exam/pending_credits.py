"""Sites that have been in view for long enough. They wait here until the organ is known."""

from collections.abc import Iterator, KeysView
from dataclasses import replace

from appliance.exam.coverage import Coverage
from appliance.exam.events import CreditTraced, Event
from appliance.exam.site_states import SiteStates


class PendingCredits:
    def __init__(self) -> None:
        self._waiting: dict[str, tuple[float, CreditTraced]] = {}
        """When each came into view, and its evidence. Times are on the source's clock."""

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

    def grant(self, site_states: SiteStates, started_s: float) -> Iterator[Event]:
        waiting, self._waiting = self._waiting, {}
        for output, (since_s, trace) in waiting.items():
            if (time_s := trace.time_s - started_s) >= 0:
                yield site_states.credit(time_s, output, max(0.0, since_s - started_s))
                yield replace(trace, time_s=time_s)

    def forget(self) -> None:
        self._waiting = {}
