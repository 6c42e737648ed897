"""What stays the same on the overlay for a whole run."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from appliance.clinical.wording import SHORTEST_EXAM_S
from appliance.exam.observation import Abilities
from appliance.language.catalogue import Language


@dataclass(frozen=True)
class Setup:
    origin: str
    grades: Mapping[str, str]
    abilities: Abilities
    has_lamp: bool = False
    has_pedal: bool = False
    has_barcode: bool = False
    record_only: bool = False
    target_s: float = SHORTEST_EXAM_S
    sydney: bool = False
    language: Language = field(default_factory=Language)
    simulated_pack: bool = False
