"""Entries, signatures and addenda, and what becomes of them."""

import subprocess

import pydicom
import pytest

from appliance.clinical.protocol import load_protocol
from appliance.clinical.report_terms import load_terms
from appliance.errors import UserError
from appliance.exam import events as e
from appliance.export.exporter import Exporter
from appliance.records import narrative, split_merge
from appliance.records.reader import Selection, read_record
from appliance.records.reviews import ConflictError, add_review, attach_case
from appliance.records.verify import verify_record
from tests.archives import (
    CASE,
    PLANTED,
    add_exam,
    erase,
    files_holding,
    patient,
    pdf_text,
    read_csv,
    tool,
)

JAR = {"number": "1", "region": "antrum", "pieces": "2"}
REJECTED = {"number": "1", "verdict": "rejected", "label": "polyp"}


@pytest.fixture
def box(tmp_path):
    return tmp_path / "box"


def read(box, exam_id, version=0):
    with read_record(box) as record:
        return record.exam(exam_id, version=version)


def enter(box, exam_id, kind, by="ana", since=None, /, **form):
    add_review(box, exam_id, kind, form, by, since)
    return read(box, exam_id).review


def strip_picture(box, exam_id, time_s):
    return next(p for p in read(box, exam_id).strip if p.time_s >= time_s).file.split("/")[-1]


def exported(box, exam_id):
    """Its report's pages as text, and its report's DICOM UID."""
    Exporter(box, identified=True).export([exam_id], box.parent / "out").raise_problems()
    folder = box.parent / "out" / exam_id
    pages = [" ".join(page.split()) for page in pdf_text(folder / "report.pdf").split("\f")]
    return pages, pydicom.dcmread(folder / "dicom" / "report.dcm").SOPInstanceUID


def test_a_signature_fixes_a_version_and_a_later_change_is_its_authors_addendum(box):
    exam_id = add_exam(box, case=CASE)
    enter(box, exam_id, "field", name="conclusion", terms="Normal", text="All well")
    assert enter(box, exam_id, "sign").state == "draft"
    draft = exported(box, exam_id)
    assert [v.by for _ in "12" for v in enter(box, exam_id, "signature").versions] == ["ana"] * 2
    signed = exported(box, exam_id)
    for text in ("An ulc", "An ulcer"):
        enter(box, exam_id, "field", "ben", name="conclusion", terms="Abnormal", text=text)
    amended = exported(box, exam_id)

    assert ["DRAFT" in pages[0] for pages, _ in (draft, signed, amended)] == [True, False, False]
    assert len({uid for _, uid in (draft, signed, amended)}) == 3
    assert "by ana, with an addendum since" in amended[0][0]
    assert "by ben. Conclusion: Abnormal. An ulcer" in " ".join(amended[0])
    assert narrative.fields(read(box, exam_id, 1)) == {"Conclusion": "Normal. All well"}
    review = enter(box, exam_id, "signature", "ben")
    assert (review.state, [(v.number, v.by) for v in review.versions]) == (
        "signed",
        [(1, "ana"), (2, "ben")],
    )

    enter(box, exam_id, "added", label="Ulcer", text=PLANTED)
    erase(box, exam_id)
    assert files_holding(box, PLANTED) == files_holding(box, "All well") == []
    assert narrative.fields(read(box, exam_id, 1)) == {"Conclusion": "Normal"}
    assert verify_record(box).problems == []


def test_a_report_is_signed_only_for_a_confirmed_patient_and_as_its_signer_saw_it(box):
    exam_id = add_exam(box, more=[e.CaseGiven(0, "A1", "")])
    with pytest.raises(UserError, match="confirm the case"):
        enter(box, exam_id, "signature")
    attach_case(box, exam_id, CASE, "ana")
    seen = len(enter(box, exam_id, "note", "ben", text="Unseen").history)
    with pytest.raises(ConflictError, match=r"ben saved this at .*Unseen"):
        enter(box, exam_id, "signature", "ana", seen - 1)
    enter(box, exam_id, "note", text="Her own")
    assert enter(box, exam_id, "signature", "ana", seen).state == "signed"


