"""A pack's manifest, and the grades that its evidence earns."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field, NonNegativeInt, model_validator

from appliance.clinical.anatomy import ORGANS, OTHER, SITE_REGIONS, STATIONS, UNPLACED
from appliance.exam.observation import Abilities
from appliance.settings.documents import Document
from appliance.settings.model import Method

LIVE_GRAPH = "live.int8.onnx"
ATTENTION_GRAPH = "attention.int8.onnx"
GOLDEN = "golden.npz"
WEIGHTS = "weights.safetensors"
PRESENCES = ("inside", "outside")
Grade = Literal["validated", "experimental", "off"]
Share = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
Light = Literal["white", "enhanced"]


class GradeNeeds(NamedTuple):
    precision: float
    """Its lower 95% bound."""
    recall: float
    least: int
    of: Literal["patients", "groups"]


GRADE_NEEDS: dict[Grade, GradeNeeds] = {
    "validated": GradeNeeds(0.90, 0.85, 50, "patients"),
    "experimental": GradeNeeds(0.70, 0.50, 20, "groups"),
}


def task_graph(task: str) -> str:
    return f"task-{task}.int8.onnx"


def graph_name_at(graph: str, precision: str) -> str:
    """The name of an INT8 graph's file at this precision."""
    return graph.replace(".int8.", f".{precision}.")


class ClassEvidence(Document):
    frames: NonNegativeInt
    """Held-out frames that truly hold this class."""
    right: NonNegativeInt
    wrong: NonNegativeInt


class Evidence(Document):
    """Held-out real frames at the shipped threshold, pooled over an output's classes."""

    frames: NonNegativeInt
    groups: NonNegativeInt
    patients: NonNegativeInt
    precision: Share
    precision_interval: tuple[Share, Share]
    recall: Share
    recall_interval: tuple[Share, Share]
    classes: dict[str, ClassEvidence]
    lights: tuple[Light, ...] | None = None
    """For a lesion label, the light modes that these figures speak for. Unstated, it is white."""

    @property
    def grade(self) -> Grade:
        """Worked out on loading, so that no pack can simply declare one."""
        for grade, needs in GRADE_NEEDS.items():
            good = self.precision_interval[0] >= needs.precision and self.recall >= needs.recall
            if good and getattr(self, needs.of) >= needs.least:
                return grade
        return "off"

    @property
    def classes_on(self) -> list[str]:
        if self.grade == "off":
            return []
        return [name for name, c in self.classes.items() if c.frames and c.right >= c.wrong]


class Credit(Document):
    name: str
    makers: str
    licence: str
    frames: NonNegativeInt


class OverTime(Document):
    """How earlier frames of a video bear on a lesion's score and box."""

    method: Method = "single"
    lesions: tuple[str, ...] = ()
    """The labels that it applies to."""
    rise_s: float = Field(default=0.1, gt=0, le=2)
    fall_s: float = Field(default=0.5, gt=0, le=2)
    """The time constants of smoothing."""


class Scope(Document):
    """The pictures that a characterisation task may be asked about."""

    organs: tuple[Literal["larynx", "pharynx", "oesophagus", "stomach", "duodenum"], ...] = Field(
        min_length=1
    )
    lights: tuple[Light, ...] = Field(min_length=1)
    magnified: bool
    lesions: tuple[str, ...] = ()
    """It looks at findings with these labels. With none, it looks at the whole picture."""

    def holds(self, region: str | None, light: str | None, magnified: bool) -> bool:
        organ = ORGANS.get(region or "")
        return organ in self.organs and light in self.lights and magnified == self.magnified


class Task(Document):
    classes: tuple[str, ...] = Field(min_length=2)
    applies: Scope
    temperature: float = Field(gt=0)
    sure: Share
    """Below this confidence the answer is "uncertain"."""
    licence: str
    training_data: tuple[Credit, ...]
    evidence: Evidence


class Comparison(Document):
    """A pack beside the one that it was adapted from, on the same held-out patients."""

    measure: str
    old: Share
    new: Share
    frames: NonNegativeInt
    patients: NonNegativeInt


class Adaptation(Document):
    base: str
    comparison: dict[str, Comparison] = {}
    learnt_from: tuple[str, ...] = ()
    """Short hashes of patients who can no longer be held out."""
    taught_sites: tuple[str, ...] = ()
    first_sites: tuple[str, ...]
    site_weights: tuple[str, ...] = ()
    lesion_weights: tuple[str, ...]
    """The last three are the classes of the weights' scene, site and lesion branches."""


class Manifest(Document):
    format: Literal[1, 2]
    name: Name
    licence: str
    backbone: str
    input_size: int = Field(ge=64, le=1024)
    sites: tuple[str, ...] = (*STATIONS, "oesophagus", OTHER)
    """The site head's classes, in its order. Format 1 names none, and has these."""
    lesions: tuple[str, ...]
    silent: tuple[str, ...]
    thresholds: dict[str, Share]
    """For `regions`, `stations`, `familiarity`, each lesion label and perhaps `presence`."""
    files: dict[Name, str]
    """Each file's SHA-256."""
    training_data: tuple[Credit, ...]
    quantization: dict[str, float] = {}
    evidence: dict[str, Evidence] = {}
    over_time: OverTime = OverTime()
    tasks: dict[Name, Task] = {}
    adaptation: Adaptation | None = None
    simulated: bool | None = None
    """It was taught and graded on rendered patients."""

    @model_validator(mode="after")
    def _is_complete(self) -> "Manifest":
        needed = {"regions", "stations", "familiarity", *self.lesions}
        if missing := (needed | (self.evidence.keys() & {"presence"})) - set(self.thresholds):
            raise ValueError(f"there is no threshold for {min(missing)}")
        if unknown := set(self.sites) - {*SITE_REGIONS, UNPLACED, OTHER}:
            raise ValueError(f"the site class {min(unknown)} is neither a station nor a region")
        if len(set(self.sites)) < len(self.sites):
            raise ValueError("a site class is named twice")
        attention = [ATTENTION_GRAPH] if "attention" in self.over_time.method else []
        if missing := {LIVE_GRAPH, *attention, *map(task_graph, self.tasks)} - set(self.files):
            raise ValueError(f"{min(missing)} is not among its files")
        return self

    @property
    def grades(self) -> dict[str, Grade]:
        outputs = ("regions", "stations", "presence", *self.lesions)
        return {o: self.evidence[o].grade if o in self.evidence else "off" for o in outputs}

    def with_all_outputs_on(self) -> "Manifest":
        """With every output on, for measuring what each would do."""
        return _AllOutputsOn.model_construct(**dict(self))

    @property
    def abilities(self) -> Abilities:
        def on(output: str) -> dict[str, float]:
            names = self.evidence[output].classes_on if output in self.evidence else []
            return dict.fromkeys(names, self.thresholds[output]) if names else {}

        return Abilities(
            regions=on("regions"),
            stations=on("stations"),
            lesions={label: self.thresholds[label] for label in self.lesions if on(label)},
            experimental=frozenset(o for o, g in self.grades.items() if g == "experimental"),
            silent=frozenset(self.silent),
            lights={
                n: frozenset(e.lights or ["white"])
                for n, e in self.evidence.items()
                if n in self.lesions
            },
            presence=self.thresholds["presence"] if {*on("presence")} == {*PRESENCES} else None,
        )


class _AllOutputsOn(Manifest):
    @property
    def abilities(self) -> Abilities:
        regions = (SITE_REGIONS[site] for site in self.sites if site in SITE_REGIONS)
        return Abilities(
            regions=dict.fromkeys(regions, self.thresholds["regions"]),
            stations={site: self.thresholds["stations"] for site in self.sites if site in STATIONS},
            lesions={label: self.thresholds[label] for label in self.lesions},
            presence=self.thresholds.get("presence"),
        )
