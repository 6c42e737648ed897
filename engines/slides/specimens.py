"""What a slide pack learns from: fields in class folders, or slides with QuPath annotations."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from appliance.clinical.histology import TIERS
from appliance.errors import UserError
from appliance.export.labelled_pictures import FOLDS
from appliance.geometry import Array, Image
from appliance.slides.model import OTHER
from appliance.slides.qupath import Polygon, read_annotations
from appliance.slides.sections import open_section
from appliance.slides.tiling import Cell, Grid
from appliance.spreadsheet import read_table
from engines.data.catalogue import list_entries, set_folder
from engines.data.vocabulary import plain
from engines.slides.recipe import Histology, SlideRecipe

UNLABELLED = -1
_CLASSES = *TIERS, "other"
_FADED_DENSITY = np.array([0.4, 0.6, 0.5])
_SAMPLES = 8  # across a cell, in measuring how much of it an annotation covers


class _FadedGrid(Grid):
    """A paler, pinker stain. It goes further than training's stains usually do."""

    def tile(self, cell: Cell) -> Image:
        return np.asarray(255 * (super().tile(cell) / 255) ** _FADED_DENSITY).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Specimen:
    data: Histology
    file: Path
    tier: int
    kind: str
    """Its class in the makers' words, of which a tier may hold several."""
    group: str
    fold: int
    areas: tuple[tuple[int, Polygon], ...] = ()
    faded: bool = False

    @property
    def whole(self) -> bool:
        return self.data.layout == "slides"

    @contextmanager
    def open(self) -> Iterator[Grid]:
        with open_section(self.file, self.data.mpp) as section:
            if self.whole and not section.whole:
                raise UserError(f"{self.file} is a field; list it in a set of the folders layout")
            yield _FadedGrid(section) if self.faded else Grid(section)

    def labels(self, grid: Grid) -> Array:
        """A cell is what covers half of it. On a diseased slide, the rest could be anything."""
        if not self.whole:
            return np.full(grid.shape, self.tier)
        rows, columns = grid.shape
        scale = np.array([columns, rows]) * _SAMPLES / grid.section.size
        painted = np.full((rows * _SAMPLES, columns * _SAMPLES), UNLABELLED, np.int16)
        for tier, rings in sorted(self.areas, key=lambda area: _severity(area[0])):
            points = [(ring * scale - 0.5).round().astype(np.int32) for ring in rings]
            cv2.fillPoly(painted, points, (tier,))
        labels = np.full(grid.shape, UNLABELLED if self.tier else 0)
        for tier in range(OTHER + 1):
            covered = (painted == tier).reshape(rows, _SAMPLES, columns, _SAMPLES).mean((1, 3))
            labels[covered >= 0.5] = tier
        return labels


def list_specimens(recipe: SlideRecipe, data_folder: Path) -> list[Specimen]:
    readers = {"slides": _slides, "folders": _fields, "listed": _listed}
    return [found for data in recipe.data for found in readers[data.layout](data, data_folder)]


def _severity(tier: int) -> int:
    return -1 if tier == OTHER else tier


def _listed(data: Histology, data_folder: Path) -> Iterator[Specimen]:
    """Its cases are not known, so each file stands for one."""
    index = set_folder(data, data_folder) / "index.csv"
    for row in read_table(index, "file", data.column):
        name, kind = row["file"].replace("\\", "/"), row[data.column]
        if name.startswith(data.prefix) and (tier := _tier(data, kind)) is not None:
            yield Specimen(data, index.parent / name, tier, kind, f"{data.name}/{name}", fold=-1)


def _fields(data: Histology, data_folder: Path) -> Iterator[Specimen]:
    if not data.group_pattern and not (set_folder(data, data_folder) / "index.csv").exists():
        raise UserError(f"{data.name} does not name its cases; add an index.csv or a group_pattern")
    for name, entry in list_entries(data, data_folder).items():
        if not entry.classes:
            raise UserError(f"{data.name} has {name} outside any class folder; move it")
        if (tier := _tier(data, entry.classes[0])) is not None:
            assert entry.fold is not None
            yield Specimen(data, entry.file, tier, entry.classes[0], str(entry.group), entry.fold)


def _slides(data: Histology, data_folder: Path) -> Iterator[Specimen]:
    index = set_folder(data, data_folder) / "index.csv"
    folds: dict[str, str] = {}
    for row in read_table(index, "file", "label", "group", "fold"):
        file, group = index.parent / row["file"].replace("\\", "/"), row["group"]
        fold = row["fold"].removesuffix(".0")
        if fold not in map(str, range(FOLDS)) or not group or not row["label"]:
            raise UserError(
                f"{index} must give {row['file']} a label, a group and a fold from 0 to 4; "
                "correct it"
            )
        if folds.setdefault(group, fold) != fold:
            raise UserError(f"{data.name} has the group {group} in two folds; keep it in one")
        if (tier := _tier(data, row["label"])) is None:
            continue
        areas = tuple(_areas(data, file))
        if tier == OTHER or any(_severity(marked) > tier for marked, _ in areas):
            raise UserError(f"{file} has an annotation worse than its label; correct one of them")
        yield Specimen(data, file, tier, row["label"], f"{data.name}/{group}", int(fold), areas)


def _areas(data: Histology, slide: Path) -> Iterator[tuple[int, Polygon]]:
    names = slide.with_suffix(".geojson"), slide.with_name(f"{slide.name}.geojson")
    for path in filter(Path.exists, dict.fromkeys(names)):
        for name, polygon in read_annotations(path):
            if (tier := _tier(data, name)) is not None:
                yield tier, polygon


def _tier(data: Histology, name: str) -> int | None:
    names = {
        plain(theirs): ours for theirs, ours in ({t: t for t in _CLASSES} | data.rename).items()
    }
    if plain(name) not in names:
        raise UserError(
            f"{data.name} has a class {name!r} that is not among {', '.join(TIERS)}; "
            "add it to that set's `rename`"
        )
    return _CLASSES.index(ours) if (ours := names[plain(name)]) else None
