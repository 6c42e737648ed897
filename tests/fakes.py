"""Stand-ins for hardware, and inputs with known answers."""

import json
import os
import select
import shutil
import struct
import subprocess
import sys
import time
from contextlib import closing
from functools import cache
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
import onnx.parser

from appliance import bundled
from appliance.capture.encoder import Encoder
from appliance.capture.frame import Frame
from appliance.capture.layout import outline_mask
from appliance.clinical.anatomy import REGIONS, STATIONS
from appliance.clinical.protocol import load_protocol
from appliance.control import client
from appliance.exam.completeness import assess
from appliance.exam.observation import Abilities, Observation, Presence, Signal
from appliance.files import sha256
from appliance.inference.golden import distance, read_golden
from appliance.inference.manifest import task_graph
from appliance.pipeline.assembly import Sinks, assemble
from appliance.records.event_rows import Provenance
from appliance.records.reader import read_record
from appliance.settings.reading import load_settings

COMMAND = [sys.executable, "-m", "appliance"]
FORMAT_1_PACK = Path(__file__).parent / "inference" / "format-1-pack"
TRUTH = json.loads(bundled.PHANTOM_CLIP.with_suffix(".json").read_text())
ASSESSABLE = [region for region in REGIONS if region not in ("pharynx", "duodenum")]
ABILITIES = Abilities(dict.fromkeys(ASSESSABLE, 0.7), {}, {"polyp": 0.5})
GRADES = {"regions": "experimental", "stations": "off", "polyp": "experimental"}
PROTOCOL = load_protocol("regions")
PROVENANCE = Provenance("replay", "test-pack", "cpu", "int8", GRADES)


def gastrowatch(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
    )


