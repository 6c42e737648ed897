"""What other processes ask of the live one, and what it answers.

During an update the two ends are different releases. So a key is never renamed, a new one has a
default, and one that is not known is ignored.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from appliance.exam.health import Health
from appliance.exam.view import IDLE
from appliance.geometry import Size
from appliance.settings.model import Action

STALLED_PHASE = "stalled"


class Message(BaseModel):
    model_config = ConfigDict(frozen=True)


class HeldCase(Message):
    """For the next exam. With no accession number, it clears the case that was held."""

    accession: str
    endoscopist: str


class Pressed(Message):
    """From the console's Live page."""

    action: Action
    value: str | None = None


class Request(Message):
    """An empty one only asks for the status."""

    hold: HeldCase | None = None
    press: Pressed | None = None
    stop: Literal["if_idle"] | None = None
    notice: str | None = None
    seconds: float = 0
    """How long the idle monitor shows the notice."""
    picture: bool = False
    """Asks for a JPEG in place of the status."""


class Counts(Message):
    """Of frames, since the live process started."""

    captured: int
    dropped: int
    drawn_within_s: dict[str, int]
    latency_sum_s: float


class Status(Message):
    """When analysis has stalled, only the phase and the faults are known."""

    phase: str
    faults: list[str] = []
    health: Health | None = None
    origin: str | None = None
    backend: str | None = None
    precision: str | None = None
    captured_hz: float = 0
    analysed_hz: float = 0
    counts: Counts | None = None
    size: Size | None = None
    notice: str | None = None
    accession: str | None = None
    next_accession: str | None = None
    shown_accession: str | None = None
    """Of the exam that the figures are of. Between exams, `accession` is the next one's."""
    unsaved: bool = False
    """Some rows of the record are only in memory."""
    stopping: bool = False
    held: bool = False
    pressed: bool = False
    """These three say whether the request was granted."""
    inside_s: float | None = None
    findings: int | None = None
    summary: str | None = None
    missing: list[str] | None = None
    count: str | None = None
    """Out of the whole protocol. These five are None in record-only mode."""
    reply: str | None = None
    """What the monitor is answering to the last press."""

    @property
    def is_idle(self) -> bool:
        return any(self.phase == phase.value for phase in IDLE)

    @property
    def is_stalled(self) -> bool:
        return self.phase == STALLED_PHASE
