import shutil

import jsonschema
import pytest

from appliance.audit.figures import audit_of
from appliance.audit.presenting import audit_csv, audit_html
from appliance.audit.tallies import tallies_of_bundles
from appliance.audit.tally_cache import tallies_of_record
from appliance.bundled import EXAM_SCHEMA
from appliance.cli.printing import print_audit
from appliance.clinical.histology import SUBMUCOSAL, TIERS
from appliance.errors import UserError
from appliance.exam import events as e
from appliance.export.exporter import Exporter
from appliance.records.reviews import add_review, attach_slide
from appliance.slides.model import SlideModel
from tests.archives import (
    PLANTED,
    add_exam,
    erase,
    exam_in,
    files_holding,
    pdf_text,
    read_csv,
    read_json,
)
from tests.slides.drawn import invoke, lines_of, section, trusting_pack, write_slide

FINDING = {"number": "1", "verdict": "accepted", "label": "polyp"}


def add_jar(box, exam_id, number, **more):
    form = {"number": str(number), "region": "body", "pieces": "1"} | more
    add_review(box, exam_id, "jar", form, "nurse")


def jars(box, exam_id):
    return exam_in(box, exam_id)["review"]["jars"]


@pytest.fixture
def biopsy(tmp_path):
    exam_id = add_exam(box := tmp_path / "box")
    add_jar(box, exam_id, 1, finding="1", optical="adenoma")
    add_jar(box, exam_id, 2)
    slide = write_slide(tmp_path / f"{PLANTED}.tif", section("ac"))
    pack = trusting_pack(tmp_path / "gastric", organ="stomach")
    return box, exam_id, slide, ("--pack", pack, "--data-dir", box, "--exam", exam_id[:8], "--jar")


def test_a_slide_and_its_diagnosis_join_the_record_and_the_name_stays_private(biopsy, tmp_path):
    box, exam_id, slide, link = biopsy
    (line,) = lines_of(slide, *link, 1)
    invoke("diagnosis", exam_id, 1, "Carcinoma", "--text", f"Of {PLANTED}", "--data-dir", box)
    first, second = jars(box, exam_id)
    assert (first["optical"], first["diagnosis"]["diagnosis"]) == ("adenoma", "carcinoma")
    assert [(s["text"], s["probabilities"]) for s in first["slides"]] == [
        (slide.name, line["probabilities"])
    ]
    assert line["probabilities"]
    assert (second["slides"], second["diagnosis"]) == ([], None)

    Exporter(box, formats=["json", "csv", "pdf"]).export([exam_id], out := tmp_path / "out")
    assert files_holding(out, PLANTED) == []
    jsonschema.validate(read_json(next(out.rglob("exam.json"))), read_json(EXAM_SCHEMA))
    assert read_csv(out / "jars.csv")[0]["diagnosis"] == "carcinoma"
    report = " ".join(pdf_text(next(out.rglob("*.pdf"))).split())
    assert "Optical: adenoma. Histology: carcinoma." in report
    assert "STOMACH PACK" in report
    erase(box, exam_id)
    assert files_holding(box, PLANTED) == []
    assert not invoke("verify", "--data-dir", box).return_value


def test_a_slide_can_be_moved_and_taken_off(biopsy, tmp_path):
    box, exam_id, slide, link = biopsy
    lines_of(slide, *link, 1)
    lines_of(shutil.copy(slide, tmp_path / "renamed.tif"), *link, 2)
    none, (moved,) = (jar["slides"] for jar in jars(box, exam_id))
    assert (none, moved["text"]) == ([], "renamed.tif")
    add_review(box, exam_id, "detach", {"slide": moved["slide"]}, "nurse")
    assert [jar["slides"] for jar in jars(box, exam_id)] == [[], []]
    with pytest.raises(UserError, match="no jar 3"):
        lines_of(slide, *link, 3)
    with pytest.raises(UserError, match="no jar 3"):
        invoke("diagnosis", exam_id, 3, "negative", "--data-dir", box)


