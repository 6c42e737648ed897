"""What one exam has been credited with, by the pack or by the endoscopist."""

from appliance.clinical.anatomy import REGIONS, STATIONS
from appliance.clinical.protocol import Protocol, SiteState
from appliance.exam.completeness import Completeness, assess
from appliance.exam.events import Acted, Event, Level, SiteChanged
from appliance.exam.observation import Abilities
from appliance.settings.model import ExamType


class SiteStates:
    def __init__(self, protocol: Protocol, abilities: Abilities, exam_type: ExamType) -> None:
        known = {*abilities.regions, *abilities.stations}
        self._protocol, self.exam_type = protocol, exam_type
        self._outputs: dict[str, SiteState] = {
            name: "not_seen" if name in known else "not_assessed" for name in (*REGIONS, *STATIONS)
        }
        self._confirmed: set[str] = set()
        self._assess()

    def opening(self) -> list[Event]:
        states = self._outputs.items()
        return [SiteChanged(0.0, _level(name), name, state) for name, state in states]

    def lacks(self, output: str) -> bool:
        return self._outputs[output] == "not_seen"

    def credit(
        self, time_s: float, output: str, since_s: float, still: int | None = None
    ) -> SiteChanged:
        self._outputs[output] = "seen"
        self._assess()
        return SiteChanged(time_s, _level(output), output, "seen", since_s, still)

    def confirm(self, time_s: float, site: str) -> Acted:
        self._confirmed.add(site)
        self._assess()
        return Acted(time_s, "confirm", site)

    def unconfirm(self, site: str) -> None:
        self._confirmed.discard(site)
        self._assess()

    def set_type(self, time_s: float, exam_type: ExamType) -> Acted:
        self.exam_type = exam_type
        self._assess()
        return Acted(time_s, "type", exam_type)

    def close(self, blind: bool) -> None:
        self._assess(blind)

    def _assess(self, blind: bool = False) -> None:
        # A new value each time, since views in flight hold the old.
        self.completeness: Completeness = assess(
            self._protocol, self._outputs, self._confirmed, self.exam_type, blind
        )


def _level(output: str) -> Level:
    return "station" if output in STATIONS else "region"
