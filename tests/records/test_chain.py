import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.errors import UserError
from appliance.export.backup import back_up
from appliance.export.restore import restore
from appliance.records import chain
from appliance.records.case_list import replace_list
from appliance.records.keys import DEVICE_KEY
from appliance.records.reviews import add_review
from appliance.records.verify import verify_record
from tests.archives import CASE, PLANTED, add_exam, erase, exam_in, files_holding, ids_in
from tests.fakes import gastrowatch


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    first, _ = add_exam(folder, case=CASE), add_exam(folder, 20)
    add_review(folder, first, "note", {"text": f"{PLANTED} again"}, "somebody")
    return folder


@pytest.fixture
def folder(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "record")


def tamper(folder, script):
    with closing(sqlite3.connect(folder / "records.db")) as db:
        for (name,) in db.execute(
            "select name from sqlite_master where type = 'trigger'"
        ).fetchall():
            db.execute(f"drop trigger {name}")
        db.executescript(script)


def problems(folder):
    return "\n".join(verify_record(folder).problems)


def test_an_untouched_record_verifies_and_keeps_its_key_to_itself(folder):
    result = gastrowatch("verify", "--data-dir", folder)
    assert (result.returncode, result.stdout[:15]) == (0, "Intact: 2 exams")
    assert (folder / DEVICE_KEY).stat().st_mode & 0o777 == 0o600


LAST = "(select id from exams order by rowid desc limit 1)"
TABLES = ("sites", "findings", "sightings", "photos", "actions", "progress", "endings", "links")
CUT_SHORT = "".join(f"delete from {t} where exam_id = {LAST};" for t in TABLES)


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("update sites set state = 'seen' where id = 3", "row 3 of sites was edited"),
        ("delete from sites where id = 3", "sites lost its row at place 3 of 13"),
        ("delete from findings", "findings lost its row at place 1 of 1"),
        ("update sites set id = 999 where id = 3", "row 999 of sites was reordered"),
        ("insert into gaps select 7, id, 1, 9, 'x' from exams limit 1", "row 7 of gaps was added"),
        (
            "insert into endings select 9, exam_id, time_s, status, reason from endings limit 1",
            "row 9 of endings was added",
        ),
        (f"update findings set exam_id = {LAST} where id = 1", "of findings was added"),
        ("update exams set rowid = 9 where rowid = 1", "its row of exams was reordered"),
        (
            "update private set value = replace(value, '42', '43')",
            "private part of row 1 of reviews was edited",
        ),
        ("delete from private", "private part of row 2 of reviews was removed"),
        (
            "delete from links where id = (select max(id) from links)",
            "it was sealed at link",
        ),
        (f"{CUT_SHORT} delete from exams where id = {LAST}", "were removed"),
        ("insert into pending select id, 0, '{}' from exams limit 1", "a row of pending was added"),
    ],
)
def test_each_kind_of_tampering_is_named(folder, script, named):
    tamper(folder, script)
    assert named in problems(folder)


def test_no_cell_of_any_table_can_change_unnoticed(folder):
    tamper(folder, "")
    with closing(sqlite3.connect(folder / "records.db", isolation_level=None)) as db:
        tables = (
            "select name from sqlite_master where type = 'table' and name not like '%migrations'"
        )
        cells = [
            (table, column[1])
            for (table,) in db.execute(tables).fetchall()
            for column in db.execute(f"pragma table_info({table})")
            if db.execute(f"select 1 from {table}").fetchone() and column[1:3] != ("id", "INTEGER")
        ]
        assert len(cells) > 70
        for table, column in cells:
            row, old = db.execute(
                f"select rowid, [{column}] from {table} order by rowid"
            ).fetchone()
            for value in (f"{old}1", old):
                db.execute(f"update {table} set [{column}] = ? where rowid = ?", [value, row])
                changed = db.execute(
                    f"select [{column}] from {table} where rowid = ?", [row]
                ).fetchone()
                assert bool(problems(folder)) == (changed != (old,)), (table, column)


def test_a_changed_or_lost_file_is_named_and_the_command_fails(folder):
    changed, lost = sorted(folder.rglob("*.jpg"))[:2]
    changed.write_bytes(changed.read_bytes() + b"x")
    lost.unlink()
    result = gastrowatch("verify", "--data-dir", folder)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert changed.name in result.stdout
    assert lost.name in result.stdout


@pytest.mark.parametrize("seal_too", [False, True])
def test_recording_goes_on_after_the_chain_is_cut_and_does_not_cover_it(folder, seal_too):
    tamper(folder, "delete from private where rowid = 2; delete from reviews where id = 2")
    tamper(folder, "delete from links where id = (select max(id) from links)")
    if seal_too:
        (folder / chain.SEAL).unlink()
    add_exam(folder, 40)
    assert ("was found changed or removed" if seal_too else "were removed") in problems(folder)


