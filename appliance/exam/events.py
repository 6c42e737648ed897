"""What an exam has to tell the record. Times are seconds since it began."""

from dataclasses import dataclass
from typing import Literal

from appliance.geometry import Box

Level = Literal["region", "station"]
SiteState = Literal["seen", "not_seen", "not_assessed", "not_applicable"]
Status = Literal["finished", "interrupted"]


@dataclass(frozen=True)
class ExamStarted:
    time_s: float
    """An exam is known to have begun only a moment after it did."""


@dataclass(frozen=True)
class SiteChanged:
    time_s: float
    level: Level
    name: str
    state: SiteState


@dataclass(frozen=True)
class FindingConfirmed:
    time_s: float
    number: int
    label: str
    score: float
    box: Box
    region: str | None


@dataclass(frozen=True)
class AnalysisMissed:
    """The scope was inside the body and the box could not see."""

    time_s: float
    duration_s: float
    cause: str


@dataclass(frozen=True)
class StillRunning:
    """Gives an exam its duration if the power fails before it ends."""

    time_s: float


@dataclass(frozen=True)
class ExamEnded:
    time_s: float
    status: Status
    reason: str


Event = ExamStarted | SiteChanged | FindingConfirmed | AnalysisMissed | StillRunning | ExamEnded
