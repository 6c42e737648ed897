"""Times the pipeline on one video placed on screens of several sizes, and beside a peer.

    python -m tests.benchmarks.speed VIDEO FOLDER [PEER...]

The clips are kept in FOLDER. PEER is a command that is given the 1080p one, and prints JSON with
`stock` and `tuned`, in frames a second. It takes turns with ours, since a shared machine drifts.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from appliance.capture.encoder import Encoder
from tests.fakes import COMMAND, video_frames

SCREENS = {"576p": (720, 576), "1080p": (1920, 1080), "1080i": (1920, 1080), "2160p": (3840, 2160)}
ROUNDS = 2


def placed(video, name, folder):
    """On the right of a black screen, where a processor puts it."""
    if (path := folder / f"{name}.mp4").exists():
        return path
    width, height = size = SCREENS[name]
    left, right = width * 550 // 1920, width * 1900 // 1920
    screen, earlier = np.zeros((height, width, 3), np.uint8), None
    with closing(Encoder(path, size, 30, False, crf="20", preset="veryfast")) as encoder:
        for number, picture in enumerate(video_frames(video)):
            screen[:, left:right] = picture = cv2.resize(picture, (right - left, height))
            if name.endswith("i") and earlier is not None:
                screen[1::2, left:right] = earlier[1::2]
            encoder.write(screen, number / 30)
            earlier = picture
    return path


def measured(*arguments):
    """What a command printed, its seconds and its peak megabytes."""
    started_s = time.perf_counter()
    with subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.PIPE) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return printed, time.perf_counter() - started_s, usage.ru_maxrss * 1024 / 1e6


def replayed(clip, *options):
    with tempfile.TemporaryDirectory() as scratch:
        (config := Path(scratch, "box.toml")).write_text(
            "data_dir = 'record'\ninference.over_time = 'attention'"
        )
        printed, seconds, megabytes = measured(
            "replay", clip, "--config", config, "--json", *options
        )
    result = json.loads(printed)
    # It includes closing down, so the first frame came sooner than this.
    return result["fps"], megabytes, seconds - result["frames"] / result["fps"]


def main(video, folder, peer):
    folder.mkdir(exist_ok=True)
    clips = {name: placed(video, name, folder) for name in SCREENS}
    print("| Input | FPS | Peak MB | Starting and closing, s |\n|---|---|---|---|")
    runs = {name: [clip] for name, clip in clips.items()}
    runs["1080p, writing an MP4"] = [clips["1080p"], "--out", folder / "out.mp4"]
    for name, given in runs.items():
        print("| {} | {:.0f} | {:.0f} | {:.1f} |".format(name, *replayed(*given)), flush=True)
    for _ in range(ROUNDS if peer else 0):
        before = replayed(clips["1080p"])[0]
        theirs = json.loads(subprocess.check_output([*peer, clips["1080p"]]))
        print({"ours, before": before, **theirs, "ours, after": replayed(clips["1080p"])[0]})


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
