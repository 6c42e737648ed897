"""A labelled picture: as its makers describe it, and in our terms."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from appliance.capture.layout import Layout, find_layout, whole_screen
from appliance.capture.stills import counting_order, read_still
from appliance.geometry import Box, Image, size_of
from engines.data.mask_files import Mask
from engines.data.vocabulary import CLASSES, allowed

REPORTING_FOLD = 0


def open_picture(source: Path | Image) -> tuple[Image, Layout]:
    """The screen and its picture's place, found as the appliance finds it."""
    if isinstance(source, np.ndarray):
        return source, whole_screen(size_of(source))
    screen = read_still(source)
    return screen, find_layout(screen) or whole_screen(size_of(screen))


@dataclass(frozen=True)
class Annotation:
    label: str
    box: Box
    """In the file's pixels."""
    mask: Mask | None = None


@dataclass(frozen=True)
class Entry:
    """What a reader finds, in the makers' words."""

    file: Path
    classes: tuple[str, ...] = ()
    annotations: tuple[Annotation, ...] = ()
    group: str | None = None
    fold: int | None = None
    ratings: tuple[str, ...] = ()
    """Each rater's class, where there were several."""
    shuffled: bool = False
    """From a video, but its place in it is lost."""
    model_labelled: bool = False
    """Its class is a model's, and not its makers'."""
    tags: tuple[str, ...] = ()
    """From a labelling tool. Unlike `classes`, all of them hold."""
    checked: bool = False
    """The tool's export shows that a person went over it."""
    searched: frozenset[str] = frozenset()
    """The labels that its export boxes anywhere, so that no box here means none."""


@dataclass(frozen=True)
class Example:
    data_set: str
    source: Path | Image = field(compare=False)
    """A file, or a picture that we rendered."""
    group: str
    fold: int | None
    """None for rendered pictures, which are trained on and never scored."""
    tags: tuple[str, ...] = ()
    model_tags: tuple[str, ...] = ()
    annotations: tuple[Annotation, ...] = ()
    searched: frozenset[str] = frozenset()
    ratings: tuple[str, ...] = ()
    rate_hz: float | None = None
    """Set if its group is a video."""
    untaught: tuple[str, ...] = ()

    def screen(self) -> Image:
        return read_still(self.source) if isinstance(self.source, Path) else self.source

    def allowed(self, head: str) -> frozenset[str]:
        """Where a model's label contradicts the makers', the makers' stands."""
        if head in self.untaught:
            return frozenset(CLASSES[head])
        return allowed(head, self.tags + self.model_tags) or allowed(head, self.tags)


def videos_in(examples: Sequence[Example]) -> dict[str, list[int]]:
    """For each video, where its frames stand among the examples, in their order."""
    videos = defaultdict(list)
    for row, example in enumerate(examples):
        if example.rate_hz and isinstance(example.source, Path):
            videos[example.group].append((counting_order(example.source), row))
    return {name: [row for _, row in sorted(frames)] for name, frames in videos.items()}
