"""Kills a recording process at random moments, and prints what each had acknowledged.

python -m tests.records.killing FOLDER KILLS
"""

import json
import os
import random
import signal
import sys
import time
from pathlib import Path

from appliance.exam import events as e
from appliance.exam.photo_choice import Shot
from appliance.records.reviews import add_review
from appliance.records.writer import RecordWriter
from tests.archives import DAY
from tests.fakes import PROTOCOL, PROVENANCE


def record(folder, pipe):
    writer = RecordWriter(folder, PROVENANCE)

    def acknowledge(step, what):
        os.write(pipe, json.dumps([writer.exam_ids[-1], step, what]).encode() + b"\n")

    while True:
        writer.add([e.ExamStarted(0, PROTOCOL), e.CaseGiven(0, "A1", "")], DAY)
        acknowledge(0, "start")
        for step in range(1, 5):
            progress = e.StillRunning(4 * step, 4 * step, 4, {}, {"stomach": 4})
            writer.add([e.Acted(step, "bookmark"), progress], DAY)
            acknowledge(step, "rows")
            writer.add_photo(Shot(step, 1, occasion="bookmark"), os.urandom(20_000))
            acknowledge(step, "photo")
        writer.add([e.ExamEnded(16, "finished", "withdrawn")], DAY)
        acknowledge(4, "end")
        add_review(folder, writer.exam_ids[-1], "note", {"text": "a note"}, "somebody")
        acknowledge(4, "note")


def main(folder, kills):
    chance = random.Random(0)
    for kill in range(kills):
        reading, writing = os.pipe()
        if not (child := os.fork()):
            record(folder, writing)
        os.close(writing)
        with os.fdopen(reading) as pipe:
            # Some die while starting. The rest first get going, however slow the disk.
            lines = [pipe.readline() for _ in range(chance.randrange(13) if kill % 4 else 0)]
            time.sleep(chance.uniform(0, 0.015))
            os.kill(child, signal.SIGKILL)
            assert os.waitpid(child, 0)[1] == signal.SIGKILL
            print(*lines, pipe.read(), sep="", end="", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
