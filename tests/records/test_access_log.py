from datetime import date

import pytest

from appliance.export.backup import back_up
from appliance.export.bundle import verify_bundles
from appliance.export.restore import restore
from appliance.records.access_log import Search, log_access, search_log
from appliance.records.operations_db import open_operations_db
from appliance.records.verify import verify_record
from tests.archives import add_exam


@pytest.fixture
def box(tmp_path):
    exam_id = add_exam(box := tmp_path / "box")
    with open_operations_db(box) as operations:  # as the last release wrote it
        row = ["2026-05-06T10:00:00+00:00", "old", "10.0.0.2", f"GET /exams/{exam_id}", 200]
        operations.execute("insert into access values (null, ?, ?, ?, ?, ?)", row)
    for user in ("ana", "ben", "ana"):
        log_access(box, user, "10.0.0.3", "Opened the exam", [exam_id], once_a_visit=True)
    log_access(box, "ana", "10.0.0.3", "Signed out")
    return box


def users(box, **search):
    return [row["user"] for row in search_log(box, Search(**search))]


def test_it_is_searched_by_exam_person_and_day(box):
    (exam_id,) = search_log(box, Search(person="old"))[0]["exams"]
    assert users(box, exam=exam_id[:6].upper()) == ["ben", "ana", "old"]
    assert users(box, person="Ana") == ["ana", "ana"]
    assert users(box, first_day=date(2026, 5, 6), last_day=date(2026, 5, 6)) == ["old"]
    assert users(box, exam="%") == []


@pytest.mark.parametrize(
    "change",
    [
        "update accesses set user = 'x' where number = 2",
        "update accesses set user = 'x' where number = 4",
        "delete from accesses where number = 1",
        "delete from accesses where number > 2",
        "delete from accesses",
        "delete from access_heads",
    ],
)
def test_a_change_shows_and_later_rows_do_not_cover_it(box, change):
    assert verify_record(box).problems == []
    with open_operations_db(box) as operations:
        operations.execute(change)
    assert "access log" in verify_record(box).problems[0]
    log_access(box, "ana", "10.0.0.3", "Signed in")
    assert "access log" in verify_record(box).problems[0]


def test_it_is_backed_up_and_restored_beside_the_new_boxs_own(box, tmp_path):
    back_up(box, disk := tmp_path / "disk")
    with open_operations_db(box) as operations:
        operations.execute("delete from accesses where user = 'ben'")
    log_access(box, "cal", "10.0.0.3", "Signed in")
    back_up(box, disk)
    log_access(new := tmp_path / "new", "dee", "10.0.0.4", "Signed in")
    assert restore(new, disk) == (1, [])
    assert sorted(users(new)) == ["ana", "ana", "ben", "cal", "dee", "old"]
    assert verify_record(new).problems == verify_bundles(disk)[0].problems == []
    (file,) = disk.glob("*/access-log/*")
    file.write_text(file.read_text().replace("ben", "bob"))
    assert verify_bundles(disk)[0].problems == [f"{file} was changed"]
