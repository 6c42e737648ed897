"""Proves that this release works on this box, with its settings and a copy of its record."""

import importlib.util
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from appliance import __version__, bundled
from appliance.capture.frame import Frame
from appliance.capture.profile import load_profile
from appliance.capture.video import VideoFile
from appliance.commissioning import causes
from appliance.commissioning.checks import attempt
from appliance.commissioning.peripherals import check_peripheral
from appliance.console.app import create_app
from appliance.control import client
from appliance.control.inputs import Controls
from appliance.errors import UserError
from appliance.exam.events import Press
from appliance.export.bundle import verify_bundle
from appliance.export.exporter import Exporter
from appliance.inference.networks import start_networks
from appliance.inference.pack import load_pack
from appliance.overlay.connectors import choose_route, connected
from appliance.pipeline.assembly import Sinks, assemble
from appliance.provision.service import require_idle
from appliance.provision.updating import REHEARSAL
from appliance.records import chain
from appliance.records.journal import Journal
from appliance.records.keys import DEVICE_KEY, DeviceKey
from appliance.records.reader import read_record
from appliance.records.schema import explaining
from appliance.records.tables import DATABASE
from appliance.records.verify import exam_problems
from appliance.settings.model import Settings
from appliance.settings.reading import load_settings

_LATEST_EXAMS = 20


class _ShortPhantom(VideoFile):
    """The phantom's first moments inside the body."""

    def frames(self) -> Iterator[Frame]:
        return islice(super().frames(), 75, 100)


def self_test(settings: Settings, keep: bool = False, again: bool = False) -> dict[str, Any]:
    """With `again`, it uses the copy that another release has kept."""
    record, copy = settings.data_dir, settings.data_dir / REHEARSAL
    require_idle(record)
    if os.environ.get("GASTROWATCH_ROOT") == "/" and not importlib.util.find_spec("systemd"):
        raise UserError("the service cannot talk to systemd; install python3-systemd")
    networks = start_networks(load_pack(settings.pack), settings)
    networks.close()  # the test exam starts its own
    if fault := networks.fault:
        raise UserError(
            f"{fault}; mend that backend, or choose another with `provision install --backend`"
        )
    load_profile(settings.screen.profile)
    try:
        if not again:
            _copy_record(record, copy)
        known = _problems(record)
        layout = _layout(copy)
        Journal(copy).close()
        exam_id, figures = _record_exam(settings, copy)
        if found := _problems(copy) - known:
            raise UserError(f"this release would harm the record ({min(found)}); do not use it")
        _export(copy, exam_id)
        _open_console(settings.model_copy(update={"data_dir": copy}))
        return {
            "version": __version__,
            "backend": figures["backend"],
            "precision": figures["precision"],
            "migrated": layout not in (None, _layout(copy)),
            **_try_monitor(settings),
        }
    finally:
        if not keep:
            shutil.rmtree(copy, ignore_errors=True)


def _try_monitor(settings: Settings) -> dict[str, str | None]:
    """One that is unplugged is no fault of the release's."""
    root = Path(os.environ.get("GASTROWATCH_ROOT", "/"))
    if not settings.monitor.enabled:
        return {"monitor": "is turned off", "monitor_fault": None}
    if client.ask(settings.data_dir):
        return {"monitor": "is held by the service", "monitor_fault": None}
    result = attempt(lambda: check_peripheral("monitor", settings, root, 0.5))
    if result.status == "passed":
        return {"monitor": "opened", "monitor_fault": None}
    if not (causes.of_monitor(root) or connected(choose_route(root))):
        return {"monitor": "is not connected", "monitor_fault": None}
    return {"monitor": "did not open", "monitor_fault": f"{result.figure}; {result.remedy}"}


def _copy_record(record: Path, copy: Path) -> None:
    shutil.rmtree(copy, ignore_errors=True)
    (record / "plans").mkdir(parents=True, exist_ok=True)
    copy.mkdir(mode=0o700)
    (copy / "plans").symlink_to("../plans")
    if not (record / DATABASE).exists():
        return
    for name in (chain.SEAL, DEVICE_KEY):
        with suppress(FileNotFoundError):
            shutil.copy(record / name, copy / name)
    with (
        read_record(record) as reader,
        explaining(copy),
        closing(sqlite3.connect(copy / DATABASE)) as duplicate,
    ):
        reader.db.conn.backup(duplicate)
        for exam_id in reader.ids()[-_LATEST_EXAMS:]:
            if (photos := record / "photos" / exam_id).is_dir():
                shutil.copytree(photos, copy / "photos" / exam_id, copy_function=os.link)


def _layout(folder: Path) -> list[tuple[str]] | None:
    if not (folder / DATABASE).exists():
        return None
    with read_record(folder) as record:
        return record.db.execute("select name from _sqlite_migrations").fetchall()


def _problems(folder: Path) -> set[str]:
    """Of the latest exams, each of which must also open."""
    if not (folder / DATABASE).exists():
        return set()
    found: set[str] = set()
    with read_record(folder) as record:
        for exam_id in record.ids()[-_LATEST_EXAMS:]:
            problems = exam_problems(record, exam_id, DeviceKey(folder).public, folder)
            if not problems:
                record.exam(exam_id)
            found.update(problems)
    return found


def _record_exam(settings: Settings, copy: Path) -> tuple[str, dict[str, Any]]:
    plain = load_settings()  # the phantom has its own layout
    changes = {"data_dir": copy, "capture": plain.capture, "screen": plain.screen}
    source = _ShortPhantom(bundled.PHANTOM_CLIP, plain.capture)
    controls = Controls(script=[(0.0, Press("exam"))])  # a unit's pack need not know the phantom
    with assemble(
        settings.model_copy(update=changes), source, False, Sinks(), controls
    ) as pipeline:
        pipeline.loop.run()
    if not pipeline.writer.exam_ids:
        raise UserError("the test exam was not recorded; do not use this release")
    return pipeline.writer.exam_ids[-1], pipeline.figures()


def _export(copy: Path, exam_id: str) -> None:
    out = copy / f"export-{exam_id}"
    outcome = Exporter(copy).export([exam_id], out)
    outcome.problems += verify_bundle(out).problems
    outcome.raise_problems()


def _open_console(settings: Settings) -> None:
    if (status := create_app(settings, tls=False).test_client().get("/login").status_code) != 200:
        raise UserError(f"the console's first page gave status {status}; do not use this release")
