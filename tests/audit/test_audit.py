from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from appliance.audit.estimates import median, rate
from appliance.audit.figures import audit_of
from appliance.audit.measures import MEASURES, verdict_of
from appliance.audit.pdf import audit_pdf
from appliance.audit.plots import funnel
from appliance.audit.presenting import audit_csv, audit_html
from appliance.audit.tallies import tallies_of_bundles
from appliance.audit.tally_cache import tallies_of_record
from appliance.errors import UserError
from appliance.exam import events as e
from appliance.exam.photo_choice import Shot
from appliance.export.exporter import Exporter
from appliance.records import narrative
from appliance.records.exam_model import RecordedExam
from appliance.records.reviews import add_review
from appliance.records.split_merge import split
from appliance.records.writer import RecordWriter
from appliance.settings.reading import load_settings
from tests.archives import (
    CASE,
    DAY,
    PLANTED,
    add_exam,
    exam_events,
    exam_in,
    files_holding,
    ids_in,
    jpeg,
    pdf_text,
    read_csv,
)
from tests.fakes import ASSESSABLE, PROVENANCE, gastrowatch, json_of

OTHER = CASE.model_copy(update={"endoscopist": "<b>Other"})


def audited(folder):
    return audit_of(tallies_of_record(folder, identified=True), None, None)


def figure(row, measure):
    return row[measure]["value"], row[measure]["n"]


def test_only_live_diagnostic_exams_count_and_the_pack_stands_apart_from_review(tmp_path):
    reviewed = add_exam(tmp_path, case=CASE)
    add_exam(tmp_path, 10, CASE, length_s=500, more=[e.Acted(9, "confirm", "antrum")])
    add_exam(
        tmp_path,
        40 * 24 * 60,
        OTHER,
        seen=ASSESSABLE,
        more=[e.BoundaryDoubted(0, "insertion_not_seen")],
    )
    late = 41 * 24 * 60
    for options in (
        {"origin": "replay"},
        {"origin": "simulated"},
        {"exam_type": "therapeutic"},
        {"pack": "next"},
    ):
        add_exam(tmp_path, late, **options)
    void = add_exam(tmp_path, late)
    assert audited(tmp_path)["counted"] == 5  # and these are now cached
    add_review(tmp_path, void, "void", {"void": "true", "text": "a drill"}, "x")
    add_review(tmp_path, reviewed, "site", {"name": "antrum", "state": "seen"}, "x")
    add_review(tmp_path, reviewed, "sign", {}, "x")

    audit = audited(tmp_path)
    assert audit["excluded"] == {"replay": 1, "simulated": 1, "therapeutic": 1, "void": 1}
    cohort, other_pack = audit["cohorts"]
    (whole,) = cohort["all"]
    assert (whole["exams"], other_pack["pack"]) == (3, "next")
    assert (figure(whole, "duration_s"), figure(whole, "seven_minutes")) == ((400, 2), (0.5, 2))
    assert figure(whole, "machine_blind_spots") == (round(2 / 18, 4), 18)
    assert figure(whole, "reviewed_blind_spots") == (0, 6)
    assert figure(whole, "automatic_photos") == (round(16 / 18, 4), 18)
    assert figure(whole, "doctor_photos") == (round(3 / 18, 4), 18)
    assert [(row["name"], row["exams"]) for row in cohort["month"]] == [
        ("2026-05", 2),
        ("2026-06", 1),
    ]
    assert [row["name"] for row in cohort["endoscopist"]] == [OTHER.endoscopist, CASE.endoscopist]
    antrum, duodenum = (figure(row, "machine_blind_spots") for row in cohort["site"][-2:])
    assert (antrum, duodenum) == ((0.6667, 3), (None, 0))

    options = "audit", "--data-dir", tmp_path, "--out", tmp_path / "out"
    assert json_of(*options, "--from", "2026-06-01")["counted"] == 2
    assert "measure the pack as much as the doctor" in " ".join(
        gastrowatch(*options).stdout.split()
    )
    assert files_holding(tmp_path / "out", PLANTED) == []
    gastrowatch(*options, "--identified")
    assert "&lt;b&gt;Other" in (tmp_path / "out" / "audit.html").read_text()
    assert {row["pack"] for row in read_csv(tmp_path / "out" / "audit.csv")} == {
        "test-pack",
        "next",
    }


def test_a_doubtful_boundary_leaves_out_long_and_short_exams_alike(tmp_path):
    for number, length_s in enumerate((300, 500)):
        add_exam(tmp_path, 20 * number, length_s=length_s)
    add_exam(tmp_path, 40, length_s=300, more=[e.BoundaryDoubted(100, "rejoined")])
    for number, length_s in enumerate((300, 500, 500)):
        doubt = e.BoundaryDoubted(0, "insertion_not_seen")
        add_exam(tmp_path, 60 + 20 * number, length_s=length_s, more=[doubt])
    (whole,) = audited(tmp_path)["cohorts"][0]["all"]
    assert (figure(whole, "duration_s"), figure(whole, "seven_minutes")) == ((400, 2), (0.5, 2))


def test_a_photo_taken_with_the_pedal_is_never_counted_as_automatic(tmp_path):
    events, ending = exam_events(seen=["body"], more=[e.Acted(30, "confirm", "body")])
    with closing(RecordWriter(tmp_path, replace(PROVENANCE, origin="live"))) as writer:
        writer.add([*events, ending], DAY)
        writer.add_photo(Shot(30, 1, "body", occasion="confirm", site="body"), jpeg(0))
    (whole,) = audited(tmp_path)["cohorts"][0]["all"]
    assert figure(whole, "automatic_photos") == (0, 6)


