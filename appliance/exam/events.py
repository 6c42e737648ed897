"""What an exam has to tell the record. Times are seconds since it began.

An event is declared here once. Its fields are the columns of its `table` and the keys of its JSON,
and `describe` gives its line in the exam's timeline.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

from appliance.clinical.protocol import Protocol, SiteState
from appliance.clinical.wording import character, clock, title
from appliance.geometry import Box
from appliance.settings.model import Action, ExamType

Level = Literal["region", "station"]
Status = Literal["finished", "interrupted"]
Pause = Literal["suspended", "light", "ended"]
Doubt = Literal[
    "insertion_not_seen", "soon_after_last", "recognised_late", "rejoined", "withdrawal_not_seen",
    "anatomy_lost", "date_unreliable",
]  # fmt: skip
SiteTitles = Mapping[str, str]


def finding_subject(number: int | None) -> str:
    """What a finding's files and characterisations are filed under."""
    return f"finding-{number}"


@dataclass(frozen=True)
class Press:
    """What a person asks of the exam. With no value, an action that has two states toggles."""

    action: Action | Literal["case", "endoscopist", "unreadable", "hold", "holding"]
    """Besides the pedal's actions: a scanned case or badge, a failed scan, a case from the console,
    or a switch that is down and will do the action `value` if it stays so."""
    value: str | None = None
    endoscopist: str = ""
    """Of a case from the console."""
    may_be_a_slip: bool = False
    """It came from a switch or a key, so an action with grave effects waits for a second press."""


@dataclass(frozen=True)
class Event:
    table: ClassVar[str]
    time_s: float

    def describe(self, sites: SiteTitles) -> str | None:
        """None leaves it out of the timeline."""
        return None


@dataclass(frozen=True)
class ExamStarted(Event):
    """Its time is a little over 0, since an exam is recognised only after it has begun."""

    table = "exams"
    protocol: Protocol
    type: ExamType = "diagnostic"
    record_only: bool = False


@dataclass(frozen=True)
class CaseGiven(Event):
    table = "reviews"
    accession: str
    endoscopist: str


@dataclass(frozen=True)
class CodeNoted(Event):
    """A code that was scanned during the exam and names no case, such as a specimen pot's."""

    table = "reviews"
    code: str


@dataclass(frozen=True)
class BoundaryDoubted(Event):
    """This may be two exams, or part of one."""

    table = "doubts"
    cause: Doubt


@dataclass(frozen=True)
class Acted(Event):
    """Something that a person did."""

    table = "actions"
    action: Literal["start", "end", "type", "mute", "unmute", "bookmark", "confirm", "freeze"]
    value: str | None = None

    def describe(self, sites: SiteTitles) -> str:
        return {
            "start": "Started by pedal",
            "end": "Ended by pedal",
            "type": f"Type set to {self.value}",
            "mute": "Muted",
            "unmute": "Unmuted",
            "bookmark": "Bookmark",
            "confirm": f"{sites.get(self.value or '')} confirmed by pedal",
            "freeze": "Picture frozen",
        }[self.action]


@dataclass(frozen=True)
class Biopsied(Event):
    """One piece of tissue. The first for a jar gives that its site and its photo."""

    table = "biopsies"
    jar: int
    region: str | None
    finding: int | None

    def describe(self, sites: SiteTitles) -> str:
        return f"Biopsy for jar {self.jar}: {title(self.region or 'site unknown')}"


@dataclass(frozen=True)
class Dismissed(Event):
    """The endoscopist said that a finding is no lesion."""

    table = "dismissals"
    number: int

    def describe(self, sites: SiteTitles) -> str:
        return f"Finding {self.number} dismissed by the endoscopist"


@dataclass(frozen=True)
class Undone(Event):
    """The endoscopist took back what they did at `since_s`."""

    table = "undos"
    action: Literal["confirm", "type", "end", "biopsy", "dismiss"]
    since_s: float

    def describe(self, sites: SiteTitles) -> str:
        if self.action == "end":
            return "Resumed by the endoscopist"
        names = {"confirm": "confirmation", "type": "change of type", "dismiss": "dismissal"}
        return f"Undone: the {names.get(self.action, self.action)} at {clock(self.since_s)}"


@dataclass(frozen=True)
class Faulted(Event):
    """With no message, the part's fault has cleared."""

    table = "faults"
    part: str
    message: str | None

    def describe(self, sites: SiteTitles) -> str | None:
        return self.message and f"Fault. {self.message}"


@dataclass(frozen=True)
class Prompted(Event):
    table = "prompts"
    kind: str
    words: str
    audible: bool

    def describe(self, sites: SiteTitles) -> str | None:
        """A lesion and a fault have lines of their own."""
        return None if self.kind in ("lesion", "fault") else f"Prompt. {self.words}"


@dataclass(frozen=True)
class SiteChanged(Event):
    table = "sites"
    level: Level
    name: str
    state: SiteState
    since_s: float | None = None
    """When the view that earned a credit began."""
    still: int | None = None
    """Which of a folder's stills earned it, from 1."""


@dataclass(frozen=True)
class CreditTraced(Event):
    """What led to a site's credit."""

    table = "traces"
    name: str
    threshold: float
    points: list[tuple[float, float, float]]
    """Seconds before the credit, the frame's own chance, and the smoothed one."""


@dataclass(frozen=True)
class FindingConfirmed(Event):
    table = "findings"
    number: int
    label: str
    score: float
    box: Box
    region: str | None

    def describe(self, sites: SiteTitles) -> str:
        return f"{title(self.label)} {self.number} marked"


@dataclass(frozen=True)
class FindingSighted(Event):
    """One unbroken spell in view."""

    table = "sightings"
    number: int
    duration_s: float
    score: float
    region: str | None
    appearance: list[float] | None


@dataclass(frozen=True)
class MarksPaused(Event):
    table = "pauses"
    duration_s: float
    cause: Pause

    def describe(self, sites: SiteTitles) -> str:
        hows = {"light": "paused for the light", "ended": "off, with the exam ended,"}
        how = hows.get(self.cause, self.cause)
        return f"Lesion marks were {how} for {self.duration_s:.0f} s"


@dataclass(frozen=True)
class Characterised(Event):
    table = "characterisations"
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

    def describe(self, sites: SiteTitles) -> str:
        return f"{character(vars(self))}, {self.grade}"


@dataclass(frozen=True)
class Attachment(Event):
    """Describes a file that is stored with the exam."""

    table = "attachments"
    kind: Literal["clip", "heat_map"]
    subject: str
    task: str | None = None
    explains: str | None = None
    duration_s: float | None = None


@dataclass(frozen=True)
class AnalysisMissed(Event):
    """The scope was inside the body and the box could not see."""

    table = "gaps"
    duration_s: float
    cause: str

    def describe(self, sites: SiteTitles) -> str:
        return f"No analysis for {self.duration_s:.0f} s"


@dataclass(frozen=True)
class StillRunning(Event):
    """Gives an exam its times if the power fails before it ends."""

    table = "progress"
    inside_s: float
    clear_s: float
    """This and the rest are since the last such event."""
    dwell_s: dict[str, float]
    organ_s: dict[str, float]


@dataclass(frozen=True)
class ExamEnded(Event):
    table = "endings"
    status: Status
    reason: str
