"""A slide pack's manifest, and whether its evidence lets it call a slide negative."""

from typing import Literal

from pydantic import model_validator

from appliance.documents import Document
from appliance.inference.manifest import GOLDEN, Credit, Evidence, Name, Share

PATCH_GRAPH, REGION_GRAPH, FOREST_GRAPH = "patch.int8.onnx", "regions.onnx", "forest.onnx"
LEAST_SENSITIVITY = 0.95


class Measured(Document):
    value: float
    interval: tuple[float, float]
    n: int
    groups: int


class Clearance(Document):
    """Held-out whole slides, at the shipped threshold. Fields and mosaics never count."""

    negative_calls: Evidence
    sensitivity: Measured
    """The share of slides with adenoma or carcinoma that were not called negative."""


class SlideManifest(Document):
    format: Literal["slides-1"]
    name: Name
    licence: str
    organ: Name
    backbone: str
    normalise: bool
    negative_from: Share
    """The probability from which a validated pack calls a slide negative."""
    mosaics: bool
    """Mosaics of fields stood in for slides in training."""
    files: dict[Name, str]
    """Each file's SHA-256."""
    training_data: tuple[Credit, ...]
    figures: dict[str, Measured] = {}
    clearance: Clearance | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> "SlideManifest":
        if missing := {PATCH_GRAPH, REGION_GRAPH, FOREST_GRAPH, GOLDEN} - set(self.files):
            raise ValueError(f"{min(missing)} is not among its files")
        return self

    @property
    def validated(self) -> bool:
        """Worked out on loading, so that no pack can simply declare it."""
        return (
            self.organ == "stomach"
            and self.clearance is not None
            and self.clearance.negative_calls.grade == "validated"
            and self.clearance.sensitivity.interval[0] >= LEAST_SENSITIVITY
        )

    @property
    def notice(self) -> str:
        """Goes with every result."""
        if self.validated:
            return "Validated on gastric slides. It looks only for adenoma and carcinoma."
        taught = f"{self.organ} fields" if self.mosaics else f"{self.organ} slides"
        taught += ", with mosaics standing in for slides" * self.mosaics
        return (
            f"{self.organ.upper()} PACK, trained on {taught}. "
            "It is not validated on gastric slides, so every slide needs review."
        )
