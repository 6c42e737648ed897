import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from appliance.errors import UserError
from appliance.exam import events as e
from appliance.records import narrative
from appliance.records.exam_model import RecordedExam
from appliance.records.reader import Selection, read_record
from appliance.records.reviews import add_review
from appliance.records.split_merge import merge, split
from appliance.records.verify import verify_record
from tests.archives import CASE, PLANTED, add_exam, erase, exam_in, files_holding, patient


def states(exam):
    return {site.name: site.state for site in RecordedExam(**exam).reviewed_sites}


def test_a_correction_is_a_new_row_and_leaves_the_packs_word(tmp_path):
    exam_id = add_exam(tmp_path)
    for kind, form in [
        ("site", {"name": "body", "state": "not_assessed"}),
        ("site", {"name": "body", "state": "not_seen"}),
        ("finding", {"number": "1", "verdict": "accepted", "label": "neoplasia", "paris": "0-IIc"}),
        ("grades", {"la": "B", "prague_c": "0", "prague_m": "2", "scale": "GRACE", "stomach": "0"}),
        *(
            ("jar", {"number": n, "region": "antrum", "pieces": p, "text": ""})
            for n, p in ("12", "23", "10")
        ),
    ]:
        add_review(tmp_path, exam_id, kind, form, "somebody")
    exam = exam_in(tmp_path, exam_id)
    assert (exam["regions"]["body"], states(exam)["body"]) == ("seen", "not_seen")
    assert (exam["protocol"]["seen"], exam["review"]["summary"][:6]) == (5, "4 of 6")
    (found,) = exam["findings"]
    assert (found["label"], found["review"]["label"], found["review"]["paris"]) == (
        "polyp",
        "neoplasia",
        "0-IIc",
    )
    assert [exam["review"]["grades"][name] for name in ("prague_c", "stomach", "duodenum")] == [
        0,
        0,
        None,
    ]
    assert [(jar["number"], jar["pieces"]) for jar in exam["review"]["jars"]] == [(2, 3)]
    assert len(exam["review"]["history"]) == 7


def test_a_mistaken_review_is_refused_and_nothing_is_stored(tmp_path):
    exam_id = add_exam(tmp_path)
    for kind, form, cause in [
        ("finding", {"number": "2", "verdict": "accepted", "label": "polyp"}, "no number 2"),
        ("finding", {"number": "1", "verdict": "accepted", "label": "a name"}, "no label"),
        ("site", {"name": "A1", "state": "seen"}, "no name A1"),
        ("photo", {"photo": "../x.jpg", "shows": "body"}, "no photo"),
        ("grades", {"prague_c": "3", "prague_m": "2"}, "M cannot be less"),
        ("grades", {"stomach": "2"}, "needs its scale"),
        ("void", {"void": "true"}, "say why"),
        ("note", {"text": "x" * 2001}, "over 2000"),
        ("erase", {}, "no review of the kind"),
    ]:
        with pytest.raises(UserError, match=cause):
            add_review(tmp_path, exam_id, kind, form, "somebody")
    assert exam_in(tmp_path, exam_id)["review"]["history"] == []


def test_unassigned_exams_are_those_that_still_need_a_case(tmp_path):
    named, erased = add_exam(tmp_path, case=CASE), add_exam(tmp_path, case=patient("OTHER"))
    badge_only = add_exam(tmp_path, more=[e.CaseGiven(0, "", "somebody")])
    void, reinstated = add_exam(tmp_path), add_exam(tmp_path)
    erase(tmp_path, erased)
    for exam_id, state in ((void, "true"), (reinstated, "true"), (reinstated, "false")):
        add_review(tmp_path, exam_id, "void", {"void": state, "text": "a test"}, "somebody")
    with read_record(tmp_path) as record:
        assert record.ids(Selection(unassigned=True)) == [badge_only, reinstated]
        assert record.ids(Selection(accession=CASE.accession)) == [named]


