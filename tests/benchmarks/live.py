"""Plays a video round and round at 60 Hz, while Chromium watches and exports are made.

    python -m tests.benchmarks.live VIDEO [MINUTES]

Chromium runs only on idle cores, as if it were on another computer.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

import av
import psutil

from appliance.console.accounts import set_user
from tests.archives import PASSWORD, chromium, free_port, listening
from tests.fakes import COMMAND, gastrowatch

EXPORT_EVERY_S = 20


def repeat(video, frame_count, path):
    """Without coding it again, so that an hour takes seconds to make."""
    with av.open(str(video)) as source, av.open(str(path), "w") as out:
        stream = out.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux(video=0) if packet.size]
        length = sum(packet.duration for packet in packets)
        for number, packet in enumerate(islice(cycle(packets), frame_count)):
            copy, shift = av.Packet(bytes(packet)), number // len(packets) * length
            copy.pts, copy.dts, copy.stream = packet.pts + shift, packet.dts + shift, stream
            copy.time_base, copy.duration = packet.time_base, packet.duration
            copy.is_keyframe = packet.is_keyframe
            out.mux(copy)
    return path


@contextmanager
def watching(record):
    port = free_port()
    set_user(record, "benchmark", "clinician", PASSWORD)
    console = [*COMMAND, "console", "--port", port, "--data-dir", record]
    with listening(console, port), chromium() as browser:
        browser.get(f"http://127.0.0.1:{port}/login")
        browser.find_element("name", "name").send_keys("benchmark")
        browser.find_element("name", "password").send_keys(PASSWORD + "\n")
        time.sleep(2)
        browser.get(f"http://127.0.0.1:{port}/live")
        for child in psutil.Process(browser.service.process.pid).children(recursive=True):
            for thread in child.threads():
                os.sched_setscheduler(thread.id, os.SCHED_IDLE, os.sched_param(0))
        yield browser


def main(video, minutes):
    with tempfile.TemporaryDirectory() as scratch, watching(Path(scratch, "record")) as browser:
        (config := Path(scratch, "box.toml")).write_text(
            "data_dir = 'record'\ninference.over_time = 'attention'"
        )
        clip = repeat(video, round(minutes * 3600), Path(scratch, "long.mp4"))
        command = [*COMMAND, "replay", clip, "--realtime", "--fps", "60", "--config", config]
        exports = pictures = megabytes = 0
        with Path(scratch, "result").open("w+") as printed:
            with subprocess.Popen([*command, "--json"], stdout=printed) as playing:
                while not _ends_within(playing, EXPORT_EVERY_S):
                    status = Path(f"/proc/{playing.pid}/status").read_text()
                    megabytes = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
                    pictures += browser.find_element("id", "picture").is_displayed()
                    out = Path(scratch, f"export-{exports}")
                    made = gastrowatch("export", "--all", "--out", out, "--config", config)
                    exports += made.returncode == 0
            printed.seek(0)
            result = json.load(printed)
    shown = {key: result[key] for key in ("frames", "dropped", "latency_ms", "stages_ms")}
    print(json.dumps(shown | {"peak_mb": megabytes, "exports": exports, "pictures": pictures}))


def _ends_within(process, seconds):
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True


if __name__ == "__main__":
    main(sys.argv[1], float([*sys.argv[2:], 10][0]))
