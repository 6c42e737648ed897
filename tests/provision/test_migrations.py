"""A record that a later release has migrated, in the hands of this one after a rollback."""

from contextlib import closing
from datetime import timedelta

import pytest
from sqlite_utils import Migrations

from appliance.errors import UserError
from appliance.export.backup import back_up
from appliance.export.bundle import bundles_in, verify_bundle
from appliance.export.restore import restore
from appliance.export.retention import prune
from appliance.provision.selftest import self_test
from appliance.records import journal, schema
from appliance.records.journal import Journal
from appliance.records.reader import read_record
from appliance.records.verify import verify_record
from tests.archives import CASE, DAY, add_exam, ids_in


def later_release(name, change):
    later = Migrations("records")
    later(name=name)(change)
    return later


def migrate(folder, name, change):
    with closing(Journal(folder)) as opened:
        later_release(name, change).apply(opened.db)


def add_column(db):
    db.table("exams").add_column("scope", str)


def add_table(db):
    schema._add_tables(db, {"doses": {"drug": str}})


def test_added_columns_are_kept_verified_and_backed_up(tmp_path, monkeypatch):
    add_exam(folder := tmp_path / "record", case=CASE)
    migrate(folder, "m900_additive", add_column)
    with monkeypatch.context() as patch:
        add = Journal.add
        patch.setattr(
            Journal,
            "add",
            lambda j, t, row: add(j, t, row | {"scope": "A"} if t == "exams" else row),
        )
        newer = add_exam(folder, 20)
    add_exam(folder, 40)
    assert verify_record(folder).problems == []
    place = tmp_path / "backup"
    assert back_up(folder, place).problems == []
    assert verify_bundle(*bundles_in(place)).problems == []
    with pytest.raises(UserError, match="does not know"):
        restore(tmp_path / "never updated", place)
    migrate(other := tmp_path / "other", "m900_additive", add_column)
    assert restore(other, place) == (3, [])
    with read_record(other) as record:
        assert record.table("exams", newer)[0]["scope"] == "A"


def test_added_tables_are_verified_backed_up_pruned_and_restored(tmp_path):
    migrate(folder := tmp_path / "record", "m900_additive", add_table)
    exam_id, place = add_exam(folder), tmp_path / "backup"
    with closing(Journal(folder)) as later, later.transaction():
        later.add("doses", {"exam_id": exam_id, "time_s": 1.0, "drug": "simeticone"})
    assert verify_record(folder).problems == []
    assert back_up(folder, place).problems == []
    assert prune(folder, place, 1, DAY + timedelta(days=5)) == ([exam_id], [])
    with pytest.raises(UserError, match="does not know"):
        restore(tmp_path / "never updated", place)
    assert restore(folder, place) == (1, [])
    with read_record(folder) as record:
        assert record.rows(exam_id)["doses"][0]["drug"] == "simeticone"
    assert verify_record(folder).problems == []


def test_any_other_change_is_refused(tmp_path):
    add_exam(tmp_path)
    migrate(tmp_path, "m900", add_column)
    with pytest.raises(UserError, match="newer"):
        ids_in(tmp_path)


def test_the_self_test_catches_a_harmful_migration_on_a_copy(settings, monkeypatch):
    def harm(db):
        db.execute("alter table sites rename column since_s to earlier_s")
        db.table("sites").add_column("since_s", float)

    add_exam(settings.data_dir)
    monkeypatch.setattr(journal, "migrations", later_release("m900_additive", harm))
    with pytest.raises(UserError, match="would harm the record"):
        self_test(settings)
    assert verify_record(settings.data_dir).problems == []
    assert len(ids_in(settings.data_dir)) == 1
    assert not (settings.data_dir / "self-test").exists()
