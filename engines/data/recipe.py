"""A recipe: the data, network, schedule and thresholds that make one pack."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, model_validator

from appliance.clinical.anatomy import LESION_LABELS
from appliance.errors import UserError
from appliance.inference.manifest import Credit, Name, OverTime
from appliance.settings.documents import Document, checked, read_toml

RECIPES = Path(__file__).parents[1] / "recipes"
_OTHER_OUTPUTS = ("regions", "stations", "presence", "view", "light")
Chance = Annotated[float, Field(ge=0, le=1)]


class DataSource(Document):
    name: str
    layout: Literal[
        "gastrohun", "hyperkvasir", "gastrovision", "edd2020", "voc", "coco", "yolo", "masks",
        "cvat", "label-studio", "folders", "phantom", "scenes",
    ]  # fmt: skip
    path: str | None = None
    """From the data folder, or with `./` from the recipe's. The default is the set's name."""
    makers: str
    licence: str
    rename: dict[str, str] = {}
    """From the makers' class names to ours."""
    group_pattern: str | None = None
    groups_are_patients: bool = False

    def credit(self, frames: int) -> Credit:
        return Credit(name=self.name, makers=self.makers, licence=self.licence, frames=frames)


class DataSet(DataSource):
    share: float = Field(default=1.0, gt=0)
    """Weight of the whole set in a training batch."""
    lesion_share: float | None = Field(default=None, ge=0)
    """The same for the lesion branch, if that differs."""
    tags: tuple[str, ...] = ()
    tags_by_name: dict[str, str] = {}
    """From a regular expression over a file's path to more tags."""
    untaught: tuple[Literal["site", "view", "light"], ...] = ()
    """Heads that learn nothing from this set, though its tags still judge them."""
    model_labels: str | None = None
    """A CSV of `file,tags`, from the recipe's folder. It never grades regions or lesions."""
    searched: tuple[str, ...] = ()
    """Lesion labels whose every instance is boxed, so that no box means none."""
    grades: tuple[str, ...] = ()
    """Outputs that this set's fold 0 is evidence for."""
    rate_hz: float | None = Field(default=None, ge=1, le=120)
    """Makes each group a video at this rate, its files in counting order."""
    count: int = Field(default=500, gt=0)
    """Pictures to render, for `phantom` and `scenes`."""


class Architecture(Document):
    backbone: str = "mobilenetv4_conv_small.e2400_r224_in1k"
    pretrained: bool = True
    frozen: tuple[str, ...] = ()
    """Modules of the backbone that keep the weights they start with."""
    start_from: str | None = None
    """A pack whose weights training starts from: `starter`, or a folder from the recipe's."""
    input_size: int = Field(default=256, ge=64, le=1024, multiple_of=32)
    scene_size: int = Field(default=160, ge=64, le=1024, multiple_of=32)
    """The scene branch reads the picture at this size, if that is smaller."""
    pyramid_channels: int = Field(default=48, ge=8)
    factorised_stations: bool = True

    @property
    def scene_side(self) -> int:
        return min(self.scene_size, self.input_size)


class Schedule(Document):
    steps: int = Field(default=2000, gt=0)
    batch: int = Field(default=64, ge=2)
    learning_rate: float = Field(default=1e-3, gt=0)
    teacher: str | None = None
    """A frozen timm vision transformer whose features the scene branch learns to imitate."""
    mirror: bool = True
    other_processors: bool = True
    video_look: Chance = 0.6
    """The share of pictures that get each of video's close views, steep light and blur."""
    balance: float = Field(default=1.0, ge=0, le=3)
    """Makes up for regions that are seldom seen: by their rarity, to this power."""
    collage: bool = False
    """Joins halves of two pictures, for the lesion branch."""
    crop: int | None = Field(default=None, ge=64, multiple_of=32)
    """Until its last steps, the lesion branch learns from crops of this size, which is quicker."""
    hard_negatives: int = Field(default=0, ge=0)
    """Lesion-free views added to each of its batches: those most like a lesion, of many."""


class AttentionSchedule(Document):
    clips: int = Field(default=800, ge=8)
    steps: int = Field(default=300, gt=0)


