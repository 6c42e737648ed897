"""Kills backup, prune, erase and restore at random moments, or fills their disk, and checks.

python -m tests.export.interrupting FOLDER TIMES
"""

import json
import os
import random
import resource
import shutil
import signal
import sys
from collections import Counter
from datetime import timedelta
from pathlib import Path

from appliance.export import bundle
from appliance.export.backup import back_up
from appliance.export.erasing import finish_erasures
from appliance.export.restore import restore
from appliance.export.retention import prune
from appliance.records.erasures import erasures_in
from appliance.records.reader import read_record
from appliance.records.reviews import add_review
from appliance.records.verify import verify_record
from tests import archives
from tests.archives import DAY, add_exam, erase, files_holding, ids_in, patient

GONE, ANN, BOB = "ZQXGONE", "ZQXANN", "ZQXBOB"
LATER = DAY + timedelta(days=10)
WRITES = {"replace", "rename", "unlink", "rmdir", "mkdir", "fsync", "write", "commit", "execute"}


def prepare(root):
    """One exam is pruned and one is due. One patient is erased, but not yet in the backup."""
    box, disk, archives.jpeg = root / "box", root / "disk", lambda number: b"photo %d" % number
    exams = (0, patient(ANN)), (2, patient(BOB)), (5, patient(ANN, 2)), (6, patient(GONE))
    exam_ids = [
        add_exam(box, day * 24 * 60, case, seen=[], length_s=70, every_s=70) for day, case in exams
    ]
    back_up(box, disk)
    assert prune(box, disk, 8, LATER)[0] == exam_ids[:1]
    disk.rename(root / "away")
    erase(box, exam_ids[3])
    (root / "away").rename(disk)
    add_review(box, exam_ids[2], "sign", {}, "somebody")
    return exam_ids


def interrupted(work, at_call, kill, chance):
    """Returns the number of writing calls that it made, or None if it was cut short."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        calls = 0

        def count(frame, event, function):
            nonlocal calls
            if (
                event == "c_call"
                and function.__name__ in WRITES
                and (calls := calls + 1) == at_call
            ):
                if kill:
                    os.kill(os.getpid(), signal.SIGKILL)
                limit = chance.choice([0, 0, 500, 20_000])  # from now on, no file may grow past it
                resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

        try:
            sys.setprofile(count)
            work()
            os.write(writing, str(calls).encode())
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        os.waitpid(child, 0)
        return int(pipe.read() or 0) or None


def check(root, exam_ids):
    box, disk, new = root / "box", root / "disk", root / "new"
    assert verify_record(box).problems == []
    with read_record(box) as record:
        erased = [GONE, ANN][: len(erasures_in(record))]
    # Were the box lost at this moment, the backup as it stands must give every exam back.
    shutil.copytree(disk, root / "copy")
    assert restore(new, root / "copy")[1] == verify_record(new).problems == []
    assert sorted(ids_in(new)) == sorted(exam_ids)
    shutil.rmtree(root / "copy")
    shutil.rmtree(new)
    assert restore(box, disk)[1] == finish_erasures(box) == back_up(box, disk).problems == []
    assert sorted(ids_in(box)) == sorted(exam_ids)
    assert (
        verify_record(box).problems == bundle.verify_bundle(*bundle.bundles_in(disk)).problems == []
    )
    assert [files_holding(root, name) for name in erased] == [[]] * len(erased)
    assert files_holding(box, BOB)


def main(folder, times):
    root, first, chance = folder / "now", folder / "first", random.Random(0)
    exam_ids, (box, disk) = prepare(root), (root / "box", root / "disk")
    root.rename(first)
    jobs = {
        "backup": lambda: back_up(box, disk, by_hand=False),
        "prune": lambda: prune(box, disk, 7, LATER),
        "erase": lambda: erase(box, exam_ids[2]),
        "restore": lambda: [restore(into, disk) for into in (box, root / "new")],
    }
    lengths, cut = {}, Counter()
    for number in range(len(jobs) + times):
        job, kill = list(jobs)[number % len(jobs)], number // len(jobs) % 2
        shutil.copytree(first, root, ignore=shutil.ignore_patterns("reserve"))
        (box / "reserve").touch()
        if job not in lengths:
            lengths[job] = interrupted(jobs[job], -1, kill, chance)
        else:
            at_call = chance.randint(1, lengths[job])
            cut[f"{job} {'killed' if kill else 'out of room'}"] += not interrupted(
                jobs[job], at_call, kill, chance
            )
        check(root, exam_ids)
        shutil.rmtree(root)
    print(json.dumps(cut))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