def test_two_people_get_a_conflict_and_a_double_click_one_entry(box):
    exam_id = add_exam(box)
    enter(box, exam_id, "grades", "ana", 0, la="A")
    enter(box, exam_id, "jar", "ana", 0, key="a1", **JAR)
    with pytest.raises(ConflictError, match="Los Angeles grade: A"):
        enter(box, exam_id, "grades", "ben", 0, la="C")
    with pytest.raises(UserError, match="already a jar 1"):
        enter(box, exam_id, "jar", "ben", 0, key="b2", **JAR)
    for _ in range(2):
        enter(box, exam_id, "jar", "ana", 0, key="a1", **JAR)
        enter(box, exam_id, "added", "ana", 0, key="d4", label="Ulcer")
        review = enter(box, exam_id, "note", "ana", 0, key="c3", text="Once")
    assert ([note.text for note in review.notes], len(review.history)) == (["Once"], 4)
    assert enter(box, exam_id, "note", key="c3").notes == []


def test_histology_is_kept_in_words_and_a_new_jar_has_none_of_an_old_ones(box):
    exam_id = add_exam(box)
    enter(box, exam_id, "jar", **JAR)
    (jar,) = enter(box, exam_id, "diagnosis", jar="1", text="Xanthoma").jars
    assert (narrative.diagnoses(jar), jar.diagnosis) == ({"Histology": "Xanthoma"}, None)
    (jar,) = enter(box, exam_id, "diagnosis", jar="1", diagnosis="coeliac").jars
    assert (jar.histology.category, jar.diagnosis.diagnosis) == ("coeliac", "negative")
    enter(box, exam_id, "diagnosis", jar="1", diagnosis="carcinoma")
    assert enter(box, exam_id, "jar", **JAR | {"pieces": "3"}).jars[0].diagnosis
    seen = len(enter(box, exam_id, "jar", **JAR | {"pieces": "0"}).history)
    (jar,) = enter(box, exam_id, "jar", **JAR).jars
    assert (jar.diagnosis, jar.histology) == (None, None)
    with pytest.raises(ConflictError):  # from a page that still shows the old jar
        enter(box, exam_id, "diagnosis", "ana", seen - 1, jar="1", diagnosis="adenoma")


def test_the_reviewed_state_leads_and_the_boxs_own_keeps_its_keys(box):
    exam_id = add_exam(box, case=CASE, strip=True, length_s=120)
    picture = strip_picture(box, exam_id, 100)
    enter(box, exam_id, "finding", **REJECTED)
    enter(box, exam_id, "site", name="duodenum", state="seen", picture=picture)
    ulcer = {"label": "Ulcer", "region": "antrum", "size_mm": "8", "box": "0.1 0.1 0.5 0.5"}
    enter(box, exam_id, "added", picture=picture, **ulcer)
    (first, *later), _ = exported(box, exam_id)
    assert "6 of 7 sites seen. Not seen: Antrum." in first
    assert "Before review, the box recorded as seen 5 of 6" in first
    assert ("Ulcer 2 at 01:40" in first, "Polyp 1" in first) == (True, False)
    assert "Rejected at review" in " ".join(later)
    assert "No photo" not in " ".join([first, *later])

    (row,), (found,) = (
        read_csv(box.parent / f"out/{n}.csv") for n in ("exams", "reviewed_findings")
    )
    assert [row[key] for key in ("seen", "reviewed_seen", "findings")] == ["5", "6", "1"]
    assert (found["label"], found["source"], found["photo"]) == ("Ulcer", "reviewer", picture)
    assert read_csv(box.parent / "out" / "findings.csv")[0]["in_report"] == "False"


@pytest.mark.parametrize("protocol", ["weo", "esge", "sss"])
def test_every_stored_photo_is_in_the_report(box, protocol):
    exam = read(box, exam_id := add_exam(box, protocol=load_protocol(protocol)))
    exported(box, exam_id)
    listed = subprocess.check_output(
        [tool("pdfimages"), "-list", box.parent / "out" / exam_id / "report.pdf"]
    )
    assert len(listed.splitlines()) - 2 == len(exam.photos) == 7


