"""A recipe: the data, network, schedule and thresholds that make one pack."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, model_validator

from appliance.anatomy import LESION_LABELS
from appliance.documents import Document, checked, read_toml
from appliance.errors import UserError

RECIPES = Path(__file__).parent / "recipes"
Chance = Annotated[float, Field(ge=0, le=1)]


class DataSet(Document):
    name: str
    layout: Literal[
        "gastrohun", "hyperkvasir", "gastrovision", "edd2020", "voc", "coco", "yolo", "masks",
        "folders", "phantom", "scenes",
    ]  # fmt: skip
    path: str | None = None
    """From the data folder. The default is the set's name."""
    makers: str
    licence: str
    share: float = Field(default=1.0, gt=0)
    """Weight of the whole set in a training batch."""
    tags: tuple[str, ...] = ()
    rename: dict[str, str] = {}
    """From the makers' class names to our tags and lesion labels."""
    tags_by_name: dict[str, str] = {}
    """From a regular expression over a file's path to more tags."""
    model_labels: str | None = None
    """A CSV of `file,tags`, from the recipe's folder. It never grades regions or lesions."""
    searched: tuple[str, ...] = ()
    """Lesion labels whose every instance is boxed, so that no box means none."""
    grades: tuple[str, ...] = ()
    """Outputs that this set's fold 0 is evidence for."""
    group_pattern: str | None = None
    groups_are_patients: bool = False
    count: int = Field(default=500, gt=0)
    """Pictures to render, for `phantom` and `scenes`."""


class Architecture(Document):
    backbone: str = "mobilenetv4_conv_small.e2400_r224_in1k"
    pretrained: bool = True
    input_size: int = Field(default=256, ge=64, le=1024, multiple_of=32)
    pyramid_channels: int = Field(default=64, ge=8)
    factorised_stations: bool = True


class Schedule(Document):
    steps: int = Field(default=2000, gt=0)
    batch: int = Field(default=64, ge=2)
    learning_rate: float = Field(default=1e-3, gt=0)
    teacher: str | None = None
    """A frozen timm vision transformer whose features the backbone learns to imitate."""
    mirror: bool = True
    other_processors: bool = True
    collage: bool = False
    """Joins halves of two pictures. They teach lesions, and no longer a site."""


class Thresholds(Document):
    regions: Chance = 0.7
    stations: Chance = 0.7
    familiarity: Chance = 0.5
    lesions: dict[str, Chance] = {}


class Recipe(Document):
    name: str = Field(pattern=r"^\w[\w.-]*$")
    licence: str
    notes: str = ""
    """Limits, for the model card."""
    seed: int = Field(default=0, ge=0)
    lesions: tuple[str, ...] = Field(default=LESION_LABELS, min_length=1)
    silent: tuple[str, ...] = ()
    """Lesion labels that are recorded and outlined, but light no lamp."""
    network: Architecture = Architecture()
    training: Schedule = Schedule()
    thresholds: Thresholds = Thresholds()
    data: tuple[DataSet, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _names_agree(self) -> "Recipe":
        labels = {*self.silent, *self.thresholds.lesions}
        for data in self.data:
            labels |= {*data.searched, *data.grades} - {"regions", "stations", "view", "light"}
        if unknown := labels - set(self.lesions):
            raise ValueError(f"{min(unknown)} is not among the lesions {', '.join(self.lesions)}")
        if len({data.name for data in self.data}) < len(self.data):
            raise ValueError("two data sets have the same name")
        return self


def find_recipe(name: str) -> Path:
    """A recipe file, or one of ours by its name."""
    for path in (Path(name), RECIPES / f"{name}.toml"):
        if path.is_file():
            return path
    ours = ", ".join(sorted(path.stem for path in RECIPES.glob("*.toml")))
    raise UserError(f"there is no recipe {name}; give a TOML file or one of {ours}")


def read_recipe(path: Path) -> Recipe:
    return checked(Recipe, read_toml(path), path, "engines.md")
