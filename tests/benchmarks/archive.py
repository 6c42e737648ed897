"""Times the console on a large record of made-up exams, and the live loop beside a busy console.

    python -m tests.benchmarks.archive FOLDER [EXAMS] [VIDEO]

The record is kept in FOLDER for the next run. Only its last exam's photos exist.
"""

import html
import os
import re
import statistics
import sys
import threading
import time
import urllib.parse
import urllib.request
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import cv2
import numpy as np

from appliance.clinical.anatomy import STATIONS
from appliance.console.accounts import set_user
from appliance.exam import events as e
from appliance.exam.photo_choice import Shot, StripShot
from appliance.records.operations_db import open_operations_db
from appliance.records.reviews import add_review
from appliance.records.writer import RecordWriter
from tests.archives import DAY, PASSWORD, exam_events, free_port, ids_in, jpeg, listening
from tests.fakes import ASSESSABLE, COMMAND, PROVENANCE, json_of, mucosa


def build(folder, count):
    rng = np.random.default_rng(0)
    stations = [e.SiteChanged(0, "station", name, "not_assessed") for name in STATIONS]
    with closing(RecordWriter(folder, replace(PROVENANCE, origin="live"))) as writer:
        writer.db.execute("pragma synchronous = off")
        for number in range(count):
            seen = [name for name in ASSESSABLE if rng.random() < 0.85]
            more = [*stations, *(e.Acted(15 * n, "freeze") for n in range(rng.integers(4, 20)))]
            more += [e.CaseGiven(0, f"A{number}", f"Doctor {rng.integers(12)}")] * (number % 50 > 0)
            events, ending = exam_events(seen, 10 * int(rng.integers(24, 66)), more=more)
            writer.add([*events, ending], DAY + timedelta(hours=number), 3600 * number)
        for number in range(30):
            picture = cv2.resize(mucosa(3 + number / 2), (1350, 1080))
            shot = Shot(
                number, 1, ASSESSABLE[number % 6], occasion="freeze" if number > 5 else "automatic"
            )
            writer.add_photo(shot, cv2.imencode(".jpg", picture)[1].tobytes())
        for number in range(210):
            writer.add_to_strip(StripShot(2 * number, 2 * number, "body"), jpeg(number % 14))
    for exam_id in ids_in(folder)[::40]:
        add_review(folder, exam_id, "sign", {}, "benchmark")
    with open_operations_db(folder) as operations, operations.atomic():  # five visits an exam
        visits = ((f"{DAY:%F}", f"GET /exams/{exam_id}") for exam_id in ids_in(folder) * 5)
        operations.conn.executemany("insert into access values (null, ?, 'x', '', ?, 200)", visits)


@contextmanager
def console(folder, role="clinician"):
    """Gives a function that fetches a page, signed in."""
    port, cookies = free_port(), urllib.request.HTTPCookieProcessor()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), cookies)
    set_user(folder, role, role, PASSWORD)

    def fetch(address, **form):
        posted = urllib.parse.urlencode(form).encode() or None
        with opener.open(f"http://127.0.0.1:{port}{address}", posted) as answer:
            return answer.read()

    with listening([*COMMAND, "console", "--port", port, "--data-dir", folder], port):
        token = re.search(rb'csrf_token" value="(.*?)"', fetch("/login"))[1].decode()
        fetch("/login", name=role, password=PASSWORD, csrf_token=token)
        yield fetch


def with_most_photos(folder):
    return max((folder / "photos").iterdir(), key=lambda exam: len(list(exam.iterdir()))).name


def timed_ms(fetch, address):
    started_s = time.perf_counter()
    fetch(address)
    return 1000 * (time.perf_counter() - started_s)


def time_pages(folder):
    last = with_most_photos(folder)
    pages = {
        "The list": "/exams",
        "Its 500th page": "/exams?page=500",
        "Unassigned exams": "/exams?work=unassigned",
        "A search by part of a number": "/exams?find=777",
        "One exam's page, with its strip": f"/exams/{last}",
        "Its PDF, with 30 photos": f"/exams/{last}/report.pdf?identified=1",
        "The audit of all exams": "/audit",
        "The audit of one month": "/audit?from=2026-06-01&to=2026-06-30",
        "The access log, by exam": f"/access?exam={last[:8]}",
    }
    print("| Page | First, ms | Median of 9 more, ms |\n|---|---|---|")
    with console(folder) as clinician, console(folder, "auditor") as auditor:
        figure = re.findall(rb'href="(/exams\?cohort[^"]*)"', clinician("/audit"))[0].decode()
        pages["The exams behind a figure"] = html.unescape(figure)
        for name, address in pages.items():
            fetch, times_ms = auditor if "access" in address else clinician, []
            for number in range(10):
                # So that no answer can be the last one again.
                add_review(folder, last, "note", {"key": "1", "text": f"{number}"}, "benchmark")
                times_ms.append(timed_ms(fetch, address))
            print(
                f"| {name} | {times_ms[0]:.0f} | {statistics.median(times_ms[1:]):.0f} |",
                flush=True,
            )


def time_live(folder, video):
    print("\n| Requests served | Dropped | Latency p50, p99, ms |\n|---|---|---|")
    addresses = (
        "/live/picture",
        "/live/status",
        "/exams",
        f"/exams/{with_most_photos(folder)}/report.pdf",
    )
    for busy in (False, True) * 4:
        with console(folder) if busy else nullcontext() as fetch:
            done, served = threading.Event(), []

            def browse(done=done, fetch=fetch, served=served):
                os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))  # as if elsewhere
                while fetch and not done.is_set():
                    served.extend(len(fetch(address)) for address in addresses)

            (browser := threading.Thread(target=browse)).start()
            result = json_of("replay", video, "--realtime", "--fps", 60, "--data-dir", folder)
            done.set()
            browser.join()
        latency = "{p50:.0f}, {p99:.0f}".format(**result["latency_ms"])
        print(f"| {len(served)} | {result['dropped']} | {latency} |", flush=True)


if __name__ == "__main__":
    record = Path(sys.argv[1])
    if not record.exists():
        build(record, int(sys.argv[2]) if sys.argv[2:] else 20_000)
    time_pages(record)
    if sys.argv[3:]:
        time_live(record, sys.argv[3])
