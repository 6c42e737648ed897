"""The threads: capture, analysis, the annotated video, and drawing on the caller's own."""

import ctypes
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import Any

from appliance.capture.frame import Frame, Source
from appliance.capture.screen import Picture
from appliance.control.inputs import KEYS
from appliance.control.messages import Counts
from appliance.exam.events import Status
from appliance.language.phrase import Phrase
from appliance.overlay.monitor import CLOSED, Monitor
from appliance.overlay.painter import Painter
from appliance.overlay.scene import Scene
from appliance.overlay.video import AnnotatedVideo
from appliance.pipeline.analysis import Analysis
from appliance.pipeline.captured_frame import CapturedFrame
from appliance.pipeline.display import Display
from appliance.pipeline.realtime_replay import paced
from appliance.pipeline.timings import Durations
from appliance.system.slot import Slot, SlotClosedError
from appliance.system.workers import Worker

_TICK_S = 0.1
_SLACK = 2  # with none, a core idles whenever one stage has a slow frame
_NO_FRAMES_S = 0.5
_LONGEST_WAIT_S = 0.04  # for analysis, before the picture goes on without it
_ABANDON_AFTER_S = 3.0
_TRIM_EVERY_S = 0.5
_MOST_UNDER_WAY = 4  # frames that are neither drawn nor dropped yet
_LATENCIES_MS = 8, 12, 17, 25, 33, 50, 100, 250, 1000
_LIBC = ctypes.CDLL(None)