def test_across_bundles_each_exam_counts_once_in_its_latest_state(tmp_path):
    def exported(box, name, exam_ids=None):
        Exporter(tmp_path / box, formats=()).export(
            exam_ids or ids_in(tmp_path / box), tmp_path / name
        )
        return tmp_path / name

    cut, voided, _ = (add_exam(tmp_path / "a", 10 * n, CASE) for n in range(3))
    add_exam(tmp_path / "b")
    old = exported("a", "old")
    add_review(tmp_path / "a", voided, "void", {"void": "true", "text": "a drill"}, "x")
    new = exported("a", "new", [voided, *split(tmp_path / "a", cut, 100, "x")])
    bundles = [new, old, old, exported("b", "other")]
    audit = audit_of(tallies_of_bundles(bundles, False), None, None)
    # Of the second part, it is not known which of the first part's sites it showed again.
    excluded = {"replaced": 1, "void": 1, "with a gap in the analysis": 1}
    assert (audit["counted"], audit["excluded"]) == (3, excluded)
    (old / cut / "exam.json").write_text("{}")
    with pytest.raises(UserError, match="was changed"):
        tallies_of_bundles(bundles, False)


def test_an_interval_is_wilsons_and_wider_when_an_exams_sites_go_together():
    single = rate(np.arange(10) < 8, np.ones(10, int))
    assert (single["low"], single["high"]) == pytest.approx((0.4902, 0.9433), abs=1e-3)
    together, apart = (rate(np.array(hits * 10), np.full(20, 6)) for hits in ([0, 6], [3, 3]))
    assert together["low"] < 0.31 < 0.4 < apart["low"]


def test_a_medians_interval_covers_it():
    samples = np.random.default_rng(0).exponential(size=(400, 15))
    covered = [found["low"] <= np.log(2) <= found["high"] for found in map(median, samples)]
    assert 0.94 <= np.mean(covered) < 1


@pytest.mark.parametrize(("gap_s", "counted"), [(1.5, 1), (2.5, 0)])
def test_a_gap_never_improves_a_figure(tmp_path, gap_s, counted):
    gap = e.AnalysisMissed(70, gap_s, "colour_bars")
    exam = exam_in(tmp_path, add_exam(tmp_path, seen=["body", "antrum"], more=[gap]))
    figures = [exam["protocol"][key] for key in ("assessable", "blind_spots", "blind_spot_rate")]
    assert figures == ([6, 4, 0.667] if counted else [6, None, None])
    assert "0%" not in " ".join(narrative.figures(RecordedExam(**exam)))
    audit = audit_of(tallies_of_record(tmp_path, False), None, None)
    excluded = {} if counted else {"with a gap in the analysis": 1}
    assert (audit["counted"], audit["excluded"]) == (counted, excluded)


@pytest.mark.parametrize(
    ("measure", "hits", "exams", "verdict"),
    [
        ("seven_minutes", 10, 10, "too few to say"),
        ("seven_minutes", 40, 40, "met"),
        ("seven_minutes", 5, 10, "not met"),
        ("seven_minutes", 88, 100, "too few to say"),
        ("reviewed_blind_spots", 5, 10, "met"),
        ("reviewed_blind_spots", 40, 40, "not met"),
    ],
)
def test_a_target_is_judged_by_the_whole_interval(measure, hits, exams, verdict):
    assert verdict_of(measure, rate(np.arange(exams) < hits, np.ones(exams, int)), 0.9) == verdict


@pytest.mark.parametrize(
    ("hits", "exams", "outside"), [(8, 8, False), (3, 8, True), (200, 200, True)]
)
def test_a_funnel_accuses_nobody_whom_chance_explains(hits, exams, outside):
    def row(name, hits, exams):
        return {
            "name": name,
            "exams": exams,
            "timed": rate(np.arange(exams) < hits, np.ones(exams, int)),
        }

    cohort = {
        "all": [row("", 870, 1000)],
        "endoscopist": [row("A", hits, exams), row("B", 87, 100)],
    }
    assert ["outside" in words for words in funnel(cohort, "timed", None).key] == [outside, False]


def test_the_page_the_pdf_and_the_csv_give_the_same_names_and_verdicts(tmp_path):
    add_exam(box := tmp_path / "box", case=CASE)
    (model,) = tallies_of_record(box, True)
    doctors = {"Quick^Doctor": 240, "Slow^Doctor": 540}
    tallies = [
        model
        | {
            "id": f"{name}{n}",
            "endoscopist": name,
            "inside_s": time_s,
            "month": f"2026-0{1 + n % 3}",
        }
        for name, time_s in doctors.items()
        for n in range(40)
    ]
    audit = audit_of(tallies, None, None, load_settings().targets)
    (cohort,) = audit["cohorts"]
    assert [row["duration_s"]["verdict"] for row in cohort["endoscopist"]] == ["not met", "met"]
    assert [row["exams"] for row in cohort["endoscopist_month"]] == [14, 13, 13] * 2

    (tmp_path / "audit.pdf").write_bytes(audit_pdf(audit))
    (tmp_path / "audit.csv").write_bytes(audit_csv(audit))
    rows = read_csv(tmp_path / "audit.csv")
    said = {row[key] for row in rows for key in ("measure_name", "verdict")}
    assert said == {*MEASURES.values(), "", "met", "not met", "too few to say"}
    for text in (audit_html(audit), " ".join(pdf_text(tmp_path / "audit.pdf").split())):
        assert all(words in text for words in said)
        assert "Quick, Doctor: 0%, outside the 99.8% limits" in text
