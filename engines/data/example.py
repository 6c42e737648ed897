"""A labelled picture: as its makers describe it, and in our terms."""

from dataclasses import dataclass, field
from pathlib import Path

import cv2

from appliance.capture.stills import read_still
from appliance.geometry import Box, Image, Size
from engines.vocabulary import allowed

REPORTING_FOLD = 0
FOLDS = 5


def read_mask(path: Path, screen: Size) -> Image:
    """At its picture's size, which the file need not have."""
    return cv2.resize(read_still(path, cv2.IMREAD_GRAYSCALE), screen)


@dataclass(frozen=True)
class Annotation:
    label: str
    box: Box
    """In the file's pixels."""
    mask: Path | None = None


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

    def screen(self) -> Image:
        return read_still(self.source) if isinstance(self.source, Path) else self.source

    def allowed(self, head: str) -> frozenset[str]:
        """Where a model's label contradicts the makers', the makers' stands."""
        return allowed(head, self.tags + self.model_tags) or allowed(head, self.tags)