class Thresholds(Document):
    regions: Chance = 0.7
    stations: Chance = 0.7
    presence: Chance = 0.9
    familiarity: Chance = 0.5
    lesions: dict[str, Chance] = {}


class VideoFigures(Document):
    labelled: tuple[str, ...] = ()
    """Videos in the data folder, each with its CSV. They are scored for the card, and no more."""
    notes: str = ""
    filmed_exams: int = Field(default=0, ge=0, le=200)


class Recipe(Document):
    name: Name
    licence: str
    notes: str = ""
    """Limits, for the model card."""
    seed: int = Field(default=0, ge=0)
    lesions: tuple[str, ...] = Field(default=LESION_LABELS, min_length=1)
    silent: tuple[str, ...] = ()
    """Lesion labels that are recorded and outlined, but light no lamp."""
    network: Architecture = Architecture()
    training: Schedule = Schedule()
    lesion_training: Schedule | None = None
    """For the lesion branch, if it is not to follow `training`."""
    attention: AttentionSchedule | None = None
    """Trains temporal attention for `over_time.lesions`, on the finished network."""
    over_time: OverTime = OverTime()
    thresholds: Thresholds = Thresholds()
    video: VideoFigures = VideoFigures()
    data: tuple[DataSet, ...] = Field(min_length=1)

    @property
    def lesion_schedule(self) -> Schedule:
        return self.lesion_training or self.training

    @model_validator(mode="after")
    def _names_agree(self) -> "Recipe":
        labels = {*self.silent, *self.thresholds.lesions, *self.over_time.lesions}
        for data in self.data:
            labels |= {*data.searched, *data.grades} - set(_OTHER_OUTPUTS)
        if unknown := labels - set(self.lesions):
            raise ValueError(f"{min(unknown)} is not among the lesions {', '.join(self.lesions)}")
        if (self.attention or self.over_time.method != "single") and not self.over_time.lesions:
            raise ValueError("over_time.lesions must name the labels that it applies to")
        if "attention" in self.over_time.method and not self.attention:
            raise ValueError("over_time.method uses attention, so an [attention] table is needed")
        if len({data.name for data in self.data}) < len(self.data):
            raise ValueError("two data sets have the same name")
        return self


def find_recipe(name: str, folder: Path = RECIPES) -> Path:
    """A recipe file, or one of ours by its name."""
    for path in (Path(name), folder / f"{name}.toml"):
        if path.is_file():
            return path
    ours = ", ".join(sorted(path.stem for path in folder.glob("*.toml")))
    raise UserError(f"there is no recipe {name}; give a TOML file or one of {ours}")


def read_recipe(path: Path) -> Recipe:
    values = read_toml(path)
    if (base_name := values.pop("extends", None)) is None:
        return _located(checked(Recipe, values, path, "engines.md"), path)
    base_path = find_recipe(str(base_name))
    base = checked(Recipe, read_toml(base_path), base_path, "engines.md")
    base = _located(base, base_path, labels_too=True)
    if "training" in values:  # a short trial must not inherit hours of lesion training
        values.setdefault("lesion_training", None)
    own = checked(Recipe, base.model_dump() | values, path, "engines.md")
    own = _located(own, path)
    data = [*base.data, *(own.data if "data" in values else ())]
    return checked(Recipe, own.model_dump() | {"data": data}, path, "engines.md")


def _located(recipe: Recipe, path: Path, labels_too: bool = False) -> Recipe:
    """With paths that start from the recipe's own folder made absolute."""

    def placed(data: DataSet) -> DataSet:
        names = {"path": data.path} if (data.path or "").startswith("./") else {}
        names |= {"model_labels": data.model_labels} if labels_too else {}
        return data.model_copy(
            update={k: str((path.parent / v).resolve()) for k, v in names.items() if v}
        )

    network = recipe.network
    if network.start_from not in (None, "starter"):
        start = str((path.parent / str(network.start_from)).resolve())
        network = network.model_copy(update={"start_from": start})
    return recipe.model_copy(update={"data": tuple(map(placed, recipe.data)), "network": network})
