"""Records with known exams in them, written as the live process writes them."""

import csv
import json
import os
import socket
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from functools import cache
from pathlib import Path
from shutil import which

import cv2
import pytest
from selenium import webdriver

from appliance.clinical.anatomy import REGIONS
from appliance.clinical.identity import Identity
from appliance.exam import events as e
from appliance.exam.photo_choice import Shot, StripShot
from appliance.export import erasing
from appliance.records.reader import read_record
from appliance.records.reviews import attach_case
from appliance.records.writer import RecordWriter
from tests.fakes import ASSESSABLE, PROTOCOL, PROVENANCE, mucosa, until

DAY = datetime(2026, 5, 6, 9, 0, tzinfo=timezone.utc)
PLANTED = "ZQXPLANT"
PASSWORD = "only for these tests"
CASE = Identity(
    accession=f"{PLANTED}-7",
    endoscopist=f"Doctor {PLANTED}",
    patient_id=f"{PLANTED}42",
    patient_name=f"{PLANTED}^Test",
    birth_date="1931-07-19",
    sex="F",
)
BOX = (0.1, 0.2, 0.3, 0.4)


def patient(name, visit=1):
    """Each field but the endoscopist holds the name, so that a search of the bytes finds any."""
    return Identity(
        accession=f"{name}-{visit}",
        endoscopist="Doctor One",
        patient_id=f"{name}42",
        patient_name=f"{name}^Test",
    )


@cache
def jpeg(number):
    return cv2.imencode(".jpg", mucosa(4 + number))[1].tobytes()


def exam_events(
    seen=ASSESSABLE[:-1],
    length_s=300,
    exam_type="diagnostic",
    more=(),
    every_s=10,
    protocol=PROTOCOL,
    record_only=False,
):
    """Sites are seen at 20 s, 40 s and so on, and a polyp is in view from 50 s to 54."""
    opening = [
        e.SiteChanged(0, "region", name, "not_seen" if name in ASSESSABLE else "not_assessed")
        for name in REGIONS
    ]
    later = [e.SiteChanged(20 * n, "region", s, "seen", 20 * n - 2) for n, s in enumerate(seen, 1)]
    later += [
        e.StillRunning(time_s, time_s, every_s, {"body": every_s}, {"stomach": every_s})
        for time_s in range(every_s, length_s + 1, every_s)
    ]
    later += [
        e.FindingConfirmed(50, 1, "polyp", 0.8, BOX, "body"),
        e.FindingSighted(50, 1, 4, 0.9, "body", None),
    ]
    return [
        e.ExamStarted(0, protocol, exam_type, record_only),
        *opening,
        *sorted([*later, *more], key=lambda event: event.time_s),
    ], e.ExamEnded(length_s, "finished", "withdrawn")


def add_exam(folder, minute=0, case=None, origin="live", pack="test-pack", strip=False, **script):
    (events, ending), at = exam_events(**script), DAY + timedelta(minutes=minute)
    with closing(RecordWriter(folder, replace(PROVENANCE, origin=origin, pack=pack))) as writer:
        writer.add(events, at)
        for number, credit in enumerate(x for x in events if getattr(x, "state", "") == "seen"):
            writer.add_photo(Shot(credit.time_s, 1, credit.name), jpeg(number))
        writer.add_photo(Shot(51, 1, finding=1, box=BOX), jpeg(7))
        writer.add_photo(Shot(52, 2, finding=1, box=BOX), jpeg(8))
        writer.add_photo(Shot(61, 1, "body", occasion="freeze"), jpeg(9))
        for since_s in range(0, int(ending.time_s), 2) if strip else ():
            if not 70 <= since_s < 80:
                region = ASSESSABLE[min(since_s // 20, len(ASSESSABLE) - 1)]
                writer.add_to_strip(StripShot(since_s + 0.5, since_s, region), jpeg(since_s % 14))
        writer.add([e.Acted(61, "freeze"), ending], at)
    if case:
        attach_case(folder, writer.exam_ids[0], case, f"login-{PLANTED}")
    return writer.exam_ids[0]


def erase(folder, exam_id):
    assert erasing.erase(folder, erasing.plan_erasure(folder, exam_id)) == []


def exam_in(folder, exam_id):
    with read_record(folder) as record:
        return record.exam(exam_id).as_json()


def ids_in(folder):
    with read_record(folder) as record:
        return record.ids()


def files_holding(folder, words):
    spellings = [words.encode(encoding) for encoding in ("utf-8", "utf-16-le", "utf-16-be")]
    return [
        path
        for path in folder.rglob("*")
        if words in str(path.relative_to(folder))
        # The reserve is random, so it holds any few letters by chance.
        or (
            path.is_file()
            and path.name != "reserve"
            and any(spelling in path.read_bytes() for spelling in spellings)
        )
        or (path.suffix == ".pdf" and words in pdf_text(path))
    ]


def tool(name):
    """Never from beside Python, where pynetdicom puts programs with dcmtk's names."""
    folders = [f for f in os.get_exec_path() if Path(f) != Path(sys.executable).parent]
    return which(name, path=os.pathsep.join(folders)) or pytest.skip(f"{name} is not installed")


def pdf_text(path):
    return subprocess.check_output([tool("pdftotext"), path, "-"], text=True)


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_json(path):
    return json.loads(path.read_bytes())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def answers(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextmanager
def listening(command, port):
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as process:
        try:
            until(lambda: answers(port), 90)
            yield process
        finally:
            process.terminate()


def in_own_mounts():
    """The start of a command that may mount disks, which nothing else will see."""
    prefix = [tool("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("this user may not make namespaces")
    return prefix


CHROMIUM_FLAGS = [
    "headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
    "disable-component-update", "disable-sync", "no-proxy-server", "window-size=1360,1000",
]  # fmt: skip


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = tool("chromium")
    for flag in CHROMIUM_FLAGS + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(tool("chromedriver")))
