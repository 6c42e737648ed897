"""Times importing recordings at 1080p, and adapting from 5,000 labelled frames.

    python -m tests.benchmarks.recordings VIDEO FOLDER

Each recording is VIDEO on a 1080p screen, played round a few times. The labelled frames are
zoomed copies of its frames, under its CSV's labels, so only their time and memory mean anything.
"""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np

from appliance.spreadsheet import read_table
from tests.benchmarks.speed import measured, placed
from tests.fakes import video_frames

RECORDINGS, ROUNDS, FRAMES, A_PATIENT = 4, 4, 5000, 20


def importing(video, folder):
    clip, rows = placed(video, "1080p", folder), ["File,Date"]
    (videos := folder / "videos").mkdir(exist_ok=True)
    for number in range(RECORDINGS):
        rows.append(f"{number}.mp4,2026-01-0{number + 1}")
        looped = "-stream_loop", str(ROUNDS - 1), "-i", clip, "-c", "copy"
        own = "-metadata", f"title={number}", videos / f"{number}.mp4"
        subprocess.run(["ffmpeg", "-v", "error", "-y", *looped, *own], check=True)
    (table := folder / "list.csv").write_text("\n".join(rows))
    for name, options in (("quick", []), ("every frame", ["--every-frame"])):
        record = "--data-dir", folder / name
        printed, seconds, _ = measured(
            "replay", videos, "--list", table, "--json", *record, *options
        )
        result = json.loads(printed)
        seen = {tuple(k for k, v in e["regions"].items() if v == "seen") for e in result["exams"]}
        print(name, f"{seconds:.0f} s,", result["times_real_time"], "times real time", seen)


def adapting(video, folder):
    frames, rng = list(video_frames(video)), np.random.default_rng(0)
    spans = [row for row in read_table(video.with_suffix(".csv"), "site") if row["site"].isalpha()]
    for number in range(FRAMES):
        span = spans[number % len(spans)]
        frame = frames[int(30 * rng.uniform(float(span["from_s"]), float(span["to_s"]))) - 1]
        top, bottom, left, right = rng.integers(1, 60, 4)
        (place := folder / "labelled" / span["site"]).mkdir(parents=True, exist_ok=True)
        zoomed = np.rot90(frame[top:-bottom, left:-right], rng.integers(4))
        cv2.imwrite(
            place / f"p{number // A_PATIENT}_{number}.jpg", cv2.resize(zoomed, (1350, 1080))
        )
    _, seconds, megabytes = measured(
        "engines", "adapt", folder / "labelled", "--out", folder / "pack"
    )
    print(f"adapt: {seconds:.0f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    video, folder = map(Path, sys.argv[1:])
    folder.mkdir(exist_ok=True)
    importing(video, folder)
    adapting(video, folder)
