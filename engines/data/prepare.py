"""Turns examples into the tensors that training draws from."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from functools import cache, partial
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from appliance.capture.layout import Layout
from appliance.clinical.anatomy import SITE_REGIONS
from appliance.geometry import Array, Box, shrink, size_of
from appliance.inference.heads import graph_input
from appliance.terminal import track
from engines.data.example import Example, open_picture
from engines.data.recipe import Recipe
from engines.data.vocabulary import CLASSES

MOST_BOXES = 12
STRIDE = 8
"""Pixels to a cell of the lesion branch's maps, and of the masks that teach it."""
_ZOOM_ROOM = 1.25
_MASK_SIDE = 64


T = TypeVar("T", bound="Tensors")


@dataclass(frozen=True)
class Tensors:
    """Every field is a tensor with the same rows."""

    def rows(self: T, index: Tensor) -> T:
        return type(self)(*(getattr(self, field.name)[index] for field in fields(self)))

    def joined(self: T, other: T) -> T:
        names = (field.name for field in fields(self))
        return type(self)(*(torch.cat([getattr(self, n), getattr(other, n)]) for n in names))

    def to(self: T, device: torch.device) -> T:
        return type(self)(*(getattr(self, field.name).to(device) for field in fields(self)))


@dataclass(frozen=True)
class Batch(Tensors):
    """Pictures with all that is known of them, a row for each."""

    pictures: Tensor
    """RGB, channels last, from 0 to 255."""
    view: Tensor
    """Which classes are allowed. With all allowed, a head learns nothing from the picture."""
    light: Tensor
    site: Tensor
    boxes: Tensor
    """In fractions of the picture."""
    labels: Tensor
    """Each box's lesion label, or -1 for an empty place."""
    searched: Tensor
    masks: Tensor
    outlined: Tensor
    """For each lesion label, whether its mask is complete."""


def whole_regions(site: Tensor) -> Tensor:
    """Site labels that also allow every other station of the same region."""
    return site.float() @ _same_region(site.device) > 0


@cache
def _same_region(device: torch.device) -> Tensor:
    regions = [SITE_REGIONS.get(site, site) for site in CLASSES["site"]]
    return torch.tensor([[float(a == b) for a in regions] for b in regions], device=device)


def in_fractions(box: Box, layout: Layout) -> Box:
    edges = np.subtract(box, layout.box[:2] * 2) / (layout.size * 2)
    left, top, right, bottom = edges.clip(0, 1).tolist()
    return left, top, right, bottom


def prepare(examples: Sequence[Example], recipe: Recipe, side: int | None = None) -> Batch:
    side = side or round(recipe.network.input_size * _ZOOM_ROOM)
    columns: list[Array] = []  # filled in place, since stacking would need the memory twice
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        rows = pool.map(partial(_row, recipe=recipe, side=side), examples)
        for number, row in enumerate(track(rows, "Reading", len(examples))):
            columns = columns or [np.empty((len(examples), *x.shape), x.dtype) for x in row]
            for column, values in zip(columns, row, strict=True):
                column[number] = values
    return Batch(*map(torch.from_numpy, columns))


def damped_weights(kinds: Sequence[Hashable]) -> Tensor:
    """A weight for each, so that a kind comes up by the square root of its count."""
    counts = Counter(kinds)
    return torch.tensor([counts[kind] ** -0.5 for kind in kinds])


def sampling_weights(examples: Sequence[Example], shares: Mapping[str, float]) -> Tensor:
    """Each set gets its share of a batch. Within it, rare regions and short videos count more."""
    kinds = [
        (e.data_set, e.rate_hz and e.group, frozenset(map(SITE_REGIONS.get, e.allowed("site"))))
        for e in examples
    ]
    weights = damped_weights(kinds)
    for name, share in shares.items():
        members = torch.tensor([example.data_set == name for example in examples])
        weights[members] *= share / weights[members].sum()
    return weights


def _row(example: Example, recipe: Recipe, side: int) -> list[Array]:
    screen, layout = open_picture(example.source)
    left, top, right, bottom = layout.box
    boxes, labels = np.zeros((MOST_BOXES, 4), np.float32), np.full(MOST_BOXES, -1)
    masks = np.zeros((len(recipe.lesions), _MASK_SIDE, _MASK_SIDE), np.uint8)
    # Past the most that fit, the boxes are no longer all there is.
    searched = example.searched.difference(box.label for box in example.annotations[MOST_BOXES:])
    for slot, found in enumerate(example.annotations[:MOST_BOXES]):
        boxes[slot] = in_fractions(found.box, layout)
        labels[slot] = recipe.lesions.index(found.label)
        if found.mask:
            mask = found.mask.read(size_of(screen))
            small = shrink(mask[top:bottom, left:right], (_MASK_SIDE, _MASK_SIDE))
            masks[labels[slot]] = np.maximum(masks[labels[slot]], small)
    unmasked = {found.label for found in example.annotations if not found.mask}
    return [
        graph_input(layout.cut(screen, (side, side)))[0],
        *(np.isin(names, list(example.allowed(head))) for head, names in CLASSES.items()),
        boxes,
        labels,
        np.isin(recipe.lesions, list(searched)),
        masks,
        np.isin(recipe.lesions, list(searched - unmasked)),
    ]
