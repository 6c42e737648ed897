import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import fields
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import pytest

from appliance.errors import UserError
from appliance.exam.events import (
    Acted,
    AnalysisMissed,
    Attachment,
    BoundaryDoubted,
    Event,
    ExamEnded,
    ExamStarted,
    FindingConfirmed,
    FindingSighted,
    SiteChanged,
    StillRunning,
)
from appliance.exam.photo_choice import Shot
from appliance.export.exporter import Exporter
from appliance.records.reader import read_record
from appliance.records.recorder import Recorder
from appliance.records.writer import RecordWriter
from appliance.settings.reading import load_settings
from tests.fakes import PROTOCOL, PROVENANCE, until

PICTURE = SimpleNamespace(jpeg=lambda: b"jpeg")
LIMITS = load_settings().storage
NOW = datetime(2030, 5, 6, 9, 0, 1, tzinfo=timezone.utc)
BEGUN = [
    ExamStarted(1.0, PROTOCOL),
    SiteChanged(0, "region", "body", "not_seen"),
    SiteChanged(0, "region", "fundus", "not_seen"),
    SiteChanged(3, "region", "body", "seen"),
    FindingConfirmed(4, 1, "polyp", 0.8, (0.1, 0.2, 0.3, 0.4), "body"),
    StillRunning(5.0, 5.0, 4.0, {"body": 3.0}, {"stomach": 5.0}),
]
END = [ExamEnded(9.0, "finished", "withdrawn")]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "a record? #1"


@pytest.fixture
def writer(folder):
    with closing(RecordWriter(folder, PROVENANCE)) as opened:
        yield opened


def exams(folder):
    with read_record(folder) as record:
        return [record.exam(exam_id).as_json() for exam_id in record.ids()]


def test_an_exam_reads_back_with_its_latest_photos(writer, folder):
    writer.add(BEGUN, NOW)
    writer.add_photo(Shot(4, 1.0, finding=1), b"first")
    writer.add_photo(Shot(6, 2.0, finding=1), b"better")
    assert exams(folder)[0]["status"] == "in_progress"
    writer.add(END, NOW)
    (exam,) = exams(folder)
    assert exam["started_at"] == "2030-05-06T09:00:00+00:00"
    assert (exam["status"], exam["duration_s"]) == ("finished", 9)
    assert exam["regions"] == {"body": "seen", "fundus": "not_seen"}
    assert (folder / exam["findings"][0]["photo"]).read_bytes() == b"better"
    assert writer.db.table("photos").count == 2


def test_it_is_durable_and_append_only(writer):
    writer.add(BEGUN + END, NOW)
    assert writer.db.journal_mode == "wal"
    assert writer.db.execute("pragma synchronous").fetchone() == (2,)
    for statement in (
        "update sites set state = 'seen'",
        "delete from findings",
        "delete from exams",
    ):
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            writer.db.execute(statement)


def test_an_abandoned_exam_is_interrupted_and_blames_nobody(writer, folder):
    writer.add(BEGUN, NOW)
    writer.close()
    before = exams(folder)
    with closing(RecordWriter(folder, PROVENANCE)):
        assert exams(folder) == before
    assert (before[0]["status"], before[0]["duration_s"]) == ("interrupted", 5)
    assert before[0]["regions"] == {"body": "seen", "fundus": "not_assessed"}


def test_a_long_gap_leaves_unseen_sites_not_assessed(writer, folder):
    for length_s in (1, 5):
        writer.add([*BEGUN, AnalysisMissed(5, length_s, "no_signal"), *END], NOW)
    assert [exam["regions"]["fundus"] for exam in exams(folder)] == ["not_seen", "not_assessed"]


def test_a_second_writer_and_a_newer_record_are_refused(writer, folder):
    with pytest.raises(UserError, match="another gastrowatch"):
        RecordWriter(folder, PROVENANCE)
    writer.db.table("_sqlite_migrations").insert({"migration_set": "records", "name": "m999"})
    writer.close()
    with pytest.raises(UserError, match="newer"):
        RecordWriter(folder, PROVENANCE, may_wait=True)
    with pytest.raises(UserError, match="newer"):
        exams(folder)


def test_events_wait_out_a_disk_that_refuses_them(writer, folder):
    with closing(Recorder(writer, LIMITS)) as recorder:
        recorder.add(BEGUN)
        until(lambda: writer.exam_ids)
        (turn := folder / "records.turn").unlink()
        turn.mkdir()
        recorder.add(END)
        assert "not being saved" in until(lambda: recorder.fault)
        turn.rmdir()
        until(lambda: not recorder.fault)
    assert [(e["status"], len(e["findings"])) for e in exams(folder)] == [("finished", 1)]


def test_a_photo_that_cannot_be_written_costs_no_row(writer, folder):
    (folder / "photos").write_text("in the way")
    recorder = Recorder(writer, LIMITS)
    recorder.add(BEGUN)
    recorder.add_photo(Shot(4, 1.0, "body"), PICTURE)
    recorder.add(END)
    with pytest.raises(UserError, match="cannot write"):
        recorder.close()
    assert exams(folder)[0]["status"] == "finished"


