"""What the last release stored. `released.tar.xz` holds a record, its backup and a bundle.

That release wrote them, from scripted events. One exam is pruned, one had its case corrected, and
one has a gap. `released_entries.json` has the rows that it wrote for each kind of review.
"""

import shutil
from pathlib import Path

import jsonschema
import pytest

from appliance.audit.figures import audit_of
from appliance.audit.tallies import tallies_of_bundles
from appliance.audit.tally_cache import tallies_of_record
from appliance.bundled import EXAM_SCHEMA
from appliance.export.backup import back_up
from appliance.export.bundle import bundles_in, verify_bundle
from appliance.export.exported_exam import ExportedExam, exam_schema
from appliance.export.exporter import Exporter
from appliance.export.restore import restore
from appliance.records.case_list import listed_cases
from appliance.records.journal import open_journal
from appliance.records.reviews import add_review
from appliance.records.verify import verify_record
from tests.archives import add_exam, exam_in, files_holding, ids_in, read_json
from tests.fakes import gastrowatch

pytestmark = pytest.mark.filterwarnings("ignore:.*filter argument")


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("released.tar.xz"), tmp_path / "old")
    return tmp_path / "old"


def problems_in(old):
    sources = old / "bundle", *bundles_in(old / "backup")
    return [
        p for v in (verify_record(old / "box"), *map(verify_bundle, sources)) for p in v.problems
    ]


def test_it_opens_whole_and_verifies_before_and_after_it_is_written_to(old, tmp_path):
    box = old / "box"
    before = [exam_in(box, exam_id) for exam_id in ids_in(box)]
    assert problems_in(old) == []
    assert [exam["case"]["patient_id"] for exam in before] == ["ZQXRIGHT42", "ZQXGAP42"]
    assert back_up(box, old / "backup", by_hand=False).problems == problems_in(old) == []
    for exam in before:
        after = exam_in(box, exam["id"])
        assert after | {"review": None} == exam | {"review": None}
        assert (after["review"]["notes"], listed_cases(box, "none")) == (
            exam["review"]["notes"],
            [],
        )


def test_its_backup_restores_under_the_same_pseudonyms(old, tmp_path):
    new = tmp_path / "new"
    assert restore(new, old / "backup") == (3, [])
    exam_ids = ids_in(old / "box")
    for path in Exporter(new, formats=()).export(exam_ids, tmp_path / "out").written:
        released = read_json(old / "bundle" / path.parent.name / path.name)
        assert read_json(path)["pseudonyms"] == released["pseudonyms"]
    assert verify_record(new).problems == files_holding(new, "ZQXWRONG") == []


def test_the_wrong_patient_that_it_kept_is_in_no_export(old):
    assert files_holding(old / "box", "ZQXWRONG")
    Exporter(old / "box", True, ()).export(ids_in(old / "box"), old / "out").raise_problems()
    back_up(old / "box", old / "backup")
    assert files_holding(old, "ZQXWRONG") == problems_in(old) == []


def test_its_pruned_exam_can_be_erased(old):
    (config := old / "box.toml").write_text('data_dir = "box"\nstorage.backup_dir = "backup"')
    result = gastrowatch(
        "cases", "erase", "--patient-id", "ZQXPRUNED42", "--yes", "--config", config
    )
    assert result.stdout.endswith("Erased from 1 exam\n")
    assert files_holding(old, "ZQXPRUNED") == problems_in(old) == []


def test_its_gap_flatters_no_audit(old):
    for tallies in (
        tallies_of_record(old / "box", False),
        tallies_of_bundles([old / "bundle"], False),
    ):
        audit = audit_of(tallies, None, None)
        assert (audit["counted"], audit["excluded"]) == (1, {"with a gap in the analysis": 1})


def test_its_exams_read_as_it_exported_them_and_fit_the_schema(old):
    assert EXAM_SCHEMA.read_bytes() == exam_schema()
    outcome = Exporter(old / "box").export(ids_in(old / "box"), old / "now")
    for path in outcome.written:
        released, now = read_json(old / "bundle" / path.parent.name / path.name), read_json(path)
        for exam in released, now:
            jsonschema.validate(exam, read_json(EXAM_SCHEMA))
            ExportedExam.model_validate(exam)
        changed = {key for key in released if released[key] != now[key]}
        assert changed <= {"protocol", "review", "photos", "times", "findings"}  # with new keys
        assert now["findings"] == [found | {"dismissed_s": None} for found in released["findings"]]
        assert now["times"]["inside_s"] == released["times"]["inside_s"]
        for site, earlier in zip(*(e["protocol"]["sites"] for e in (now, released)), strict=True):
            assert site.items() > earlier.items()
        for photo, earlier in zip(now["photos"], released["photos"], strict=True):
            assert photo == earlier | {"withheld": None}


def holds(now, then):
    """All that it had, whatever keys have been added."""
    if isinstance(then, dict):
        return all(holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_an_exam_that_it_reviewed_keeps_every_entry_and_is_not_signed(tmp_path):
    released, exam_id = (
        read_json(Path(__file__).with_name("released_entries.json")),
        add_exam(tmp_path),
    )
    with open_journal(tmp_path) as journal, journal.transaction():
        for entry in released["entries"]:
            journal.add_review(exam_id, *entry)
    exam = exam_in(tmp_path, exam_id)
    assert holds(exam, released["as_it_read_them"])
    review = exam["review"]
    assert (review["state"], review["jars"][1]["histology"]["text"]) == ("draft", "Only in words")
    add_review(tmp_path, exam_id, "note", {"key": review["notes"][0]["key"]}, "doctor")
    assert exam_in(tmp_path, exam_id)["review"]["notes"] == review["notes"][1:]
