"""Exams back to back through the live pipeline, each with a fault. Prints what happened as JSON.

    unshare -rm xvfb-run python -m tests.daemon.soak FOLDER [EXAMS]

It mounts a small disk of its own on FOLDER. The phantom is hurried through, and runs in real time
only while a fault is being waited for.
"""

import json
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from itertools import count, cycle
from pathlib import Path

import numpy as np
import psutil

from appliance.capture.frame import Frame
from appliance.exam.view import Phase
from appliance.export.backup import back_up
from appliance.export.restore import restore
from appliance.inference import backend_supervisor
from appliance.inference.backend import CpuBackend
from appliance.overlay.monitor import Monitor
from appliance.overlay.painter import Painter
from appliance.pipeline.assembly import Sinks, assemble
from appliance.records import recorder
from appliance.records.verify import verify_record
from appliance.settings.reading import load_settings
from tests.fakes import PtyLight, colour_bars, exams, phantom_at, small, until

CONFIG = """
data_dir = "disk/record"
lamp.port = "{folder}/lamp"
exam.end_after_s = 1.2
storage = {{ warn_gb = 0.02, clips_gb = 0.01, photos_gb = 0.005 }}
"""
PARTS = {
    "throws": "analysis", "nan": "analysis", "hangs": "analysis", "overload": "analysis",
    "full": "record", "read_only": "record", "corrupt": "record",
    "monitor": "monitor", "lamp": "lamp", "bars": "video",
}  # fmt: skip
CORRUPT_EVERY = 40
HURRIED_S = 0.125


def shell(*command):
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


class Rig:
    origin, rate_hz, frame_count, fault = "live", 30, None, None

    def __init__(self, folder, settings, exam_count):
        self.folder, self.settings, self.record = folder, settings, settings.data_dir
        self.exam_count = exam_count
        self.light, self.status = PtyLight(folder / "lamp"), folder / "drm/card0-HDMI-A-1/status"
        self.status.parent.mkdir(parents=True)
        self.status.write_text("connected")
        self.room, self.stomach = small(0, 1.8)[::4], small(13, 16.5)[::4]
        self.more_room = [phantom_at(time_s) for time_s in np.arange(41, 47, HURRIED_S)]
        self.oesophagus = small(4, 5.5)[::4]
        moving = small(13, 16.5)  # too long a round to be taken for a looped video
        self.screens = cycle(moving + moving[-2:0:-1])
        self.spoil = self.drawn = None
        self.numbers, self.time_s, self.sent_s = count(), 0.0, time.monotonic()
        self.results = []

    def frames(self):
        usual, process = cycle(name for name in PARTS if name != "corrupt"), psutil.Process()
        yield from self.hurry(self.room)
        for number in range(self.exam_count):
            name = "corrupt" if number % CORRUPT_EVERY == 9 else next(usual)
            if name == "corrupt":  # as the night before
                until(lambda: exams(self.settings)[-1]["status"] == "finished")
                back_up(self.record, self.folder / "backup").raise_problems()
            yield from self.hurry(self.oesophagus + self.stomach)
            with getattr(self, name)():
                shown_s = yield from self.wait(PARTS[name], faulty=True)
            cleared_s = yield from self.wait(PARTS[name], faulty=False)
            yield from self.hurry(self.stomach[:6] + self.room)
            # After a stall on a busy machine, the box waits 90 s as if for a change of scope.
            for screen in self.more_room * 2:
                if self.drawn.view.phase is not Phase.ENDED:
                    yield from self.hurry([screen], 1.5)
            assert self.drawn.view.phase is Phase.ENDED, (number, name, self.drawn.view.phase)
            self.light.read()
            self.results.append(
                {"fault": name, "shown_s": shown_s, "cleared_s": cleared_s}
                | {"megabytes": process.memory_info().rss / 1e6, "files": process.num_fds()}
                | {"threads": threading.active_count()}
            )

    def frame(self, screen, least_s):
        now_s = time.monotonic()
        self.time_s += max(least_s, now_s - self.sent_s)
        self.sent_s = now_s
        return Frame(next(self.numbers), self.time_s, screen, time.perf_counter())

    def hurry(self, screens, step_s=HURRIED_S):
        for screen in screens:
            yield self.frame(screen, step_s)
            while not self.drawn or self.drawn.seen.time_s < self.time_s:
                time.sleep(0.001)

    def wait(self, part, faulty):
        began_s = time.monotonic()
        while bool(getattr(self.drawn.health, part)) != faulty:
            assert time.monotonic() - began_s < 30, (part, faulty, self.drawn.health)
            time.sleep(1 / 30)
            yield self.frame(next(self.screens), 0)
        return time.monotonic() - began_s

    @contextmanager
    def spoiling(self, spoil):
        self.spoil = spoil
        yield
        self.spoil = None

    def throws(self):
        return self.spoiling(lambda outputs: 1 / 0)

    def nan(self):
        return self.spoiling(lambda outputs: outputs["site"].fill(np.nan))

    def hangs(self):
        return self.spoiling(lambda outputs: until(lambda: not self.spoil))

    def overload(self):
        return self.spoiling(lambda outputs: time.sleep(0.2))

    @contextmanager
    def full(self):
        filler = self.folder / "disk/filler"
        with filler.open("wb", buffering=0) as file, suppress(OSError):
            while file.write(bytes(2**16)):
                pass
        yield
        filler.unlink()

    @contextmanager
    def read_only(self):
        shell("mount", "--bind", "-o", "ro", self.record, self.record)
        yield
        shell("umount", "--lazy", self.record)

    @contextmanager
    def corrupt(self):
        shell("shred", "--iterations=1", self.record / "records.db")
        yield

    @contextmanager
    def monitor(self):
        self.status.write_text("disconnected")
        yield
        self.status.write_text("connected")

    @contextmanager
    def lamp(self):
        self.light.unplug()
        (self.folder / "lamp").unlink()
        yield
        self.light = PtyLight(self.folder / "lamp")

    @contextmanager
    def bars(self):
        moving, self.screens = self.screens, cycle([colour_bars((640, 360))])
        yield
        self.screens = moving


