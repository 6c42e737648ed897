"""The list, the case, the next case and the access log, as their pages give them."""

import csv
import html
import io
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from appliance.clinical.identity import Identity
from appliance.clinical.protocol import load_protocol
from appliance.exam import events as e
from appliance.records.case_list import replace_list
from appliance.records.reviews import add_review
from appliance.records.split_merge import split, undo
from tests.archives import CASE, PLANTED, add_exam, erase, exam_in, patient
from tests.fakes import ListSource, phase_of, run, small, until

BROWN = Identity(accession="2026-0417", patient_id="P77", patient_name="Brown^Alice")


def listed(visitor, query=""):
    return re.findall(r'<td><a href="/exams/([\w-]+)"', visitor.get(f"/exams?{query}").text)


def test_the_list_is_by_time_of_exam_searches_by_any_part_and_shows_the_work(visit, settings):
    box, doctor = settings.data_dir, visit("clinician")
    whole, named = add_exam(box), add_exam(box, 30, BROWN)
    doubted = add_exam(box, 60, CASE, more=[e.BoundaryDoubted(0, "insertion_not_seen")])
    assert listed(doctor) == [doubted, named, whole]
    first, second = split(box, whole, 100, "x")
    add_review(box, named, "jar", {"number": "1", "region": "body", "pieces": "1"}, "x")
    add_review(box, named, "signature", {}, "x")
    assert listed(doctor) == [doubted, named, second, first]
    assert whole in listed(doctor, "replaced=on")
    for words in ("0417", "alice brown", "Brown, Al", "p77", named[:8]):
        assert listed(doctor, f"find={words}") == [named]
    assert listed(visit("auditor"), "find=brown") == []
    assert {
        work: listed(doctor, f"work={work}")
        for work in ("unassigned", "doubted", "unsigned", "histology")
    } == {
        "unassigned": [second, first],
        "doubted": [doubted],
        "unsigned": [doubted, second, first],
        "histology": [named],
    }
    undo(box, first, "x")
    erase(box, named)
    assert (listed(doctor, "work=unassigned"), listed(doctor, "find=brown")) == ([whole], [])
    assert "3 live diagnostic exams" in doctor.get("/audit").text


@pytest.mark.parametrize(
    ("on_the_list", "expected"),
    [
        ([], CASE),
        ([Identity(accession="B2", patient_id=CASE.patient_id)], CASE),
        ([BROWN.model_copy(update={"accession": "B2"})], BROWN),
        (
            [Identity(accession="B2", patient_name="Other^Name")],
            Identity(patient_name="Other^Name"),
        ),
    ],
)
def test_a_corrected_number_keeps_the_patient_unless_it_is_listed_for_another(
    visit, settings, on_the_list, expected
):
    exam_id, doctor = add_exam(settings.data_dir, case=CASE), visit("clinician")
    replace_list(settings.data_dir, "csv", on_the_list)
    page = doctor.get(f"/exams/{exam_id}/case?accession=B2").text
    form = dict(re.findall(r'<input type="(?:text|date)" name="(\w+)" value="(.*?)"', page))
    form["sex"] = "".join(re.findall(r'value="(\w)" selected', page))
    assert "^" not in page
    assert doctor.post(f"/exams/{exam_id}/case", **form).status_code == 302
    kept = {"accession": "B2", "endoscopist": CASE.endoscopist, "confirmed": True}
    assert exam_in(settings.data_dir, exam_id)["case"] == expected.model_dump(mode="json") | kept


def test_a_number_that_is_unlisted_or_examined_is_held_only_when_asked_twice(visit, settings):
    add_exam(settings.data_dir, case=BROWN)
    replace_list(settings.data_dir, "csv", [BROWN, CASE])
    doctor = visit("clinician")
    assert "not among the expected" in doctor.post("/cases/hold", accession="2026-417").text
    assert "already been examined" in doctor.post("/cases/hold", accession=BROWN.accession).text
    assert "not watching" in doctor.post("/cases/hold", accession="2026-417", sure=1).text


def test_every_stored_photo_is_on_the_page(visit, settings):
    exam_id = add_exam(settings.data_dir, protocol=load_protocol("weo"))
    page = visit("clinician").get(f"/exams/{exam_id}").text
    shown = set(re.findall(r'<img src="[\w/-]+/files/(.*?)"', page))
    assert shown == {
        p["file"].split("/")[-1] for p in exam_in(settings.data_dir, exam_id)["photos"]
    }


def test_the_access_log_has_a_row_a_visit_names_each_exam_and_holds_no_search(visit, settings):
    box, doctor = settings.data_dir, visit("clinician")
    exam_ids = add_exam(box, case=CASE), add_exam(box, 20, patient("OTHER"))
    page = doctor.get(f"/exams/{exam_ids[0]}").text
    for address in re.findall(r'<img src="(.*?)"', page):
        assert doctor.get(address).status_code == 200
    for address in (f"/exams?find={PLANTED}", f"/exams/{PLANTED}", f"/{PLANTED}"):
        doctor.get(address)
    doctor.post("/export", **{"from": "2026-05-06"}).close()
    auditor = visit("auditor")

    def did(query):
        text = auditor.get(f"/access.csv?{query}").data.decode("utf-8-sig")
        return [(row["Did"], row["Exam"]) for row in csv.DictReader(io.StringIO(text))]

    assert did(f"exam={exam_ids[0][:8]}&person=clin") == [
        *(("Downloaded a bundle", exam_id) for exam_id in exam_ids),
        ("Opened the exam", exam_ids[0]),
    ]
    assert PLANTED not in str(did(""))


def test_each_figure_of_the_audit_leads_to_as_many_exams_as_it_counts(visit, settings):
    for number, length_s in enumerate((300, 500, 500)):
        case = CASE.model_copy(update={"endoscopist": f"Doctor {number % 2} & co"})
        add_exam(settings.data_dir, 30 * 24 * 60 * number, case, length_s=length_s)
    add_exam(settings.data_dir, 9, record_only=True)
    for visitor in (visit("clinician"), visit("auditor")):
        page = visitor.get("/audit?to=2026-06-30").text
        assert re.search(r"Record only: 1 exam</th><th>Guided: 2 exams", page)
        links = re.findall(r'href="/exams\?([^"]*seven_minutes)">(\d+)%</a>.*?n=(\d+)<', page)
        assert len(links) == 8
        for query, share, count in links:
            found = visitor.get(f"/exams?{html.unescape(query)}").text
            answers = re.findall(r'"It adds"><b>(\w+)', found)
            assert (len(answers), 100 * answers.count("Yes") / len(answers)) == (
                int(count),
                int(share),
            )


def test_the_held_case_is_named_as_next_until_it_is_released(visit, settings):
    def room():
        for _ in range(300):
            yield from small(0, 1.5) if not done else ()

    def pages():
        return [doctor.get(address).text for address in ("/cases", "/live/status")]

    doctor, done = visit("clinician"), False
    replace_list(settings.data_dir, "csv", [BROWN])
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run, settings, ListSource(room()), True)
        try:
            until(lambda: phase_of(settings.data_dir) == "ready")
            doctor.post("/cases/hold", accession=BROWN.accession)
            until(lambda: all("Release" in page for page in pages()))
            assert all(re.search(r"Next.*Brown, Alice.*2026-0417", page) for page in pages())
            assert "Brown" not in visit("technician").get("/live/status").text
            doctor.post("/cases/hold")
            until(lambda: not any("Release" in page for page in pages()))
        finally:
            done = True
        running.result()
