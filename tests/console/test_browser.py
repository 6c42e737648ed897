"""A clinician's round of the console, in a real browser."""

import pytest
from selenium.common import WebDriverException
from selenium.webdriver.support.expected_conditions import staleness_of
from selenium.webdriver.support.ui import Select, WebDriverWait

from appliance.records.verify import verify_record
from tests.archives import PASSWORD, add_exam, chromium, exam_in, free_port, ids_in, listening
from tests.fakes import COMMAND, gastrowatch, until

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def browser():
    with chromium() as driver:
        yield driver


def test_a_clinician_reviews_an_exam(browser, tmp_path):
    def find(selector):
        return browser.find_element("css selector", selector)

    def submit(button, **fields):
        button = find(button)
        for name, value in fields.items():
            field = button.find_element("xpath", f"ancestor::form//*[@name='{name}']")
            Select(field).select_by_value(value) if field.tag_name == "select" else field.send_keys(
                value
            )
        button.click()
        WebDriverWait(browser, 60, 0.05, [WebDriverException]).until(staleness_of(button))
        return find("main").text

    exam_id, port = add_exam(box := tmp_path / "box"), free_port()
    (tmp_path / "list.csv").write_text(f"Accession;MRN;Name\nA1;77;{MARKUP}")
    gastrowatch("users", "add", "doc", "--role", "clinician", "--data-dir", box, input=PASSWORD)
    with listening([*COMMAND, "console", "--port", port, "--data-dir", box], port):
        browser.get(f"http://127.0.0.1:{port}/")
        assert "unassigned" in submit("button", name="doc", password=PASSWORD)
        submit("a[href='/cases']")
        assert MARKUP in submit("#upload", list=str(tmp_path / "list.csv"))
        submit("a[href*=unassigned]")
        submit("td a")
        assert "Is this the right patient?" in submit("#attach", accession="A1")
        assert exam_in(box, exam_id)["case"] is None
        assert MARKUP in submit("#confirm")

        find("[data-region=antrum] polygon").click()
        assert find("article:target b").text == "Antrum"
        assert "After review: seen 6 of 7" in submit("#site-antrum button", state="seen")
        assert find("[data-region=antrum]").get_dom_attribute("class") == "seen"
        submit("#site-body form:last-child button", shows="A2")
        assert "accepted; Paris 0-Ip" in submit("[value=accepted]", paris="0-Ip")
        assert "Prague C1 M2" in submit("#grade", la="A", prague_c="1", prague_m="2")
        assert "Jar 1: Body; 1 piece; finding 1" in submit("#jar", region="body", finding="1")
        assert f"Note by doc: {MARKUP}" in submit("#note", text=MARKUP)
        assert "by doc" in submit("#sign")
        assert "Waiting" in submit("#send")
        until(
            lambda: (
                find("#finding-1 img").location_once_scrolled_into_view
                and find("#finding-1 img").get_property("naturalWidth")
            )
        )
        assert "1 live diagnostic exam" in submit("a[href='/audit']")
        submit("a[href='/live']")
        until(lambda: "The box is not watching" in find("#status").text)

        browser.get(f"http://127.0.0.1:{port}/exams/{exam_id}")
        for button, fields, said in [
            ("#split", {"at": "1:10"}, "Split in two"),
            (".merge", {}, "Merged"),
            ("#void", {"text": "a drill"}, "VOID"),
        ]:
            find("summary").click()
            assert said in submit(button, **fields)
        find("summary").click()
        assert submit("#erase").count("identity and all free text") == 4
        find("[name=sure]").click()
        assert "Erased from 4 exams" in submit("#erase")
        # A refused script, style or outside address would show here.
        assert browser.get_log("browser") == []
    assert list(exam_in(box, exam_id)["review"]["photos"].values()) == ["A2"]
    assert exam_in(box, ids_in(box)[-1])["times"]["inside_s"] == 300
    assert verify_record(box).problems == []
