"""Decides which pictures may leave memory. It judges presence and overlays, and nothing else."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from appliance.capture.layout import Layout
from appliance.capture.screen import Picture
from appliance.exam.observation import Presence
from appliance.geometry import Array, Image, Size, shrink
from appliance.privacy.clean import CleanPicture
from appliance.privacy.overlays import OverlayFinder, Overlays
from appliance.privacy.permit import PERMIT
from appliance.privacy.presence import Moment, PresenceLog
from appliance.privacy.redaction import Redactor
from appliance.privacy.withheld import Withheld

PROMPT_S = 1.0
_MOST_COVERED = 0.8
_SECOND_OPINION_EVERY_S = 0.1

T = TypeVar("T")
Verdict = CleanPicture | Withheld | None
"""None until enough has been seen of what came after."""


@dataclass(eq=False)
class _Check:
    time_s: float
    moment: Moment
    overlays: Overlays
    full: Array | Withheld | None = None
    prompt: Array | Withheld | None = None
    """Each is the cells to cover, or why the picture is withheld."""

    def refuse(self, reason: Withheld) -> None:
        self.full, self.prompt = reason, reason if self.prompt is None else self.prompt


class Candidate:
    """One picture, which is given out only once the gate has passed it."""

    def __init__(self, gate: "Gate", check: _Check, picture: Picture, side: int = 0) -> None:
        self._gate, self._check, self._layout = gate, check, picture.layout
        self._picture = None if side else picture
        self._pixels = (
            picture.unmasked(side) if side else self._layout.unmasked(picture.frame.screen)
        )
        width, height = self._layout.size
        self._size = (2 * round(side * width / height / 2), side) if side else (width, height)

    @property
    def presence(self) -> Presence:
        """Of this picture alone, with any second opinion."""
        return self._check.moment.presence

    def smaller(self, height: int) -> "Candidate":
        """A copy that does not keep the whole screen in memory."""
        return Candidate(self._gate, self._check, self._picture, height) if self._picture else self

    def verdict(self) -> Verdict:
        """It waits until the scene has moved, however long that takes."""
        return self._cleaned(self._check.full)

    def verdict_without_waiting(self) -> Verdict:
        """It waits PROMPT_S at most, and then goes by the overlays that are already known."""
        return self._cleaned(self._check.prompt)

    def _cleaned(self, cells: Array | Withheld | None) -> Verdict:
        if cells is None or isinstance(cells, Withheld):
            return cells
        develop = partial(_mask_and_redact, self._gate.redactor, self._layout, self._pixels, cells)
        return CleanPicture(develop, self._size, self._gate.simulated, PERMIT)


class Gate:
    """Give it every frame. Candidates are decided as later frames come."""

    def __init__(
        self, second_opinion: Callable[[Picture], Presence] | None, simulated: bool = False
    ) -> None:
        """Unless `step` is given graded presence, a graded pack must give a `second_opinion`."""
        self.redactor, self.simulated = Redactor(), simulated
        self._second_opinion, self._opinion = second_opinion, (-math.inf, Presence.UNSURE)
        self._finder, self._log = OverlayFinder(), PresenceLog()
        self._latest: Candidate | None = None
        self._overlays: Overlays | None = None
        self._awaiting_presence: deque[_Check] = deque()
        self._awaiting_moves: deque[_Check] = deque()
        self._awaiting_prompt: deque[_Check] = deque()

    def step(self, picture: Picture | None, presence: Presence, time_s: float) -> Candidate | None:
        """A repeat gives the picture as it first came, before anything could be typed over it."""
        if picture is None:
            self._latest = None
        else:
            self._overlays = self._finder.step(picture, time_s)
            if not (picture.repeat and self._latest):
                self._latest = self._admit(picture, presence, time_s, self._overlays)
        if self._overlays:
            self._decide(time_s, self._overlays)
        return self._latest

    def _admit(
        self, picture: Picture, presence: Presence, time_s: float, overlays: Overlays
    ) -> Candidate:
        if self._second_opinion and presence is Presence.INSIDE:
            if picture.cut or time_s - self._opinion[0] >= _SECOND_OPINION_EVERY_S:
                self._opinion = time_s, self._second_opinion(picture)
            presence = self._opinion[1]
        moment = self._log.add(time_s, presence, picture.cut or not self._latest)
        check = _Check(time_s, moment, overlays)
        if presence is Presence.INSIDE:
            self._awaiting_presence.append(check)
            self._awaiting_prompt.append(check)
        else:
            check.refuse(Withheld.OUTSIDE if presence is Presence.OUTSIDE else Withheld.UNSURE)
        return Candidate(self, check, picture)

    def _decide(self, now_s: float, known: Overlays) -> None:
        while self._awaiting_presence and self._log.has_followed(self._awaiting_presence[0].moment):
            check = self._awaiting_presence.popleft()
            if self._log.is_surely_inside(check.moment):
                self._awaiting_moves.append(check)
            else:
                check.refuse(Withheld.UNSURE)
        while self._awaiting_moves and known.has_checked(self._awaiting_moves[0].overlays):
            check = self._awaiting_moves.popleft()
            check.full = _cells(known, check)
            check.prompt = check.full if check.prompt is None else check.prompt
        while self._awaiting_prompt and now_s - self._awaiting_prompt[0].time_s >= PROMPT_S:
            check = self._awaiting_prompt.popleft()
            if check.prompt is None:
                check.prompt = self._verdict_so_far(check, known)

    def _verdict_so_far(self, check: _Check, known: Overlays) -> Array | Withheld:
        undecided = check in self._awaiting_presence  # as when the picture has since been frozen
        if undecided and not (self._latest and self._log.is_surely_inside(check.moment)):
            return Withheld.UNSURE
        return _cells(known, check) if known.settled else Withheld.UNCHECKED


def decided(waiting: list[tuple[T, Candidate]]) -> Iterator[tuple[T, CleanPicture | None]]:
    """Take from the front of the list each item whose picture has its verdict. None is withheld."""
    while waiting and (verdict := waiting[0][1].verdict()):
        yield waiting.pop(0)[0], verdict if isinstance(verdict, CleanPicture) else None


def _cells(known: Overlays, check: _Check) -> Array | Withheld:
    cells = known.cells_over(check.overlays)
    return Withheld.COVERED if np.mean(cells) > _MOST_COVERED else cells


def _mask_and_redact(
    redactor: Redactor, layout: Layout, pixels: Image, cells: Array, size: Size
) -> Image:
    mask = layout.without_rim.mask
    return mask(redactor.redact(mask(shrink(pixels, size)), layout.outline, cells))
