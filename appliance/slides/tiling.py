"""Lays a grid of tiles over a section, and finds those that hold tissue."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import cv2
import numpy as np

from appliance.geometry import Array, Box, Image
from appliance.slides.sections import Section

TILE = 224
MPP = 1.0
"""10x."""
LEAST_TISSUE = 0.2
_SLIVER = 0.05  # of a tile: too little to be worth another row
_SURVEY = 14  # pixels a tile, which is a pyramid's level of 16
_BLOCK = 16
_LEAST_STAIN = 10

Cell = tuple[int, int]
"""Row and column."""


@dataclass(frozen=True)
class Grid:
    """Cells divide the section evenly. A cell's tile may overlap the next, but never the edge."""

    section: Section

    @cached_property
    def shape(self) -> tuple[int, int]:
        columns, rows = (
            max(1, math.ceil(side / span - _SLIVER))
            for side, span in zip(self.section.size, self._span, strict=True)
        )
        return rows, columns

    def box(self, cell: Cell, rows: int = 1, columns: int = 1) -> Box:
        width, height = self.section.size[0] / self.shape[1], self.section.size[1] / self.shape[0]
        top, left = cell
        return left * width, top * height, (left + columns) * width, (top + rows) * height

    def around(self, cell: Cell, span: tuple[float, float]) -> Box:
        """A box of that size about a cell, moved or cut so as to lie within the section."""
        box, size = self.box(cell), self.section.size
        width, height = min(span[0], size[0]), min(span[1], size[1])
        left = min(max((box[0] + box[2] - width) / 2, 0), size[0] - width)
        top = min(max((box[1] + box[3] - height) / 2, 0), size[1] - height)
        return left, top, left + width, top + height

    def tile(self, cell: Cell) -> Image:
        """A field smaller than a tile is mirrored to fill it, which keeps its scale."""
        box = self.around(cell, self._span)
        width, height = (
            max(1, round(TILE * (box[axis + 2] - box[axis]) / self._span[axis])) for axis in (0, 1)
        )
        pixels = self.section.read(box, (width, height))
        return cv2.copyMakeBorder(pixels, 0, TILE - height, 0, TILE - width, cv2.BORDER_REFLECT)

    def tissue(self, pause: Callable[[], None] = lambda: None) -> Array:
        """The share of each cell that is stained, or 0 where that is too little to judge."""
        shares = np.zeros(self.shape, np.float32)
        for top, left in block_corners(self.shape, _BLOCK):
            pause()
            block = shares[top : top + _BLOCK, left : left + _BLOCK]
            rows, columns = block.shape
            survey = self.section.read(
                self.box((top, left), rows, columns), (columns * _SURVEY, rows * _SURVEY)
            )
            block[:] = stained(survey).reshape(rows, _SURVEY, columns, _SURVEY).mean((1, 3))
        covered = np.minimum(np.divide(self.section.size, self._span), 1).prod()
        shares[shares * covered < LEAST_TISSUE] = 0
        return shares

    @property
    def _span(self) -> tuple[float, float]:
        across, down = self.section.mpp or (MPP, MPP)
        return TILE * MPP / across, TILE * MPP / down


def stained(pixels: Image) -> Array:
    """Haematoxylin and eosin both absorb green. Glass, dust, and black or green ink do not."""
    red, green, blue = np.moveaxis(pixels.astype(np.float32), -1, 0)
    # Against the pixel's own brightness, so that a dimly lit field still counts.
    brightest = np.maximum(red, blue)
    return np.asarray((brightest - green) * 255 > _LEAST_STAIN * np.maximum(brightest, 128))


def block_corners(shape: tuple[int, ...], side: int) -> Iterator[Cell]:
    return product(range(0, shape[0], side), range(0, shape[1], side))


def tissue_cells(tissue: Array) -> list[Cell]:
    """Block by block, so that OpenSlide's cache still holds what neighbours share."""
    cells = [(row, column) for row, column in np.argwhere(tissue).tolist()]
    return sorted(cells, key=lambda cell: (cell[1] // _BLOCK, cell))