def test_a_split_gives_each_patient_only_their_own(tmp_path):
    more = [e.BoundaryDoubted(55.4, "rejoined"), e.FindingSighted(200, 1, 2, 0.7, "fundus", None)]
    whole = add_exam(tmp_path, case=CASE, more=more)
    first, second = (exam_in(tmp_path, name) for name in split(tmp_path, whole, 55, "somebody"))
    assert [states(first)[name] for name in ("fundus", "body")] == ["seen", "not_seen"]
    assert [states(second)[name] for name in ("fundus", "body")] == ["not_assessed", "seen"]
    assert (first["times"]["inside_s"], second["times"]["inside_s"]) == (55, 245)
    assert (second["started_at"][11:19], second["seen_at_s"]["body"]) == ("09:00:55", 5)
    assert [(f["region"], bool(f["photo"])) for e in (first, second) for f in e["findings"]] == [
        ("body", True),
        ("fundus", False),
    ]
    assert (first["case"]["accession"], second["case"]) == (CASE.accession, None)
    assert first["doubts"] == second["doubts"] == verify_record(tmp_path).problems == []
    assert exam_in(tmp_path, whole)["review"]["replaced_by"] == [first["id"], second["id"]]
    with pytest.raises(UserError, match="was replaced"):
        split(tmp_path, whole, 100, "somebody")
    erase(tmp_path, first["id"])
    assert files_holding(tmp_path, PLANTED) == []


def test_a_merge_adds_up_sites_time_and_findings(tmp_path):
    early = add_exam(tmp_path, seen=["body"])
    late = add_exam(
        tmp_path, 6, seen=["body", "fundus"], more=[e.BoundaryDoubted(0, "soon_after_last")]
    )
    exam = exam_in(tmp_path, merge(tmp_path, [late, early], "somebody"))
    assert exam["seen_at_s"] == {"body": 20, "fundus": 400}
    assert (exam["duration_s"], exam["times"]["inside_s"], exam["times"]["meets_7_minutes"]) == (
        660,
        600,
        True,
    )
    assert [(f["number"], f["time_s"], bool(f["photo"])) for f in exam["findings"]] == [
        (1, 50, True),
        (2, 410, True),
    ]
    assert (states(exam)["antrum"], exam["doubts"], verify_record(tmp_path).problems) == (
        "not_seen",
        [],
        [],
    )


def test_what_cannot_be_one_exam_or_was_tampered_with_is_not_recut(tmp_path):
    one = add_exam(tmp_path, case=CASE)
    for other, cause in [
        (one, "itself"),
        (add_exam(tmp_path, 6, CASE.model_copy(update={"accession": "B"})), "different cases"),
        (add_exam(tmp_path, 7, pack="other"), "differ in pack"),
        (add_exam(tmp_path, 60), "30 minutes"),
    ]:
        with pytest.raises(UserError, match=cause):
            merge(tmp_path, [one, other], "somebody")
    next((tmp_path / "photos" / one).iterdir()).write_bytes(b"retouched")
    with pytest.raises(UserError, match="changed or removed"):
        split(tmp_path, one, 55, "somebody")


@given(st.floats(0.5, 139.5))
@settings(max_examples=12)
@example(19.0)
@example(50.0)
def test_the_parts_of_a_split_add_up(tmp_path_factory, at_s):
    folder = tmp_path_factory.mktemp("split")
    # It was outside the body from 40 s to 100.
    progress = [
        e.StillRunning(time_s, inside_s, 8, {"body": 5}, {"stomach": 10})
        for inside_s, time_s in zip(
            range(10, 90, 10), (10, 20, 30, 40, 110, 120, 130, 140), strict=True
        )
    ]
    spells = [e.AnalysisMissed(18, 1.5, "colour_bars"), e.MarksPaused(5, 30, "light")]
    whole_id = add_exam(
        folder, seen=["body"], length_s=140, every_s=1000, more=[*progress, *spells]
    )
    whole = exam_in(folder, whole_id)
    parts = [exam_in(folder, name) for name in split(folder, whole_id, at_s, "somebody")]
    assert [part["duration_s"] for part in parts] == pytest.approx([at_s, 140 - at_s], abs=0.01)
    inside_s = min(at_s, 40) + max(0, at_s - 100)
    for part, expected_s in zip(parts, (inside_s, 80 - inside_s), strict=True):
        assert part["times"]["inside_s"] == pytest.approx(expected_s, abs=0.01)
        assert sum(part["times"]["organs_s"].values()) == pytest.approx(expected_s, abs=0.02)
        assert (
            max(time_s for time_s, _ in narrative.timeline(RecordedExam(**part)))
            == part["duration_s"]
        )
    for key in ("clear_view_s", "gaps_s"):
        assert sum(part["times"][key] for part in parts) == pytest.approx(
            whole["times"][key], abs=0.02
        )
    # The second part cannot say whether the body was seen again, so it has no rate.
    assert (parts[1]["protocol"]["blind_spot_rate"] is None) == (at_s > 20)
