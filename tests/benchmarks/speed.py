"""Times the pipeline on one video placed on screens of several sizes.

python -m tests.benchmarks.speed VIDEO
"""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from appliance.overlay.encoder import Encoder
from tests.fakes import json_of, video_frames

SCREENS = {"576p": (720, 576), "1080p": (1920, 1080), "2160p": (3840, 2160)}


def place(video, size, path):
    """On the right of a black screen, where a processor puts it."""
    width, height = size
    left, right = width * 550 // 1920, width * 1900 // 1920
    screen = np.zeros((height, width, 3), np.uint8)
    with closing(Encoder(path, size, 30, False, crf="20", preset="veryfast")) as encoder:
        for number, picture in enumerate(video_frames(video)):
            screen[:, left:right] = cv2.resize(picture, (right - left, height))
            encoder.write(screen, number / 30)


def main(video):
    print("| Input | FPS | Dropped | Latency p50, p99 (ms) | Inference p50 (ms) |")
    print("|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, size in SCREENS.items():
            clip = Path(scratch, f"{name}.mp4")
            place(video, size, clip)
            runs = {name: []}
            if name == "1080p":
                runs["1080p, writing an MP4"] = ["--out", Path(scratch, "out.mp4")]
                runs["1080p in real time at 60 Hz"] = ["--realtime", "--fps", "60"]
                for method in ("single", "attention"):
                    config = Path(scratch, f"{method}.toml")
                    config.write_text(f"[inference]\nover_time = '{method}'")
                    runs[f"1080p, `{method}`"] = ["--config", config]
            for title, options in runs.items():
                result = json_of("replay", clip, "--data-dir", scratch, *options)
                dropped = f"{result['dropped']} of {result['dropped'] + result['frames']}"
                latency = "{p50:.0f}, {p99:.0f}".format(**result["latency_ms"])
                inference = result["stages_ms"]["inference"]["p50"]
                cells = title, f"{result['fps']:.0f}", dropped, latency, f"{inference:.1f}"
                print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
