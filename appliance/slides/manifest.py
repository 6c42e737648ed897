"""A slide pack's manifest, and whether its evidence lets it call a slide negative."""

from typing import Literal

from pydantic import model_validator

from appliance.inference.manifest import GOLDEN, Credit, Evidence, Name, Share
from appliance.settings.documents import Document

PATCH_GRAPH, REGION_GRAPH, FOREST_GRAPH = "patch.int8.onnx", "regions.onnx", "forest.onnx"
TILES = "tiles.npz"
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
    format: Literal["slides-1", "slides-2"]
    name: Name
    licence: str
    organ: Name
    backbone: str
    normalise: bool = False
    """Only format 1 has it."""
    negative_from: Share
    """The probability from which a validated pack calls a slide negative."""
    farthest: float | None = None
    """A tile that is further than this from the training tiles is unknown. Format 1 has none."""
    other_from: Share = 0.5
    """The probability from which a tile is tissue other than epithelium."""
    mosaics: bool
    """Mosaics of fields stood in for slides in training."""
    files: dict[Name, str]
    """Each file's SHA-256."""
    training_data: tuple[Credit, ...]
    figures: dict[str, Measured] = {}
    clearance: Clearance | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> "SlideManifest":
        needed = {PATCH_GRAPH, REGION_GRAPH, FOREST_GRAPH, GOLDEN}
        if (self.format == "slides-2") != (self.farthest is not None):
            raise ValueError("format slides-2, and no other, has `farthest`")
        if missing := needed.union([TILES] * self.can_abstain) - set(self.files):
            raise ValueError(f"{min(missing)} is not among its files")
        return self

    @property
    def can_abstain(self) -> bool:
        return self.farthest is not None

    @property
    def validated(self) -> bool:
        """Worked out on loading, so that no pack can simply declare it."""
        return (
            self.organ == "stomach"
            and self.can_abstain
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