def test_a_submucosal_finding_bypasses_the_model_even_after_the_fact(biopsy, monkeypatch):
    box, exam_id, slide, link = biopsy
    lines_of(slide, *link, 1)
    add_review(box, exam_id, "finding", FINDING | {"submucosal": "on"}, "doctor")
    monkeypatch.setattr(SlideModel, "score", None)
    for said in [
        *jars(box, exam_id)[0]["slides"],
        *lines_of(slide, *link, 1),
        *lines_of(slide, "--submucosal"),
    ]:
        assert [said[key] for key in ("probabilities", "status", "reason")] == [
            None,
            "needs_review",
            SUBMUCOSAL,
        ]


def test_a_pack_answers_only_for_a_jar_of_its_own_organ(biopsy, tmp_path):
    box, exam_id, slide, link = biopsy
    colon = "--pack", trusting_pack(tmp_path / "colon")
    assert lines_of(slide, *colon)[0]["probabilities"]
    (line,) = lines_of(slide, *link, 1, *colon)
    for said in line, *jars(box, exam_id)[0]["slides"]:
        assert (said["probabilities"], said["status"]) == (None, "needs_review")
        assert said["reason"] == "the pack knows the colon, and this jar is from the stomach"

    lines_of(slide, *link, 1)
    assert jars(box, exam_id)[0]["slides"][0]["probabilities"]
    add_jar(box, exam_id, 1, region="duodenum")
    assert jars(box, exam_id)[0]["slides"][0]["probabilities"] is None


def test_a_colon_answer_that_is_already_in_the_record_leaves_the_jar_and_the_audit(biopsy):
    box, exam_id, *_ = biopsy
    released = {
        "slide": "a",
        "pack": "colon-slides-1",
        "notice": "COLON PACK, trained on colon fields, with mosaics standing in for slides.",
        "probabilities": {"negative": 0.01, "adenoma": 0.07, "carcinoma": 0.92},
        "status": "needs_review",
        "reason": None,
    }
    attach_slide(box, exam_id, 2, released, "a.svs", "doctor")
    add_review(box, exam_id, "diagnosis", {"jar": "2", "diagnosis": "negative"}, "doctor")
    assert jars(box, exam_id)[1]["slides"][0]["probabilities"] is None
    assert audit_of(tallies_of_record(box, False), None, None)["cohorts"][0]["histology"] == []


def test_the_audit_counts_agreement_by_jar(tmp_path, capsys):
    said = e.Characterised(
        51, "neoplastic", "experimental", "finding-1", 1, "body", *["not neoplastic"] * 2, 0.9, 5
    )
    exam_id = add_exam(box := tmp_path / "box", more=[said])
    for number, (optical, slides, truth) in enumerate(
        [
            ("adenoma", ["carcinoma", "negative"], "carcinoma"),
            ("negative", ["adenoma"], "negative"),
            ("negative", [], "other_neoplasm"),
            ("adenoma", ["adenoma"], "inadequate"),
            ("adenoma", ["adenoma"], ""),
        ],
        1,
    ):
        add_jar(box, exam_id, number, optical=optical, finding="1" * (number == 1))
        add_review(box, exam_id, "diagnosis", {"jar": str(number), "diagnosis": truth}, "doctor")
        for tier in slides:
            result = {"slide": f"{number}{tier}", "pack": "p", "notice": "", "reason": None}
            result |= {"status": "needs_review", "probabilities": {t: t == tier for t in TIERS}}
            attach_slide(box, exam_id, number, result, "a.svs", "doctor")
    audit = audit_of(tallies_of_record(box, False), None, None)
    measures = "same_tier", "same_side", "sensitivity", "specificity"
    assert {
        row["name"]: [(row[m]["value"], row[m]["n"]) for m in measures]
        for row in audit["cohorts"][0]["histology"]
    } == {
        "Endoscopist, optical": [(0.3333, 3), (0.6667, 3), (0.5, 2), (1, 1)],
        "Pack, optical": [(None, 0), (0, 1), (0, 1), (None, 0)],
        "Slide triage, p": [(0.5, 2), (0.5, 2), (1, 1), (0, 1)],
    }
    assert "1 called adenoma proved carcinoma" in audit_html(audit)
    assert b'histology,"Endoscopist, optical",1,same_side,0.6667' in audit_csv(audit)
    print_audit(audit)
    assert "optical agrees with histology on neoplasia: 67%" in capsys.readouterr().out
    Exporter(box, formats=["json"]).export([exam_id], tmp_path / "out")
    assert audit_of(tallies_of_bundles([tmp_path / "out"], False), None, None) == audit
