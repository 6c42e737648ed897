"""Finds overlays by their stillness: the scene moves, and what a processor draws on it does not.

This needs no idea of what text looks like, but it needs time. A picture is vouched for only once
the scene has moved several times since, which is what `Watch` and `Escrow` keep account of.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import cv2
import numpy as np

from appliance.capture.layout import Layout, outline_mask
from appliance.capture.screen import Picture
from appliance.exam.observation import Presence
from appliance.geometry import Array, Image, size_of

CELLS = 64
MOVES_TO_SETTLE = 4
_LINGERING_MOVES = 12  # text that passing glare half hides is still there
_EDGE_CONTRAST = 9
_EDGE_TOLERANCE = 0.2
_MOVED_LIKENESS = 0.55
_LOOK_EVERY_S = 0.05

T = TypeVar("T")


@dataclass(frozen=True)
class Watch:
    """What was known of overlays at one frame."""

    time_s: float = 0.0
    inside: bool = False
    stretch: int = 0
    """Goes up when the layout changes or the scope leaves the body. Nothing is vouched across."""
    moves: int = 0
    settled: bool = False
    """The scene has moved enough, since this layout was found, for standing text to be known."""
    overlaid_at: Array | None = None
    """For each cell, the last move at which it held an overlay."""

    def overlay_since(self, earlier: "Watch") -> Array:
        assert self.overlaid_at is not None
        return np.asarray(self.overlaid_at >= earlier.moves - _LINGERING_MOVES)


class StillnessWatcher:
    def __init__(self) -> None:
        self._watch = Watch()
        self._layout: Layout | None = None
        self._looked_s = self._first_move = 0.0
        self._texture: Array | None = None
        self._runs: Array = np.zeros(())
        self._detail: Array = np.zeros(())

    def step(self, picture: Picture | None, presence: Presence, time_s: float) -> Watch:
        watch = replace(self._watch, time_s=time_s, inside=presence is Presence.INSIDE)
        if picture is None or presence is Presence.OUTSIDE:
            watch = replace(watch, stretch=watch.stretch + 1)
        if picture and picture.layout is not self._layout:
            self._layout, self._texture, self._first_move = picture.layout, None, watch.moves
            self._runs = np.zeros(picture.grey.shape, np.int16)
            unknown = np.full((CELLS, CELLS), -np.inf)
            watch = replace(watch, stretch=watch.stretch + 1, settled=False, overlaid_at=unknown)
        if picture and not picture.repeat and time_s - self._looked_s >= _LOOK_EVERY_S - 1e-6:
            self._looked_s = time_s
            watch = self._look(picture, watch)
        self._watch = watch
        return watch

    def _look(self, picture: Picture, watch: Watch) -> Watch:
        grey = picture.grey
        within = cv2.erode(outline_mask(picture.layout.outline, size_of(grey)), np.ones((9, 9)))
        local = cv2.blur(grey, (5, 5))
        # Clipped, so that the scene's faint texture outweighs a few bold letters.
        texture = _signed_difference(local, cv2.blur(grey, (15, 15)), within)[::2, ::2].clip(-3, 3)
        texture = texture.astype(np.float32).ravel()
        texture /= np.linalg.norm(texture) + 1e-6
        if self._texture is not None and texture @ self._texture > _MOVED_LIKENESS:
            return watch
        self._texture = texture

        detail = _signed_difference(grey, local, within)
        strength = np.abs(detail)
        unchanged = np.abs(detail - self._detail) < _EDGE_TOLERANCE * strength
        run = (self._runs * unchanged + 1).clip(max=MOVES_TO_SETTLE)
        self._runs, self._detail = run * (strength >= _EDGE_CONTRAST), detail
        standing = (self._runs == MOVES_TO_SETTLE).astype(np.float32)
        cells = cv2.resize(standing, (CELLS, CELLS), interpolation=cv2.INTER_AREA)
        # Letters come in rows, and lone specks are chance.
        overlaid = (cells > 0) & (cv2.blur(cells, (3, 1)) > 0.09)
        moves = watch.moves + 1
        assert watch.overlaid_at is not None
        return replace(
            watch,
            moves=moves,
            settled=moves - self._first_move >= MOVES_TO_SETTLE,
            overlaid_at=np.where(overlaid, moves, watch.overlaid_at),
        )


def _signed_difference(a: Image, b: Image, within: Image) -> Array:
    return (a.astype(np.int16) - b) * (within > 0)


class Escrow(Generic[T]):
    """Holds what is bound for the disk, in order, until later frames have vouched for it."""

    def __init__(self, patience_s: float = float("inf")) -> None:
        self._patience_s = patience_s
        self._held: deque[tuple[T, Watch]] = deque()

    @property
    def is_empty(self) -> bool:
        return not self._held

    def hold(self, item: T, watch: Watch) -> None:
        self._held.append((item, watch))

    def release(self, now: Watch, final: bool = False) -> Iterator[tuple[T, Array | None]]:
        """Yield each decided item with the cells to blank, or None if it may not be stored.

        An item that outwaits its patience passes on what is known, if anything is.
        """
        while self._held:
            item, then = self._held[0]
            if not then.inside or then.stretch != now.stretch:
                passes = False
            elif now.moves - then.moves >= MOVES_TO_SETTLE:
                passes = True
            elif now.time_s - then.time_s >= self._patience_s:
                passes = now.settled
            elif final:
                passes = False
            else:
                return
            self._held.popleft()
            yield item, now.overlay_since(then) if passes else None
