"""An exam's state at one moment, as the monitor shows it."""

from dataclasses import dataclass
from enum import Enum

from appliance.clinical.protocol import Site
from appliance.exam.completeness import Completeness
from appliance.exam.events import Pause
from appliance.exam.findings import Mark, Pin
from appliance.exam.prompts import Prompt
from appliance.exam.replies import Reply
from appliance.settings.model import ExamType


class Phase(Enum):
    READY = "ready"
    STANDING_BY = "standing_by"
    """Inside a body, but not in its upper GI tract."""
    RUNNING = "running"
    WITHDRAWN = "withdrawn"
    WAITING = "waiting"
    """For a long spell the scope has not been seen inside the upper GI tract."""
    ENDING = "ending"
    """Ended by the pedal. It can resume until the scope is out."""
    ENDED = "ended"
    """The last exam stays on show until the next case is given or goes in."""


IDLE = Phase.READY, Phase.ENDED


@dataclass(frozen=True)
class View:
    phase: Phase
    elapsed_s: float
    completeness: Completeness
    region: str | None = None
    marks: tuple[Mark, ...] = ()
    pins: tuple[Pin, ...] = ()
    pause: Pause | None = None
    last_region: str | None = None
    """The region in view, or failing that the one that lately was."""
    past_pylorus: bool = False
    station: str | None = None
    inside_s: float = 0.0
    stomach_s: float = 0.0
    withdrawal_s: float = 0.0
    """In the oesophagus, on the way out."""
    ends_in_s: float = 0.0
    needs_picture: bool = False
    next_step: str | None = None
    remedy: str | None = None
    """For a poor view."""
    reply: Reply | None = None
    prompt: Prompt | None = None
    site_to_confirm: Site | None = None
    """The site that the pedal would confirm."""
    choosing: bool = False
    jars: int = 0
    sydney: int = 0
    muted: bool = False
    exam_type: ExamType = "diagnostic"
    accession: str = ""
    """Of the exam on show, or else of the next."""
    next_accession: str = ""
    next_endoscopist: str = ""

    @property
    def finding_count(self) -> int:
        return len(self.pins)