def json_of(*arguments):
    result = gastrowatch(*arguments, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def run(settings, source, realtime=False, controls=None, **sinks):
    with assemble(settings, source, realtime, Sinks(devices=True, **sinks), controls) as pipeline:
        pipeline.loop.run()
    return pipeline.figures()


def exams(settings):
    with read_record(settings.data_dir) as record:
        return [record.exam(exam_id).as_json() for exam_id in record.ids()]


def until(condition, timeout_s=30):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def video_frames(path):
    with av.open(str(path)) as container:
        for frame in container.decode(video=0):
            yield frame.to_ndarray(format="bgr24")


@cache
def _phantom():
    return [
        cv2.imencode(".jpg", screen)[1]
        for screen in islice(video_frames(bundled.PHANTOM_CLIP), 620)
    ]


def phantom(start_s, end_s):
    """Screens of the phantom's first 20 s: the room to 2 s, oesophagus to 8, body to 14, antrum."""
    return [cv2.imdecode(jpeg, 1) for jpeg in _phantom()[round(start_s * 30) : round(end_s * 30)]]


def small(start_s, end_s):
    return [
        cv2.resize(screen, (640, 360), interpolation=cv2.INTER_AREA)
        for screen in phantom(start_s, end_s)
    ]


@cache
def _whole_phantom():
    return [
        cv2.imencode(".jpg", cv2.resize(screen, (640, 360), interpolation=cv2.INTER_AREA))[1]
        for screen in video_frames(bundled.PHANTOM_CLIP)
    ]


def phantom_at(time_s):
    """A small screen from any moment of the phantom, between its frames too."""
    number, share = divmod(time_s * 30 + 1e-6, 1)
    before, after = (cv2.imdecode(jpeg, 1) for jpeg in _whole_phantom()[int(number) :][:2])
    return cv2.addWeighted(before, 1 - share, after, share, 0)


def completeness(seen=(), protocol=PROTOCOL, assessable=ASSESSABLE, **options):
    states = dict.fromkeys((*REGIONS, *STATIONS), "not_assessed")
    states |= dict.fromkeys(assessable, "not_seen") | dict.fromkeys(seen, "seen")
    return assess(protocol, states, **options)


def lamp_on(link, **changes):
    return load_settings().lamp.model_copy(update={"port": str(link), **changes})


def mucosa(time_s=11.0):
    """A rectangle of phantom with no mask or text in it."""
    return phantom(time_s, time_s + 0.04)[0][250:600, 540:1080]


def on_screen(layout, size=(1920, 1080), backdrop=(0, 0, 0), picture=None):
    screen = np.full((size[1], size[0], 3), backdrop, np.uint8)
    left, top, right, bottom = layout.box
    picture = cv2.resize(mucosa() if picture is None else picture, layout.size)
    cv2.copyTo(picture, outline_mask(layout.outline, layout.size), screen[top:bottom, left:right])
    return screen


def write(screen, text, at, scale=1.0, ink=(255, 255, 255), font=cv2.FONT_HERSHEY_SIMPLEX):
    return cv2.putText(screen, text, at, font, scale, ink, max(1, round(2 * scale)), cv2.LINE_AA)


def colour_bars(size=(1280, 720)):
    colours = [(1, 1, 1), (0, 1, 1), (1, 1, 0), (0, 1, 0), (1, 0, 1), (0, 0, 1), (1, 0, 0)]
    return cv2.resize(np.uint8([colours]) * 191, size, interpolation=cv2.INTER_NEAREST)


def write_clip(path, screens, rate_hz=30):
    size = screens[0].shape[1::-1]
    with closing(Encoder(path, size, rate_hz, False, preset="ultrafast", crf="18")) as encoder:
        for number, screen in enumerate(screens):
            encoder.write(screen, number / rate_hz)
    return path


def inside(time_s, region=None, lesions=(), chance=0.95, **changes):
    chances = dict.fromkeys(ASSESSABLE, 0.0) | ({region: chance} if region else {})
    known = {"signal": Signal.LIVE, "presence": Presence.INSIDE, "clear": True, "sharpness": 1.0}
    return Observation(time_s, regions=chances, lesions=tuple(lesions), **known | changes)


class ListSource:
    """Gives screens. A number among them is a pause of that many seconds, as on a pulled cable."""

    frame_count = fault = None

    def __init__(self, screens, rate_hz=30, origin="replay"):
        self._screens, self.rate_hz, self.origin = screens, rate_hz, origin

    def frames(self):
        time_s = 0.0
        for number, screen in enumerate(self._screens):
            if isinstance(screen, float):
                time.sleep(screen)
                time_s += screen
            else:
                yield Frame(number, time_s, screen, time.perf_counter())
                time_s += 1 / self.rate_hz


class PtyLight:
    """The far end of a serial port, keeping the state that a tower light would."""

    def __init__(self, link):
        self._master, self._slave = os.openpty()
        link.unlink(missing_ok=True)
        link.symlink_to(os.ttyname(self._slave))
        self.received = b""

    def read(self):
        while select.select([self._master], [], [], 0)[0]:
            self.received += os.read(self._master, 4096)
        return self.received

    def answer(self, reply):
        os.write(self._master, reply)

    def states(self):
        """Every state that the light has been in, as bits."""
        states = [0]
        for byte in self.read():
            assert byte >> 4 in (1, 2)
            states.append(states[-1] | byte & 15 if byte >> 4 == 1 else states[-1] & ~byte & 15)
        return states

    def unplug(self):
        os.close(self._master)
        os.close(self._slave)


def x_screen(path):
    """The pixels of an Xvfb screen, from its XWD file."""
    content = path.read_bytes()
    width, height = struct.unpack(">II", content[16:24])
    return np.frombuffer(content[-4 * width * height :], np.uint8).reshape(height, width, 4)[
        ..., :3
    ]


def share_of(pixels, rgb, tolerance=12):
    return float(np.mean(np.abs(pixels.astype(int) - rgb[::-1]).max(axis=-1) <= tolerance))


def glimpse(time_s, rng):
    """A small, randomly placed crop of the phantom, as a stand-in for a training picture."""
    x, y = rng.integers(0, 100, 2)
    return cv2.resize(mucosa(time_s)[y : y + 250, x : x + 400], (96, 96))


def pack_with_task(folder, gain=1.0, groups=60, **scope):
    """The starter pack, with a task whose one layer calls a picture "red" by how red it is."""
    shutil.copytree(bundled.STARTER_PACK, folder)
    weights = np.float32([[0, 0, 0], [1, -1, 0]]).reshape(2, 3, 1, 1) * gain / 10
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 18]>
        task (uint8[1, 32, 32, 3] picture) => (float[1, 2] logits, float[1, 1, 2, 32, 32] maps)
        <int64[1] level = {1}> {
            levels = Cast<to = 1>(picture)
            planes = Transpose<perm = [0, 3, 1, 2]>(levels)
            found = Conv(planes, weights)
            means = GlobalAveragePool(found)
            logits = Flatten(means)
            maps = Unsqueeze(found, level)
        }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    (folder / task_graph("hue")).write_bytes(graph := model.SerializeToString())
    manifest = json.loads((folder / "manifest.json").read_text())
    earned = {"frames": 9, "right": 9, "wrong": 0}
    manifest["files"][task_graph("hue")] = sha256(graph)
    manifest["tasks"] = {
        "hue": {
            "classes": ["pale", "<red>"], "temperature": 1.0, "sure": 0.8, "licence": "",
            "training_data": [],
            "applies": {"organs": ["stomach"], "lights": ["white"], "magnified": False} | scope,
            "evidence": {
                "frames": 18, "groups": groups, "patients": 0, "precision": 1, "recall": 1,
                "precision_interval": [0.8, 1], "recall_interval": [0.8, 1],
                "classes": {"pale": earned, "<red>": earned},
            },
        }
    }  # fmt: skip
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def foamy(picture, share, rng):
    """Under bubbles, which pale what they cover and have bright rims."""
    picture, covered = picture.copy(), np.zeros(picture.shape[:2], np.uint8)
    milky, side = cv2.addWeighted(cv2.blur(picture, (15, 15)), 0.55, picture, 0, 105), len(picture)
    while covered.mean() < share:
        centre, bubble = rng.integers(0, picture.shape[1::-1]).tolist(), np.zeros_like(covered)
        radius = round(side * rng.uniform(0.012, 0.06))
        covered |= cv2.circle(bubble, centre, radius, 1, -1)
        cv2.copyTo(milky, bubble, picture)
        cv2.circle(picture, centre, radius, (215, 220, 230), max(1, side // 256), cv2.LINE_AA)
        cv2.circle(picture, np.subtract(centre, radius // 3).tolist(), radius // 6, (255,) * 3, -1)
    return picture


SPOILERS = {
    "blur": lambda picture, rng: cv2.GaussianBlur(picture, (0, 0), len(picture) / 50),
    "red-out": lambda picture, rng: np.uint8(
        0.25 * cv2.GaussianBlur(picture, (0, 0), len(picture) / 80) + (35, 70, 175)
    ),
    "bubbles": lambda picture, rng: foamy(picture, 0.7, rng),
    "darkness": lambda picture, rng: np.uint8(picture * 0.15),
}


def golden_error(backend, golden):
    batches, expected = read_golden(golden)
    return distance([backend.run(picture=batch) for batch in batches], expected)


def phase_of(data_dir):
    """Of the live process there, or None."""
    return (status := client.ask(data_dir)) and status.phase
