"""The box's health for Prometheus, behind a token. It holds figures, and no words of any exam."""

import hmac
import secrets
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

from flask import Blueprint, Response, request
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import HistogramMetricFamily as Histogram
from prometheus_client.core import Metric

from appliance import __version__
from appliance.console.context import folder, needs, settings
from appliance.control import client
from appliance.control.messages import Status
from appliance.exam.health import Health
from appliance.files import sha256
from appliance.jobs.scheduler import TROUBLE
from appliance.records.deliveries import TITLES, waiting
from appliance.records.operations_db import open_operations_db, read_marks
from appliance.settings.model import Settings

pages = Blueprint("metrics", __name__)
_TOKEN = "metrics token"


def new_token(data_dir: Path) -> str:
    """The one before stops working. Only its hash is kept."""
    token = secrets.token_urlsafe(32)
    with open_operations_db(data_dir) as operations:
        operations.execute("replace into marks values (?, ?)", [_TOKEN, sha256(token.encode())])
    return token


@pages.get("/metrics")
@needs(None, None)
def page() -> Response:
    given, marks = request.authorization, read_marks(folder())
    token = given.token if given and given.type == "bearer" else None
    if not (token and hmac.compare_digest(sha256(token.encode()), marks.get(_TOKEN) or "")):
        words = "Give the token from `gastrowatch metrics-token` as a bearer token.\n"
        return Response(words, 401, {"WWW-Authenticate": "Bearer"}, mimetype="text/plain")
    text = generate_latest(_Readings(settings(), marks))
    return Response(text, content_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass(frozen=True)
class _Readings:
    settings: Settings
    marks: dict[str, str | None]

    def collect(self) -> Iterator[Metric]:
        live = client.ask(self.settings.data_dir)
        analysing = bool(live and not live.is_stalled)
        yield _by("version", {__version__: 1}, "build_info", "The release that is running")
        yield _gauge("analysing", "Whether the live process is analysing", analysing)
        if live and analysing:
            yield from _of_video(live)
        yield from self._of_storage()

    def _of_storage(self) -> Iterator[Metric]:
        data_dir = self.settings.data_dir
        disk = shutil.disk_usage(data_dir)
        yield _gauge("disk_free_bytes", "Free space on the record's disk", disk.free)
        yield _gauge("disk_size_bytes", "The size of that disk", disk.total)
        age_s = float("inf")
        if backed_up_at := self.marks.get("backed_up_at"):
            age = datetime.now().astimezone() - datetime.fromisoformat(backed_up_at)
            age_s = age.total_seconds()
        yield _gauge("backup_age_seconds", "Since the last whole backup, or +Inf with none", age_s)
        queues = {str(to): len(waiting(data_dir, to)) for to in TITLES}
        yield _by("destination", queues, "queued_exams", "Exams that wait to be sent")
        failing = {
            name.removeprefix(TROUBLE): bool(trouble)
            for name, trouble in self.marks.items()
            if name.startswith(TROUBLE)
        }
        yield _by("task", failing, "task_failing", "Whether a background job is failing")


def _of_video(live: Status) -> Iterator[Metric]:
    yield _gauge("exam_running", "Whether an exam is open", not live.is_idle)
    rates = {"captured": live.captured_hz, "analysed": live.analysed_hz}
    yield _by("stage", rates, "frames_per_second", "The frame rate just now")
    faults = {part: bool(fault) for part, fault in asdict(live.health or Health()).items()}
    yield _by("part", faults, "fault", "Whether a part has a fault")
    if counts := live.counts:
        yield Counter("gastrowatch_frames_captured", "Frames that came", counts.captured)
        yield Counter("gastrowatch_frames_dropped", "Frames that were not analysed", counts.dropped)
        yield Histogram(
            "gastrowatch_latency_seconds",
            "From a frame's arrival until its overlay is drawn",
            list(counts.drawn_within_s.items()),
            counts.latency_sum_s,
        )


def _gauge(name: str, meaning: str, value: float) -> Gauge:
    return Gauge(f"gastrowatch_{name}", meaning, value)


def _by(label: str, values: Mapping[str, float], name: str, meaning: str) -> Gauge:
    gauge = Gauge(f"gastrowatch_{name}", meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge
