"""Finds overlays by their stillness: the scene moves, and what a processor draws on it does not.

This needs no idea of what text looks like, but it needs the scene to move several times.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from appliance.capture.layout import Layout, Outline, outline_mask
from appliance.capture.screen import Picture
from appliance.geometry import Array, Box, Image, shrink, size_of
from appliance.privacy.insets import SIDE, crisp_edges, insets, within_frames

CELLS = 64
MOVES_TO_SETTLE = 4
_LINGERING_MOVES = 12  # text that passing glare half hides is still there
_EDGE_CONTRAST = 9
_EDGE_TOLERANCE = 0.2
_MOVED_LIKENESS = 0.55
_LOOK_EVERY_S = 0.05
_EDGE_MEMORY, _LASTING_EDGE = 0.75, 0.55  # three moves in a row, or most of many
_NEVER = -1e9


@dataclass(frozen=True, eq=False)
class Overlays:
    """What was known at one frame."""

    layout: Layout
    place: Box
    """The layout's box, in fractions of the screen."""
    overlaid_at: Array
    """For each cell, the last move at which it held an overlay."""
    moves: int = 0
    first_move: int = 0
    """Of this layout."""

    def has_checked(self, earlier: "Overlays") -> bool:
        return self.moves - max(earlier.moves, self.first_move) >= MOVES_TO_SETTLE

    @property
    def settled(self) -> bool:
        """Whether text that has been there all along is known."""
        return self.moves - self.first_move >= MOVES_TO_SETTLE

    def cells_over(self, earlier: "Overlays") -> Array:
        """Those to cover on an earlier picture, with any that the outline has since let go."""
        cells = self.overlaid_at >= earlier.moves - _LINGERING_MOVES
        if earlier.layout is self.layout:
            return np.asarray(cells)
        bare = (outline_mask(self.layout.outline, (CELLS, CELLS)) > 0) & ~cells
        return np.asarray(_moved(bare.astype(np.float32), self.place, earlier.place, 0) == 0)


class OverlayFinder:
    def __init__(self) -> None:
        self._known: Overlays | None = None
        self._looked_s = -np.inf
        self._forget_views()

    def step(self, picture: Picture, time_s: float) -> Overlays:
        if not self._known or picture.layout is not self._known.layout:
            self._known = self._in_layout_of(picture)
            self._forget_views()
        if not picture.repeat and time_s - self._looked_s >= _LOOK_EVERY_S - 1e-6:
            self._looked_s = time_s
            self._known = self._look(picture, self._known)
        return self._known

    def _forget_views(self) -> None:
        self._texture: Array | None = None
        self._runs: Array = np.zeros((), np.int16)
        self._detail: Array = np.zeros((), np.int16)
        self._edges: Array = np.zeros((2, SIDE, SIDE), np.float32)

    def _in_layout_of(self, picture: Picture) -> Overlays:
        shares = np.divide(picture.layout.box, size_of(picture.frame.screen) * 2).tolist()
        place: Box = shares[0], shares[1], shares[2], shares[3]
        if not (known := self._known):
            return Overlays(picture.layout, place, np.full((CELLS, CELLS), _NEVER, np.float32))
        overlaid_at = _moved(known.overlaid_at, known.place, place, _NEVER)
        return Overlays(picture.layout, place, overlaid_at, known.moves, known.moves)

    def _look(self, picture: Picture, known: Overlays) -> Overlays:
        pixels, grey, within = picture.pixels, picture.grey, inner_mask(picture.layout.outline)
        if len(grey) != SIDE:
            pixels, grey = shrink(pixels, (SIDE, SIDE)), shrink(grey, (SIDE, SIDE))
        local = cv2.blur(grey, (5, 5))
        # Clipped, so that the scene's faint texture outweighs a few bold letters.
        texture = _signed_difference(local, cv2.blur(grey, (15, 15)), within)[::2, ::2].clip(-3, 3)
        texture = texture.astype(np.float32).ravel()
        texture /= np.linalg.norm(texture) + 1e-6
        if self._texture is not None and texture @ self._texture > _MOVED_LIKENESS:
            return known
        self._texture = texture

        detail = _signed_difference(grey, local, within)
        strength = np.abs(detail)
        unchanged = np.abs(detail - self._detail) < _EDGE_TOLERANCE * strength
        run = (self._runs * unchanged + 1).clip(max=MOVES_TO_SETTLE)
        self._runs, self._detail = run * (strength >= _EDGE_CONTRAST), detail
        standing = (self._runs == MOVES_TO_SETTLE).astype(np.uint8)
        cells = cell_shares(standing)
        # Letters come in rows, and lone specks are chance.
        overlaid = (cells > 0) & (cv2.blur(cells, (3, 1)) > 0.09)

        self._edges *= _EDGE_MEMORY
        self._edges += np.float32(1 - _EDGE_MEMORY) * crisp_edges(pixels, within)
        framed = insets(self._edges >= _LASTING_EDGE, within, lasting=True)
        overlaid |= cell_shares(framed | within_frames(standing)) > 0
        moves = known.moves + 1
        overlaid_at = np.where(overlaid, np.float32(moves), known.overlaid_at)
        return replace(known, moves=moves, overlaid_at=overlaid_at)


@lru_cache(maxsize=4)
def inner_mask(outline: Outline) -> Image:
    """Clear of the picture's own edge, and of the rim that is never stored."""
    mask = outline_mask(outline, (SIDE, SIDE))
    return cv2.erode(mask, np.ones((13, 13)), borderValue=(0,))


def cell_shares(marked: Array) -> Array:
    return cv2.resize(marked.astype(np.float32), (CELLS, CELLS), interpolation=cv2.INTER_AREA)


def _moved(cells: Array, source: Box, target: Box, beyond: float) -> Array:
    """The same places on the screen, as the cells of another box."""
    start, size = np.array(source[:2]), np.subtract(source[2:], source[:2])
    scale = np.subtract(target[2:], target[:2]) / size
    shift = CELLS * (target[:2] - start) / size + (scale - 1) / 2
    return cv2.warpAffine(
        cells,
        np.column_stack([np.diag(scale), shift]),
        (CELLS, CELLS),
        flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP,
        borderValue=(beyond,),
    )


def _signed_difference(a: Image, b: Image, within: Image) -> Array:
    return np.where(within > 0, a.astype(np.int16) - b, 0)