def tap(rig):
    run, draw = CpuBackend.run, Painter.draw

    def spoilt(self, **inputs):
        outputs = run(self, **inputs)
        if "site" in outputs and (spoil := rig.spoil):
            spoil(outputs)
        return outputs

    def seen(self, scene, picture):
        canvas, rig.drawn = draw(self, scene, picture), scene
        return canvas

    CpuBackend.run, Painter.draw = spoilt, seen
    # These two only keep a message up for long enough to be read.
    recorder._DAMAGE_SHOWN_S = backend_supervisor._SHOWN_S = 0.2


def soak(folder, exam_count):
    (folder / "disk").mkdir(parents=True)
    shell("mount", "-t", "tmpfs", "-o", "size=100m", "soak", folder / "disk")
    (folder / "box.toml").write_text(CONFIG.format(folder=folder))
    settings = load_settings(folder / "box.toml")
    tap(rig := Rig(folder, settings, exam_count))
    sinks = Sinks(Monitor(fullscreen=True, outputs=folder / "drm"), devices=True)
    with assemble(settings, rig, True, sinks, may_wait=True) as pipeline:
        pipeline.loop.run()
    problems = restore(rig.record, folder / "backup")[1] if exam_count > 9 else []
    stored = {exam["id"]: exam for exam in exams(settings)}
    for result, exam_id in zip(rig.results, pipeline.writer.exam_ids, strict=True):
        exam = stored.pop(exam_id)
        logged = [f["message"] for f in exam["faults"] if f["part"] == PARTS[result["fault"]]]
        result |= {"status": exam["status"], "logged": logged}
    problems += verify_record(rig.record).problems + [f"{extra} is extra" for extra in stored]
    return {"exams": rig.results, "problems": problems}


if __name__ == "__main__":
    print(json.dumps(soak(Path(sys.argv[1]).resolve(), int([*sys.argv[2:], 100][0]))))