@pytest.mark.parametrize(
    ("free_gb", "stored", "fault"),
    [(3, [1, 1], None), (0.5, [1, 0], "no clips"), (0.1, [0, 0], "no photos or clips")],
)
def test_a_filling_disk_warns_and_then_stops_clips_and_photos_before_rows(
    writer, folder, monkeypatch, free_gb, stored, fault
):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free_gb * 1e9))
    with closing(Recorder(writer, LIMITS)) as recorder:
        recorder.add(BEGUN)
        recorder.add_photo(Shot(4, 1.0, "body"), PICTURE)
        recorder.add_attachment(Attachment(4, "clip", "finding-1"), lambda: b"clip")
        recorder.add(END)
    (exam,) = exams(folder)
    assert ([len(exam["photos"]), len(exam["attachments"])], exam["status"]) == (stored, "finished")
    assert "is filling" in recorder.warning
    assert recorder.fault == (fault and f"The disk is nearly full: {fault} are being saved")


@pytest.mark.parametrize("years", [-57, 1, 30])
def test_a_clock_that_jumps_flags_the_date_and_changes_no_duration(writer, folder, years):
    jumped = NOW + timedelta(days=367 * years)
    writer.add(BEGUN + END, NOW, 0)
    writer.add(BEGUN, NOW + timedelta(seconds=600), 600)
    writer.add(END, jumped, 609)
    writer.add(BEGUN + END, jumped, 900)
    found = [(exam["date_reliable"], exam["duration_s"], exam["doubts"]) for exam in exams(folder)]
    assert found == [(True, 9, []), (False, 9, []), (False, 9, [])]
    written = Exporter(folder, formats=()).export(writer.exam_ids, folder.with_name("out")).written
    assert [json.loads(path.read_text())["date_reliable"] for path in written] == [1, 0, 0]


def test_each_event_has_a_table_with_its_fields_as_columns(writer):
    for kind in Event.__subclasses__():
        columns = set(writer.db.table(kind.table).columns_dict)
        own = {field.name for field in fields(kind)}
        assert kind.table in ("exams", "reviews") or own <= columns, kind
    writer.add([*BEGUN, FindingSighted(4, 1, 2, 0.9, "body", [1.0]), *END], NOW)
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        writer.db.execute("delete from sightings")


def test_a_finding_lies_where_it_was_longest_seen(writer, folder):
    spells = [
        FindingSighted(4, 1, 1, 0.7, "body", None),
        FindingSighted(6, 1, 3, 0.9, "fundus", None),
    ]
    writer.add(BEGUN + spells + END, NOW)
    (found,) = exams(folder)[0]["findings"]
    assert (found["region"], found["score"], found["best_score"]) == ("fundus", 0.8, 0.9)
    assert found["in_view_s"] == [[4, 5], [6, 9]]


def test_what_a_person_confirmed_or_froze_is_stored_as_theirs(writer, folder, tmp_path):
    writer.add([*BEGUN, Acted(6, "confirm", "fundus"), Acted(7, "freeze"), *END], NOW)
    writer.add_photo(Shot(6, 1.0, occasion="confirm", site="fundus"), b"fundus")
    writer.add_photo(Shot(4, 1.0, "body"), b"body")
    writer.add_photo(Shot(7, 9.0, "body", occasion="freeze"), b"frozen")
    (path,) = Exporter(folder, formats=()).export(writer.exam_ids, tmp_path / "out").written
    exam = json.loads(path.read_text())
    fundus, body = exam["protocol"]["sites"][1:3]
    assert (exam["regions"]["fundus"], fundus["state"]) == ("not_seen", "seen")
    assert [site["evidence"]["by"] for site in (fundus, body)] == ["endoscopist", "pack"]
    assert [(path.parent / s["photo"]).read_bytes() for s in (fundus, body)] == [b"fundus", b"body"]
    assert (fundus["frozen"], body["frozen"], body["dwell_s"]) == (False, True, 3)


def test_the_last_type_given_holds(writer, folder):
    writer.add([*BEGUN, Acted(5, "type", "therapeutic"), Acted(6, "type", "aborted"), *END], NOW)
    (exam,) = exams(folder)
    assert (exam["type"], exam["regions"]["fundus"]) == ("aborted", "not_applicable")
    assert (exam["protocol"]["blind_spots"], exam["protocol"]["complete"]) == (0, False)


@pytest.mark.parametrize(
    ("inside_s", "doubt", "verdict"),
    [
        (419, None, False),
        (420, None, True),
        (419, "insertion_not_seen", None),
        (420, "insertion_not_seen", True),
        (419, "rejoined", False),
        (420, "rejoined", None),
    ],
)
def test_seven_minutes_are_judged_unless_a_doubt_could_change_the_answer(
    writer, folder, inside_s, doubt, verdict
):
    doubts = [BoundaryDoubted(0, doubt)] if doubt else []
    writer.add([*BEGUN, *doubts, StillRunning(500, inside_s, 0, {}, {}), *END], NOW)
    assert exams(folder)[0]["times"]["meets_7_minutes"] is verdict
