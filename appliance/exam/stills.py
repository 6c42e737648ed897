"""A folder of stills as one exam with no duration, after Choi. One sure still credits a site."""

from collections import Counter
from collections.abc import Sequence

from appliance.clinical.protocol import Protocol
from appliance.exam.events import Event, ExamEnded, ExamStarted, Press, Status
from appliance.exam.findings import Findings
from appliance.exam.health import Health
from appliance.exam.landmarks import LANDMARKS, confident_place
from appliance.exam.observation import Abilities, Observation
from appliance.exam.replies import Replies
from appliance.exam.site_states import SiteStates
from appliance.exam.view import Phase, View
from appliance.settings.model import ExamSettings

# Of the clear stills, among which the duodenum's count against it.
_SURE_SHARE, _SURE_SHARE_WITH_TWO_LANDMARKS = 0.5, 0.3


class StillsExam:
    """It is recorded at the end, when the whole set is known to be a gastroscopy's."""

    running = False
    started_s = None
    awaiting_credit = ()

    def __init__(self, settings: ExamSettings, abilities: Abilities, protocol: Protocol) -> None:
        self._abilities, self._findings = abilities, Findings(abilities.lesions, settings)
        self._site_states = SiteStates(protocol, abilities, settings.type)
        self._events: list[Event] = [
            ExamStarted(0.0, protocol, settings.type, settings.record_only),
            *self._site_states.opening(),
        ]
        self._count = self._clear = 0
        self.replies = Replies()
        self._places: Counter[str] = Counter()
        self.view = View(Phase.READY, 0.0, self._site_states.completeness)

    def step(
        self, seen: Observation, presses: Sequence[Press] = (), health: Health | None = None
    ) -> list[Event]:
        abilities, site_states, findings = self._abilities, self._site_states, self._findings
        self.on_route = seen  # stills have no route
        self._count += 1
        self._clear += seen.clear
        self._places.update(filter(None, [confident_place(seen)]))
        region, station = abilities.region_of(seen), abilities.station_of(seen)
        for output in filter(site_states.lacks, filter(None, (region, station))):
            self._events.append(site_states.credit(0.0, output, 0.0, still=self._count))
        shown = [lesion for lesion in seen.lesions if abilities.shows(lesion, seen)]
        self._events += findings.step_still(shown, region)
        if self._clear:
            phase = Phase.RUNNING if self._is_gastroscopy else Phase.STANDING_BY
            marks = findings.marks if self._is_gastroscopy else ()
            self.view = View(
                phase, 0.0, site_states.completeness, region, marks, findings.pins,
                last_region=region, station=station, exam_type=site_states.exam_type,
            )  # fmt: skip
        return []

    def end(self, status: Status, reason: str) -> list[Event]:
        return [*self._events, ExamEnded(0.0, status, reason)] if self._is_gastroscopy else []

    @property
    def _is_gastroscopy(self) -> bool:
        two = len(self._places.keys() & LANDMARKS.keys()) >= 2
        share = _SURE_SHARE_WITH_TWO_LANDMARKS if two else _SURE_SHARE
        return self._places.total() > share * self._clear
