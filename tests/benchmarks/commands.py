"""Times each command and console page on an hour-long exam, and on a large record.

    python -m tests.benchmarks.commands VIDEO FOLDER ARCHIVE

The exam is VIDEO played round and round at 5 Hz, and is kept in FOLDER. ARCHIVE is the record that
`tests.benchmarks.archive` makes.
"""

import sys
import tempfile
import time
from pathlib import Path

from tests.archives import ids_in
from tests.benchmarks.archive import console
from tests.benchmarks.live import repeat
from tests.benchmarks.speed import measured


def row(name, *arguments):
    print(f"| {name} | {measured(*arguments)[1]:.2f} |", flush=True)


def time_record(record, scratch, whole):
    exam_id, there = ids_in(record)[0], ("--data-dir", record)
    commands = {
        "exams": ["exams"],
        "exams --json": ["exams", "--json"],
        "exams ID": ["exams", exam_id],
        "export ID": ["export", exam_id, "--out", scratch / "one"],
        "explain ID": ["explain", exam_id, "--out", scratch / "why"],
        "audit": ["audit", "--out", scratch / "audit"],
        "verify": ["verify"],
    }
    if whole:
        commands["backup"] = ["backup", "--out", scratch / "backup"]
    for name, arguments in commands.items():
        row(name, *arguments, *there)
    if whole:
        row("restore", "restore", scratch / "backup", "--data-dir", scratch / "restored")
    with console(record) as fetch:
        pages = "/exams", f"/exams/{exam_id}", f"/exams/{exam_id}/report.pdf", "/audit", "/cases"
        for page in (*pages, "/export", "/live"):
            started_s = time.perf_counter()
            fetch(page)
            print(f"| {page.replace(exam_id, 'ID')} | {time.perf_counter() - started_s:.2f} |")


def main(video, folder, archive):
    row("--help", "--help")
    if not folder.exists():
        folder.mkdir()
        clip = repeat(video, 5 * 3600, folder / "hour.mp4")
        row("replay, the hour", "replay", clip, "--fps", 5, "--data-dir", folder / "record")
    for record in (folder / "record", archive):
        print(f"| {len(ids_in(record))} exams | s |\n|---|---|")
        with tempfile.TemporaryDirectory() as scratch:
            time_record(record, Path(scratch), whole=record is not archive)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
