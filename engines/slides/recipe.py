"""A slide pack's recipe."""

from typing import Literal

from pydantic import Field, model_validator

from appliance.clinical.histology import TIERS
from appliance.inference.manifest import Name
from appliance.settings.documents import Document
from appliance.slides.sections import COARSEST_MPP, FINEST_MPP
from appliance.slides.tiling import TILE
from engines.data.recipe import RECIPES, Chance, DataSource

SLIDE_RECIPES = RECIPES / "slides"


class Histology(DataSource):
    """`rename` maps the makers' classes to ours, to "other" for tissue that is not epithelium,
    or to "" to leave them out.
    """

    layout: Literal["folders", "slides", "listed"]  # type: ignore[assignment]
    mpp: float | None = Field(default=None, ge=FINEST_MPP, le=COARSEST_MPP)
    """For files that state no scale. Fields without it are taken to be at 10x."""
    use: Literal["folds", "teach", "report"] = "folds"
    """A set with no folds either only teaches, or only gives figures for its laboratory."""
    prefix: str = ""
    column: str = "label"
    """In the `listed` layout: how this set's paths start, and which column has its classes."""

    @model_validator(mode="after")
    def _has_folds(self) -> "Histology":
        if self.layout == "listed" and self.use == "folds":
            raise ValueError('a listed set has no folds, so its use must be "teach" or "report"')
        return self


class PatchSchedule(Document):
    backbone: str = "resnet18.a1_in1k"
    pretrained: bool = True
    stage: int = Field(default=3, ge=0, le=4)
    """The backbone is cut after this one of timm's feature levels."""
    crop: int = Field(default=128, ge=32, le=TILE)
    """It learns from squares of this side, and is then run on whole tiles."""
    steps: int = Field(default=1000, gt=0)
    batch: int = Field(default=32, ge=2)
    learning_rate: float = Field(default=4e-3, gt=0)
    augment: bool = True
    """In stain, scale, sharpness and JPEG quality."""


class RegionSchedule(Document):
    context: bool = True
    """Without it the RACNN sees one tile at a time."""
    steps: int = Field(default=400, gt=0)
    mosaics: int = Field(default=3000, gt=0)
    grafts: Chance = 0.5
    """The share of diseased mosaics that are a small focus within a milder case."""
    jitter: float = Field(default=0.3, ge=0, le=2)
    """Noise on the features. The patch CNN has seen these tiles, and is too sure of them."""
    trees: int = Field(default=100, gt=0)
    leaf: int = Field(default=60, gt=0)


class SlideRecipe(Document):
    name: Name
    licence: str
    organ: Name
    notes: str = ""
    seed: int = Field(default=0, ge=0)
    negative_from: Chance = 0.9
    answered: Chance = 0.95
    """The share of tiles from its own laboratory's unseen cases that the pack is to know."""
    patches: PatchSchedule = PatchSchedule()
    regions: RegionSchedule = RegionSchedule()
    data: tuple[Histology, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _names_agree(self) -> "SlideRecipe":
        if unknown := {to for data in self.data for to in data.rename.values()} - {
            "",
            "other",
            *TIERS,
        }:
            raise ValueError(
                f"rename gives {min(unknown)!r}, which is not {', '.join(TIERS)} or other"
            )
        if len({data.name for data in self.data}) < len(self.data):
            raise ValueError("two data sets have the same name")
        return self