def test_only_listed_terms_enter_the_chain_and_a_unit_can_change_the_lists(box, tmp_path):
    exam_id, form = add_exam(box), {"name": "sedation", "terms": ["Remimazolam"]}
    with pytest.raises(UserError, match="no term Remimazolam"):
        add_review(box, exam_id, "field", form, "ana")
    (own := tmp_path / "ours.toml").write_text('sedation = ["Remimazolam"]', encoding="utf-8-sig")
    add_review(box, exam_id, "field", form, "ana", terms=load_terms(str(own)))
    add_review(box, exam_id, "field", form | {"text": "5 mg"}, "ana")  # since taken off the list
    assert narrative.fields(read(box, exam_id)) == {"Sedation": "Remimazolam. 5 mg"}
    own.write_text('sedative = ["X"]')
    with pytest.raises(UserError, match="unknown key sedative"):
        load_terms(str(own))


def test_a_corrected_case_leaves_its_name_in_no_field(box):
    exam_id = add_exam(box, case=patient("WRONG"))
    enter(box, exam_id, "field", name="indication", terms="Anaemia", text="Mr Wrong is pale")
    attach_case(box, exam_id, CASE, "ana")
    assert narrative.fields(read(box, exam_id)) == {"Indication": "Anaemia. Mr [removed] is pale"}
    assert files_holding(box, "Wrong") == []


@pytest.mark.parametrize("owner", [0, 1])
def test_a_split_hands_on_each_entry_and_can_be_undone(box, owner):
    whole = add_exam(box, case=CASE, strip=True, length_s=140)
    enter(box, whole, "finding", **REJECTED)
    enter(box, whole, "added", label="Ulcer", picture=strip_picture(box, whole, 120))
    enter(box, whole, "jar", finding="2", **JAR)
    enter(box, whole, "diagnosis", jar="1", diagnosis="gastritis")
    enter(box, whole, "note", "ben", text="Kept")
    enter(box, whole, "signature")
    with read_record(box) as record:
        shown = split_merge.plan_split(record, whole, 101, owner).new
    parts = [read(box, name) for name in split_merge.split(box, whole, 101, "ana", owner)]

    for first, second in (shown, parts):
        assert (first.findings[0].is_rejected, first.review.findings, first.review.jars) == (
            True,
            [],
            [],
        )
        assert [(f.label, f.time_s) for f in second.review.findings] == [("Ulcer", 19.5)]
        assert second.review.jars[0].histology.category == "gastritis"
        own, other = (first, second)[owner], (second, first)[owner]
        assert (own.case.identity, narrative.notes(own)) == (CASE, ["Note by ben: Kept"])
        assert (other.case, other.review.notes, own.review.state) == (None, [], "draft")
    assert sum(bool(p.file) for part in parts for p in part.strip) == 65

    assert split_merge.undo(box, parts[1].id, "ana") == [whole]
    assert (read(box, whole).is_withdrawn, read(box, whole).review.state) == (False, "signed")
    with read_record(box) as record:
        assert record.ids(Selection(unassigned=True)) == record.neighbours(whole) == []
    erase(box, whole)
    assert (
        files_holding(box, PLANTED)
        == files_holding(box, "Kept")
        == verify_record(box).problems
        == []
    )


def test_a_merge_keeps_what_both_said_and_void_holds(box):
    early, late = add_exam(box, case=CASE, seen=["body"]), add_exam(box, 6, seen=["fundus"])
    for exam_id, term, diagnosis in ((early, "Reflux", "atrophy"), (late, "Anaemia", "carcinoma")):
        enter(box, exam_id, "field", name="indication", terms=term, text=term.lower())
        enter(box, exam_id, "added", label="Ulcer")
        enter(box, exam_id, "jar", finding="2", **JAR)
        enter(box, exam_id, "diagnosis", jar="1", diagnosis=diagnosis)
    enter(box, early, "site", name="fundus", state="not_seen")
    enter(box, late, "finding", **REJECTED)
    enter(box, late, "void", void="true", text="A drill")
    exam = read(box, split_merge.merge(box, [early, late], "ana"))
    assert (exam.case.identity, exam.review.void, exam.review.seen) == (CASE, True, 2)
    assert narrative.fields(exam) == {"Indication": "Reflux, Anaemia. reflux\nanaemia"}
    assert [found.number for found in exam.review.findings] == [1, 2, 4]
    jars = [(jar.number, jar.finding, jar.histology.category) for jar in exam.review.jars]
    assert jars == [(1, 2, "atrophy"), (2, 4, "carcinoma")]

    enter(box, exam.id, "void", void="false")
    enter(box, exam.id, "signature")
    with pytest.raises(UserError, match="has been signed"):
        split_merge.undo(box, exam.id, "ana")
