"""A short clip of each finding, from just before it was found to just after."""

import tempfile
from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import cv2

from appliance.capture.layout import Layout
from appliance.capture.redaction import FINDER_SIDE
from appliance.capture.screen import Picture
from appliance.capture.stillness import Escrow, Watch
from appliance.exam.events import Attachment, finding_subject
from appliance.exam.view import View
from appliance.geometry import Array, Image
from appliance.overlay.encoder import Encoder
from appliance.records.recorder import Recorder

_RATE_HZ = 12.5
_BEFORE_S, _AFTER_S = 1.0, 1.5
_SHORTEST_S = 0.5
_MOST_AT_ONCE = 4
_X264 = {"preset": "superfast", "tune": "zerolatency", "threads": "1"}  # looking ahead costs 20 MB

Cleaner = Callable[[Image, Array], Image]
"""Takes the text out of a picture, given the cells that stood still."""


@dataclass(frozen=True)
class _Held:
    time_s: float
    layout: Layout
    pixels: Image
    watch: Watch


@dataclass
class _Clip:
    ends_s: float
    escrow: Escrow[_Held] = field(default_factory=Escrow)
    passed: list[tuple[_Held, Array]] = field(default_factory=list)


class Clips:
    """One exam's. Each frame passes the checks that a photo does, or is left out."""

    def __init__(self, recorder: Recorder, clean: Cleaner, simulated: bool) -> None:
        self._recorder, self._clean, self._simulated = recorder, clean, simulated
        self._ring: deque[_Held] = deque(maxlen=round(_BEFORE_S * _RATE_HZ) + 1)
        self._open: dict[int, _Clip] = {}
        self._stored: set[int] = set()
        self._tick = -1

    def step(self, view: View, picture: Picture | None, watch: Watch) -> None:
        now_s, tick = view.elapsed_s, int(watch.time_s * _RATE_HZ)
        if picture and watch.inside and not picture.repeat and tick > self._tick:
            # Masking and text removal wait until a frame is known to be wanted.
            held = _Held(now_s, picture.layout, picture.unmasked(FINDER_SIDE), watch)
            self._ring.append(held)
            self._tick = tick
            for clip in self._open.values():
                if now_s <= clip.ends_s:
                    clip.escrow.hold(held, watch)
        for mark in view.marks:
            wanted = mark.number not in self._stored and mark.number not in self._open
            if mark.number and wanted and len(self._open) < _MOST_AT_ONCE:
                clip = self._open[mark.number] = _Clip(now_s + _AFTER_S)
                for held in self._ring:
                    if now_s - held.time_s <= _BEFORE_S:
                        clip.escrow.hold(held, held.watch)
        for number, clip in list(self._open.items()):
            clip.passed += [
                (h, cells) for h, cells in clip.escrow.release(watch) if cells is not None
            ]
            if now_s > clip.ends_s and clip.escrow.is_empty and self._recorder.has_room:
                self._store(number)

    def close(self) -> None:
        """Keep what has passed of the clips that the exam's end cut short."""
        for number in list(self._open):
            self._store(number)
        self._ring.clear()

    def _store(self, number: int) -> None:
        frames = self._open.pop(number).passed
        if frames and (length_s := frames[-1][0].time_s - frames[0][0].time_s) >= _SHORTEST_S:
            self._stored.add(number)
            clip = Attachment(
                frames[0][0].time_s, "clip", finding_subject(number), duration_s=length_s
            )
            self._recorder.add_attachment(clip, partial(self._develop, frames))

    def _develop(self, frames: list[tuple[_Held, Array]]) -> bytes:
        first = frames[0][0]
        size = 2 * round(FINDER_SIDE * first.layout.size[0] / first.layout.size[1] / 2), FINDER_SIDE
        with tempfile.NamedTemporaryFile() as file:
            path = Path(file.name)
            with closing(Encoder(path, size, _RATE_HZ, self._simulated, **_X264)) as encoder:
                for held, cells in frames:
                    masked = held.layout.without_rim.mask(cv2.resize(held.pixels, size))
                    encoder.write(self._clean(masked, cells), held.time_s - first.time_s)
            return path.read_bytes()
