"""A task's recipe: its classes, where it applies, and the data that teaches it."""

from pydantic import Field, model_validator

from appliance.exam.mean_answer import UNCERTAIN
from appliance.inference.manifest import Name, Scope
from appliance.settings.documents import Document
from engines.data.recipe import RECIPES, DataSource

TASK_RECIPES = RECIPES / "tasks"


class TaskRecipe(Document):
    name: Name
    licence: str
    notes: str = ""
    seed: int = Field(default=0, ge=0)
    classes: tuple[str, ...] = Field(min_length=2)
    """The first is the healthy or mildest, which sensitivity sets the rest against."""
    sure: float = Field(default=0.8, ge=0.5, le=1)
    """Below this calibrated confidence the answer is "uncertain"."""
    applies: Scope
    backbone: str = "resnet18.a1_in1k"
    pretrained: bool = True
    input_size: int = Field(default=256, ge=32, le=1024, multiple_of=32)
    steps: int = Field(default=1000, gt=0)
    batch: int = Field(default=32, ge=2)
    learning_rate: float = Field(default=5e-3, gt=0)
    encoder_rate: float = Field(default=0.02, ge=0, le=1)
    """The encoder's share of that rate. With few patients, a quick one learns them by heart."""
    data: tuple[DataSource, ...] = Field(min_length=1)
    """`rename` maps the makers' classes to ours, or to "" to leave them out."""

    @model_validator(mode="after")
    def _names_agree(self) -> "TaskRecipe":
        names = [name.casefold() for name in (*self.classes, UNCERTAIN, "")]
        if len(set(names)) < len(names):
            raise ValueError(f"classes must differ, and none may be empty or {UNCERTAIN!r}")
        renamed = {to for data in self.data for to in data.rename.values()}
        if unknown := renamed - {"", *self.classes}:
            raise ValueError(f"rename gives {min(unknown)!r}, which is not among the classes")
        return self