def test_another_key_cannot_stand_in(folder):
    (folder / DEVICE_KEY).unlink()
    add_exam(folder, 40)
    assert "link 1 was edited or forged" in problems(folder)


def test_erasing_leaves_no_byte_of_identity_and_a_record_that_verifies(folder):
    replace_list(folder, "csv", [CASE])
    with closing(sqlite3.connect(folder / "records.db")) as running:  # keeps the WAL in being
        running.execute("select count(*) from exams").fetchall()
        add_review(folder, first := ids_in(folder)[0], "note", {"text": PLANTED * 200}, "somebody")
        assert len(files_holding(folder, PLANTED)) == 3
        erase(folder, first)
        assert files_holding(folder, PLANTED) == []
    exam = exam_in(folder, first)
    assert (exam["case"], exam["review"]["notes"], exam["review"]["erased"]) == (None, [], True)
    assert problems(folder) == ""


def test_exams_with_no_chain_are_refused_and_left_as_they_are(tmp_path):
    add_exam(tmp_path)
    tamper(tmp_path, "drop table links")
    before = (tmp_path / "records.db").read_bytes()
    assert "no chain" in gastrowatch("verify", "--data-dir", tmp_path).stderr
    with pytest.raises(UserError, match="no chain"):
        add_exam(tmp_path)
    assert (tmp_path / "records.db").read_bytes() == before


def test_rows_that_make_no_sense_are_an_error_that_names_their_exam(tmp_path):
    exam_id = add_exam(tmp_path)
    tamper(tmp_path, "update endings set status = 'fine'")
    with pytest.raises(UserError, match=f"rows of exam {exam_id} cannot be read"):
        exam_in(tmp_path, exam_id)


@pytest.mark.slow
def test_200_kills_lose_nothing_that_was_acknowledged(tmp_path):
    command = [sys.executable, "-m", "tests.records.killing", tmp_path, "200"]
    lines = subprocess.check_output(command, cwd=Path(__file__).parents[2]).splitlines()
    assert problems(tmp_path) == ""
    exams = {exam_id: exam_in(tmp_path, exam_id) for exam_id in ids_in(tmp_path)}
    for exam_id, step, what in map(json.loads, lines):
        exam = exams[exam_id]
        assert exam["case"]["accession"] == "A1"
        assert len(exam["photos" if what == "photo" else "actions"]) >= step
        assert step == 0 or exam["times"]["clear_view_s"] == exam["duration_s"] >= 4 * step
        assert what != "end" or exam["status"] == "finished"
        assert what != "note" or exam["review"]["notes"]
    statuses = [exam["status"] for exam in exams.values()]
    assert set(statuses) == {"finished", "interrupted"}
    assert statuses.count("interrupted") > 80


def test_reviewers_and_the_recorder_share_one_unbroken_chain(folder):
    first = ids_in(folder)[0]
    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(add_exam, folder, 40)]
        jobs += [pool.submit(add_review, folder, first, "sign", {}, str(n)) for n in range(30)]
    assert [job.exception() for job in jobs] == [None] * 31
    assert (len(exam_in(folder, first)["review"]["history"]), problems(folder)) == (32, "")


@given(*[st.lists(st.integers(0, 3), max_size=7)] * 2)
def test_any_difference_is_named_and_every_row_is_accounted_for(sealed, present):
    entries = [["gaps", chain.row_digest("gaps", {"cause": n})] for n in sealed]
    rows = {"gaps": [{"cause": n} for n in present]}
    named = "\n".join(chain.differences(rows, [{"entries": json.dumps(entries)}]))
    assert bool(named) == (sealed != present)
    assert named.count("added") - named.count("removed") == len(present) - len(sealed)


def test_a_backup_outlives_a_record_that_is_cut_short_or_garbled(folder, tmp_path):
    back_up(folder, tmp_path / "disk").raise_problems()
    tamper(folder, "delete from private where rowid = 2; delete from reviews where id = 2")
    tamper(folder, "delete from links where id = (select max(id) from links)")
    tamper(folder, f"update findings set box = 'garbled' where exam_id = {LAST}")
    (problem,) = back_up(folder, tmp_path / "disk").problems
    assert "has rows that the record lacks" in problem
    assert "was edited" in back_up(folder, tmp_path / "new disk").problems[0]
    restore(tmp_path / "restored", tmp_path / "disk")
    assert exam_in(tmp_path / "restored", ids_in(folder)[0])["review"]["notes"]
