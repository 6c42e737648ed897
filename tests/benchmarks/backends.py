"""Times each backend that starts on this box, or measures how far rounding moves the outputs.

python -m tests.benchmarks.backends speed
python -m tests.benchmarks.backends rounding [VIDEO]
"""

import sys
import tempfile
import time
from contextlib import closing
from itertools import islice, product
from pathlib import Path

import numpy as np

from appliance import bundled
from appliance.capture.frame import Frame
from appliance.capture.screen import Picture, Screen
from appliance.errors import UserError
from appliance.inference.backend import CpuBackend
from appliance.inference.class_agreement import changed_class, trial_pictures
from appliance.inference.golden import TOLERANCE, distance
from appliance.inference.heads import OUTPUTS, decode, graph_input
from appliance.inference.manifest import LIVE_GRAPH
from appliance.inference.networks import start_networks
from appliance.settings.reading import load_settings
from tests.fakes import golden_error, video_frames
from tests.inference.packs import PICTURES, STARTER, configured, miscalibrated

RUNS = 500


def pictures_of(video, every):
    screens = islice(video_frames(video), 0, None, every)
    found = (Screen(None, 256).read_still(Frame(0, 0, screen, 0)) for screen in screens)
    return [picture for picture in found if isinstance(picture, Picture)]


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells):
    row(*cells)
    row(*["---"] * len(cells))


def timed(action):
    times_ms = []
    for number in range(RUNS):
        began = time.perf_counter()
        action(number)
        times_ms.append(1000 * (time.perf_counter() - began))
    return "{:.2f}, {:.2f}".format(*np.percentile(times_ms, [50, 99]))


def measure(settings, pictures):
    starts_s = []
    for _ in range(2):
        began = time.perf_counter()
        start_networks(STARTER, settings).close()
        starts_s.append(f"{time.perf_counter() - began:.1f}")
    with closing(start_networks(STARTER, settings)) as networks:
        engine, history = networks.engine, networks.history
        return (
            ", ".join(starts_s),
            f"{golden_error(engine.backend, STARTER.golden):.1%}",
            timed(lambda n: engine.backend.run(picture=PICTURES[n % 2])),
            timed(lambda n: engine.observe(pictures[n % len(pictures)], n / 30, history)),
        )


def speed():
    pictures, failures = pictures_of(bundled.PHANTOM_CLIP, 15), {}
    heading(
        "Backend", "First and second start (s)", "Off golden", "Live graph p50, p99 (ms)",
        "Observation with attention p50, p99 (ms)",
    )  # fmt: skip
    with tempfile.TemporaryDirectory() as scratch:
        settings = configured(load_settings(data_dir=Path(scratch)), over_time="attention")
        for name, precision in product(("cpu", "cuda", "tensorrt"), ("int8", "fp16")):
            try:
                cells = measure(configured(settings, backend=name, precision=precision), pictures)
                row(f"{name}, {precision}", *cells)
            except UserError as error:
                failures[f"{name}, {precision}"] = error
    for title, error in failures.items():
        print(f"\n{title}: {error}")


def rounding(video=bundled.PHANTOM_CLIP):
    """All on the CPU. Each pair of frames stands for the golden pictures of some other pack."""
    graph, manifest = STARTER.graphs[LIVE_GRAPH], STARTER.manifest
    forms = {
        "INT8, unsigned": CpuBackend(graph),
        "INT8, signed": CpuBackend(graph, signed=True),
        "FP16": CpuBackend(STARTER.graph(LIVE_GRAPH, "fp16")),
        **{f"INT8, ranges x {k}": CpuBackend(miscalibrated(k)) for k in (0.5, 2, 4, 8)},
    }
    frames = [graph_input(picture.pixels) for picture in pictures_of(video, 15)]

    def outputs(name, batches):
        results = (forms[name].run(picture=batch) for batch in batches)
        return [{output: result[output] for output in OUTPUTS} for result in results]

    def readings(name):
        return [decode(o, manifest) for o in outputs(name, trial_pictures(PICTURES, 256))]

    unsigned, reference = outputs("INT8, unsigned", frames), readings("FP16")
    heading("Graph", "Off golden", "Pairs over 8%", "Worst pair", "Class that changes")
    for name, backend in forms.items():
        found = outputs(name, frames)
        pairs = [distance(found[n : n + 2], unsigned[n : n + 2]) for n in range(0, len(frames), 2)]
        row(
            name,
            f"{golden_error(backend, STARTER.golden):.1%}",
            f"{sum(error > TOLERANCE for error in pairs)} of {len(pairs)}",
            f"{max(pairs):.0%}",
            changed_class(manifest, readings(name), reference) or "none",
        )


if __name__ == "__main__":
    {"speed": speed, "rounding": rounding}[sys.argv[1]](*sys.argv[2:])
