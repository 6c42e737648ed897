"""An exam's state at one moment, as the monitor shows it."""

from dataclasses import dataclass
from enum import Enum

from appliance.clinical.protocol import Site
from appliance.exam.completeness import Completeness
from appliance.exam.events import Pause
from appliance.exam.findings import Mark
from appliance.exam.prompts import Prompt
from appliance.settings.model import ExamType


class Phase(Enum):
    READY = "ready"
    STANDING_BY = "standing_by"
    """Inside a body, but not in its upper GI tract."""
    RUNNING = "running"
    WITHDRAWN = "withdrawn"
    WAITING = "waiting"
    """For a long spell the scope has not been seen inside the upper GI tract."""
    ENDED = "ended"
    """The last exam stays on show until the next begins."""


IDLE = Phase.READY, Phase.ENDED


@dataclass(frozen=True)
class View:
    phase: Phase
    elapsed_s: float
    completeness: Completeness
    region: str | None = None
    marks: tuple[Mark, ...] = ()
    finding_count: int = 0
    pause: Pause | None = None
    last_region: str | None = None
    """The region in view, or failing that the one that lately was."""
    past_pylorus: bool = False
    station: str | None = None
    inside_s: float = 0.0
    ends_in_s: float = 0.0
    prompt: Prompt | None = None
    site_to_confirm: Site | None = None
    """The site that the pedal would confirm."""
    muted: bool = False
    exam_type: ExamType = "diagnostic"
    accession: str = ""
    """Of this exam, or held for the next."""
