"""What an exam has to tell the record. Times are seconds since it began."""

from dataclasses import dataclass
from typing import Literal

from appliance.geometry import Box
from appliance.protocol import Protocol
from appliance.settings import Action, ExamType

Level = Literal["region", "station"]
SiteState = Literal["seen", "not_seen", "not_assessed", "not_applicable"]
Status = Literal["finished", "interrupted"]
Pause = Literal["suspended", "light"]
Doubt = Literal[
    "insertion_not_seen", "soon_after_last", "recognised_late", "rejoined", "withdrawal_not_seen",
    "anatomy_lost", "date_unreliable",
]  # fmt: skip


def finding_subject(number: int | None) -> str:
    """What a finding's files and characterisations are filed under."""
    return f"finding-{number}"


@dataclass(frozen=True)
class Press:
    """What a person asks of the exam. With no value, an action that has two states toggles."""

    action: Action | Literal["case", "endoscopist", "hold"]
    """Besides the pedal's: a scanned case, a scanned badge, or a case from the console."""
    value: str | None = None
    endoscopist: str = ""
    """Of a case from the console."""


@dataclass(frozen=True)
class ExamStarted:
    time_s: float
    """An exam is known to have begun only a moment after it did."""
    protocol: Protocol
    type: ExamType = "diagnostic"
    record_only: bool = False


@dataclass(frozen=True)
class BoundaryDoubted:
    """This may be two exams, or part of one."""

    time_s: float
    cause: Doubt


@dataclass(frozen=True)
class Acted:
    """Something that a person did."""

    time_s: float
    action: Literal["start", "end", "type", "mute", "unmute", "bookmark", "confirm", "freeze"]
    value: str | None = None


@dataclass(frozen=True)
class CaseGiven:
    time_s: float
    accession: str
    endoscopist: str


@dataclass(frozen=True)
class CodeNoted:
    """A code that was scanned during the exam and names no case, such as a specimen pot's."""

    time_s: float
    code: str


@dataclass(frozen=True)
class Faulted:
    time_s: float
    part: str
    message: str | None
    """None when the fault clears."""


@dataclass(frozen=True)
class Prompted:
    time_s: float
    kind: str
    words: str
    audible: bool


@dataclass(frozen=True)
class SiteChanged:
    time_s: float
    level: Level
    name: str
    state: SiteState
    since_s: float | None = None
    """When the view that earned a credit began."""
    still: int | None = None
    """Which of a folder's stills earned it, from 1."""


@dataclass(frozen=True)
class CreditTraced:
    """What led to a site's credit."""

    time_s: float
    name: str
    threshold: float
    points: list[tuple[float, float, float]]
    """Seconds before the credit, the frame's own chance, and the smoothed one."""


@dataclass(frozen=True)
class FindingConfirmed:
    time_s: float
    number: int
    label: str
    score: float
    box: Box
    region: str | None


@dataclass(frozen=True)
class FindingSighted:
    """One unbroken spell in view."""

    time_s: float
    number: int
    duration_s: float
    score: float
    region: str | None
    appearance: list[float] | None


@dataclass(frozen=True)
class MarksPaused:
    time_s: float
    duration_s: float
    cause: Pause


@dataclass(frozen=True)
class Characterised:
    time_s: float
    task: str
    grade: str
    subject: str
    """`finding-N`, or `view-N` for a steady view with no one finding in it."""
    finding: int | None
    region: str | None
    answer: str
    likeliest: str
    confidence: float
    frames: int


@dataclass(frozen=True)
class Attachment:
    """Describes a file that is stored with the exam."""

    time_s: float
    kind: Literal["clip", "heat_map"]
    subject: str
    task: str | None = None
    explains: str | None = None
    duration_s: float | None = None


@dataclass(frozen=True)
class AnalysisMissed:
    """The scope was inside the body and the box could not see."""

    time_s: float
    duration_s: float
    cause: str


@dataclass(frozen=True)
class StillRunning:
    """Gives an exam its times if the power fails before it ends."""

    time_s: float
    inside_s: float
    clear_s: float
    """This and the rest are since the last such event."""
    dwell_s: dict[str, float]
    organ_s: dict[str, float]


@dataclass(frozen=True)
class ExamEnded:
    time_s: float
    status: Status
    reason: str


Event = (
    ExamStarted | SiteChanged | CreditTraced | FindingConfirmed | FindingSighted | MarksPaused
    | Characterised | AnalysisMissed | StillRunning | ExamEnded | BoundaryDoubted | Acted | Prompted
    | CaseGiven | CodeNoted | Faulted
)  # fmt: skip