class Loop:
    """In real time the newest frame wins at each hand-over. Otherwise every frame is handled."""

    def __init__(
        self,
        source: Source,
        analysis: Analysis,
        painter: Painter | None,
        realtime: bool,
        monitor: Monitor | None = None,
        video: AnnotatedVideo | None = None,
    ) -> None:
        self._source, self._analysis, self._painter = source, analysis, painter
        self._realtime, self._monitor, self._video = realtime, monitor, video
        queue_size = 0 if realtime else _SLACK
        self._frames: Slot[CapturedFrame] = Slot(queue_size, CapturedFrame.in_place_of)
        self._scenes: Slot[Scene | Picture] = Slot(queue_size, _unless_a_scene_waits)
        self._for_video: Slot[Scene] = Slot(queue_size)
        self._stopping = analysis.controls.stopping
        self._warm = threading.Event()
        self._errors: list[BaseException] = []
        self.timings, self.latency = analysis.timings, Durations()
        self.captured = self.drawn = self._dropped = 0
        self.fps = self._first_drawn_s = 0.0
        self._display = Display()
        self._newest: CapturedFrame | None = None
        self._wait_s = min(max(_LONGEST_WAIT_S, 1.2 / (source.rate_hz or 1)), _TICK_S)
        self._beats = dict.fromkeys(("capture", "analyse", "draw"), 0)

    @property
    def scene(self) -> Scene | None:
        """How things stand now."""
        latest = self._analysis.latest
        return latest.stalled() if latest and self._display.stalled else latest

    def counts(self) -> Counts:
        self._dropped = max(self._dropped, self.captured - self.drawn - _MOST_UNDER_WAY)
        return Counts(
            captured=self.captured,
            dropped=self._dropped,
            drawn_within_s=self.latency.within(_LATENCIES_MS),
            latency_sum_s=self.latency.sum_s,
        )

    def has_progressed(self) -> bool:
        """Whether every stage has gone round since this last said so."""
        if not all(self._beats.values()) or self._analysis.needs_a_restart:
            return False
        self._beats = dict.fromkeys(self._beats, 0)
        return True

    @property
    def stopped(self) -> bool:
        return self._stopping.is_set()

    def stop(self) -> None:
        self._stopping.set()

    def run(self, on_frame: Callable[[int], None] = lambda captured: None) -> None:
        """Run to the source's end. Whatever goes wrong, the exam in progress is kept."""
        workers = [self._start(self._capture, self._frames)]
        workers.append(self._start(self._analyse, self._frames, self._scenes, self._for_video))
        if self._video:
            workers.append(self._start(self._encode, self._for_video))
            self._analysis.watched.append(workers[-1])
        self._first_drawn_s = started_s = time.perf_counter()
        self._guarded(lambda: self._draw(on_frame), self._scenes)
        for worker in workers:
            if worker is workers[-1] and self._video:
                self._for_video.close()  # analysis would have, unless it was abandoned
            while worker.is_alive and not self.stopped:
                worker.beat()
                worker.join(_TICK_S)
            worker.beat()
            worker.join(_ABANDON_AFTER_S)
        ended_s = time.perf_counter()
        # The first frame opens the source and loads fonts, which is start-up.
        steady = (self.drawn - 1) / (ended_s - self._first_drawn_s)
        self.fps = steady if self.drawn > 1 else self.drawn / (ended_s - started_s)
        status: Status = "interrupted" if self.stopped else "finished"
        reason = "error" if self._errors else "stopped" if self.stopped else "input_ended"
        self._analysis.finish(status, reason)
        if self._errors:
            raise self._errors[0]

    def _start(self, work: Callable[[Worker], None], *slots: Slot[Any]) -> Worker:
        """The screen shows a hang in capture as no signal, and one in analysis as a stall."""
        name = work.__name__.strip("_")
        return Worker(
            Phrase("{name} stage", name=name),
            lambda worker: self._guarded(lambda: work(worker), *slots),
            heavy=name == "encode",
        ).start()

    def _guarded(self, work: Callable[[], None], *slots: Slot[Any]) -> None:
        """A stage that ends closes its slots, which ends its neighbours in turn."""
        try:
            with suppress(SlotClosedError):
                work()
        except BaseException as error:
            self._errors.append(error)
            self.stop()
        finally:
            for slot in slots:
                slot.close()

    def _capture(self, _: Worker) -> None:
        frames = self._timed(self._source.frames())
        if self._realtime and not self._is_live:
            frames = paced(frames, self._warm, self._stopping)
        for frame in frames:
            self._beats["capture"] += 1
            if self.stopped:
                return
            if frame:
                # A card's frames that were passed over in its queue leave gaps in the numbers.
                self.captured = 1 + (frame.number if self._is_live else self.captured)
                self._newest = self._analysis.receive(frame)
                self._frames.put(self._newest)

    def _timed(self, frames: Iterator[Frame | None]) -> Iterator[Frame | None]:
        for frame in frames:
            if frame:
                self.timings.stages["convert"].add(time.perf_counter() - frame.received_s)
            yield frame

    def _analyse(self, _: Worker) -> None:
        # With no frames, the source's clock is carried on from the last one by ours.
        offset_s, latest_s, time_s = 0.0, time.monotonic(), float("-inf")
        while True:
            captured_frame = self._frames.take(_TICK_S if self._realtime else None)
            self._beats["analyse"] += 1
            if captured_frame:
                frame, latest_s = captured_frame.frame, time.monotonic()
                offset_s, time_s = frame.time_s - latest_s, max(time_s, frame.time_s)
                if self._realtime and captured_frame.picture:
                    self._scenes.put(captured_frame.picture)  # to be scaled while it is analysed
                scene = self._analysis.step(captured_frame, time_s)
            elif time.monotonic() - latest_s >= _NO_FRAMES_S and (self.captured or self._is_live):
                time_s = time.monotonic() + offset_s
                scene = self._analysis.step_without_frame(time_s)
            else:
                continue
            self._scenes.put(scene)
            if self._video:
                self._for_video.put(scene)

    @property
    def _is_live(self) -> bool:
        return self._source.origin == "live"

    def _encode(self, worker: Worker) -> None:
        assert self._video
        with closing(self._video):
            while True:
                with worker.waiting():
                    scene = self._for_video.take()
                if scene:
                    with self.timings.of("video"):
                        self._video.add(scene)

    def _draw(self, on_frame: Callable[[int], None]) -> None:
        display, trim_s = self._display, 0.0
        while True:
            if isinstance(analysed := self._scenes.take(self._wait_s), Picture):
                if self._painter:
                    with self.timings.of("scale"):
                        self._painter.picture_area.prepare(analysed)
                continue
            if self.stopped and not analysed:
                return  # a backend that hangs never closes its slot
            self._beats["draw"] += 1
            now_s = time.monotonic()
            scene = display.step(analysed, self._newest, now_s) if self._realtime else analysed
            if display.stalled:
                self._analysis.faults.note_stall()
            if scene:
                self._show(scene, analysed.received_s if analysed else None)
                on_frame(self.captured)
            # Frames and clips leave the heap in pieces that are seldom used again.
            if now_s >= trim_s:
                _LIBC.malloc_trim(0)
                trim_s = now_s + _TRIM_EVERY_S

    def _show(self, scene: Scene, received_s: float | None) -> None:
        with self.timings.of("overlay"):
            canvas = self._painter.draw(scene, scene.picture) if self._painter else None
        if received_s is not None:
            if not self.drawn:
                self._first_drawn_s = time.perf_counter()
                self._warm.set()
            self.drawn += 1
            self.latency.add(time.perf_counter() - received_s)
        for key in self._monitor.show(canvas) if self._monitor and canvas is not None else ():
            if key in KEYS:
                self._analysis.controls.act(KEYS[key])
            elif key == CLOSED:
                self.stop()


def _unless_a_scene_waits(new: Scene | Picture, waiting: Scene | Picture) -> Scene | Picture:
    return waiting if isinstance(new, Picture) and isinstance(waiting, Scene) else new
