"""All that one frame of the overlay shows."""

from dataclasses import dataclass, replace

from appliance.capture.screen import Picture
from appliance.exam.events import Characterised
from appliance.exam.observation import Observation, Signal
from appliance.exam.view import View
from appliance.geometry import Image
from appliance.privacy.gate import Candidate

HEAT_SIZE = (340, 340)
STALLED = "Analysis has stopped"


@dataclass(frozen=True)
class Health:
    """Each part's fault, or None."""

    video: str | None = None
    analysis: str | None = None
    record: str | None = None
    lamp: str | None = None
    pedal: str | None = None
    barcode: str | None = None
    monitor: str | None = None
    service: str | None = None

    @property
    def faults(self) -> list[str]:
        devices = self.monitor, self.lamp, self.pedal, self.barcode, self.service
        return list(filter(None, (self.analysis, self.record, self.video, *devices)))


@dataclass(frozen=True, eq=False)
class Verdict:
    said: Characterised
    heat_map: Image | None
    """None where it may not be shown."""


@dataclass(frozen=True)
class Scene:
    view: View
    seen: Observation
    picture: Picture | None
    """For the monitor alone."""
    candidate: Candidate | None
    """The same, for whatever stores or serves it."""
    health: Health
    received_s: float | None
    """When its frame was decoded, or None if no frame came."""
    verdicts: tuple[Verdict, ...] = ()
    magnified: bool = False
    notice: str | None = None
    """Something to say between exams."""
    console: str = ""
    """Its addresses, to show between exams."""

    def stalled(self) -> "Scene":
        """What is left to show when no newer scene comes."""
        return replace(
            self,
            view=replace(self.view, marks=(), region=None, station=None, prompt=None, offer=None),
            seen=Observation(self.seen.time_s, Signal.UNREAD),
            health=replace(self.health, analysis=STALLED),
            received_s=None,
            verdicts=(),
        )
