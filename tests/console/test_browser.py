"""Clinicians at the console, in a real browser."""

import re
from contextlib import contextmanager

import pytest
from selenium.common import WebDriverException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.expected_conditions import staleness_of
from selenium.webdriver.support.ui import Select, WebDriverWait

from appliance.console.accounts import set_user
from appliance.console.server import listening
from appliance.exam import events as e
from appliance.records.case_list import replace_list
from appliance.records.operations_db import open_operations_db
from appliance.records.reviews import add_review
from appliance.records.verify import verify_record
from appliance.system.workers import Worker
from tests.archives import CASE, PASSWORD, add_exam, chromium, exam_in, free_port, ids_in
from tests.fakes import until

MARKUP = "<img src=x onerror=alert(1)>"


class Page:
    def __init__(self, driver, address):
        self.driver, self._address, self.clicks = driver, address, 0

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def wait(self, condition):
        return WebDriverWait(self.driver, 30, 0.05, [WebDriverException]).until(condition)

    def says(self, words, within="main"):
        self.wait(lambda _: words in self.find(within).text)

    def open(self, path):
        self.driver.get(self._address + path)

    def click(self, selector):
        self.clicks += 1
        found = self.find(selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", found)
        found.click()

    def fill(self, form, **fields):
        for name, value in fields.items():
            field = self.find(f"{form} [name={name}]")
            if field.tag_name == "select":
                Select(field).select_by_value(value)
            else:
                field.send_keys(value)

    def save(self, form, button=None, **fields):
        """Leaves the form, or presses its button, and waits until all is saved."""
        self.fill(form, **fields)
        self.click(f"{form} {button}" if button else "h1")
        self.wait(lambda _: not self.driver.find_elements("css selector", ".unsaved"))
        self.says("Saved", "#saving")

    def go(self, selector):
        old = self.find("main")
        self.click(selector)
        self.wait(staleness_of(old))
        self.wait(lambda driver: driver.execute_script("return document.readyState") == "complete")

    def sign_in(self, name):
        self.fill("main form", name=name, password=PASSWORD)
        self.go("main button")


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


@contextmanager
def served(settings, browser):
    port, pacs = free_port(), {"host": "127.0.0.1", "port": free_port(), "title": "PACS"}
    dicom = settings.dicom.model_copy(update={"pacs": settings.dicom.pacs.model_copy(update=pacs)})
    console = settings.console.model_copy(update={"port": port})
    for name in ("ana", "ben"):
        set_user(settings.data_dir, name, "clinician", PASSWORD)
    server = listening(settings.model_copy(update={"console": console, "dicom": dicom}))
    Worker("console", lambda _: server.serve()).start()
    browser.get_log("browser")
    try:
        page = Page(browser, f"http://127.0.0.1:{port}")
        page.open("/")
        page.sign_in("ana")
        yield page
    finally:
        browser.get("about:blank")
        server.stop()


def test_an_exam_goes_from_unassigned_to_signed_is_amended_and_audited(browser, settings, tmp_path):
    exam_id = add_exam(box := settings.data_dir, strip=True, length_s=140)
    (tmp_path / "list.csv").write_text(f"Accession;MRN;Name;Doctor\nA1;77;{MARKUP};One")
    with served(settings, browser) as page:
        page.open("/cases")
        page.find("[name=list]").send_keys(str(tmp_path / "list.csv"))
        page.go("#upload")
        page.says(MARKUP)
        page.go("a[href*=unassigned]")
        page.go("td a")
        page.fill("#form-case", accession="A1")
        page.go("#attach")
        page.says("Is this the right patient?")
        assert exam_in(box, exam_id)["case"] is None
        page.go("#confirm")
        page.says(MARKUP, "h1")

        page.click("#track .found")
        page.find("#time").send_keys(Keys.RIGHT * 3)
        page.says("00:54", "#moment")
        page.save("#form-site-here", "button", name="duodenum")
        page.says("6 of 7 sites seen")
        picture = page.find("#player .photo")
        ActionChains(browser).move_to_element(picture).click_and_hold().move_by_offset(
            90, 60
        ).release().perform()
        page.save("#form-finding-here", "button", label="Ulcer", size_mm="8", text=MARKUP)
        page.save("#form-finding-1", "button[value=accepted]", paris="0-Ip")
        page.says("Paris 0-Ip", "#finding-1 .typed")
        accepted = exam_in(box, exam_id)["findings"][0]["review"]
        assert (accepted["verdict"], accepted["paris"]) == ("accepted", "0-Ip")
        page.save("#form-finding-1", "button[value=rejected]")
        page.says("Rejected at review")
        page.click("[data-region=antrum] polygon")
        assert page.find("article:target b").text == "Antrum"
        page.save("#form-site-antrum", state="seen")
        page.says("7 of 7 sites seen. 1 finding.")
        assert page.find("[data-region=antrum]").get_dom_attribute("class") == "seen"
        page.save("#site-body form:last-of-type", shows="A2")
        page.click("#form-indication [value=Anaemia]")
        page.save("#form-grades", la="A", prague_c="1", prague_m="2")
        page.save("#form-new-jar", "button", region="body", finding="2")
        page.says("Jar 1: Body; 1 piece; finding 2")
        page.save("#form-new-note", text=MARKUP)

        page.click("#finding-2 .photo")
        page.wait(lambda _: page.find("#finding-2 img").get_property("naturalWidth"))
        page.find("#viewer button").send_keys(Keys.RIGHT)
        page.says("Mark 1 at 00:50 (2 of", "#viewer")
        page.find("#viewer button").send_keys(Keys.ESCAPE)

        page.fill("#form-conclusion", text="An ulcer")
        page.click("#sign-it")  # straight from the field
        page.says("Version 1, signed", "#state")
        page.click("#send")
        page.says("Waiting")
        review = exam_in(box, exam_id)["review"]
        assert (review["state"], review["fields"]["conclusion"]["text"]) == ("signed", "An ulcer")
        assert (review["fields"]["indication"]["terms"], review["grades"]["prague_m"]) == (
            ["Anaemia"],
            2,
        )
        (found,) = review["findings"]
        assert (found["text"], found["time_s"], found["box"][:2]) == (
            MARKUP,
            54.5,
            pytest.approx([0.5, 0.5], abs=0.01),
        )
        assert [note["text"] for note in review["notes"]] == [MARKUP]
        assert list(review["photos"].values()) == ["A2"]

        page.go("header button")
        page.open(f"/exams/{exam_id}")
        page.sign_in("ben")
        page.save("#form-diagnosis-1", diagnosis="gastritis")
        page.says("by ben. Histology of jar 1: gastritis", "#addenda")
        page.says("by ana, with an addendum since", "#state")

        page.open("/audit?from=2026-05-01&to=2026-05-31")
        page.says("1 live diagnostic exam")
        page.go(".summary td a")
        page.says("02:20", "td[data-name='It adds']")
        page.open("/live")
        page.says("The box is not watching", "#status")
        page.says("Last backup", "#box")
        # A refused script, style or outside address would show here.
        prague_without_m, signing_out = (entry["message"] for entry in browser.get_log("browser"))
        assert re.search("/review/grades .* status of 400", prague_without_m)
        assert "Clear-Site-Data" in signing_out
    assert verify_record(box).problems == []


def test_a_click_lands_on_no_other_button_when_a_save_changes_the_page(browser, settings):
    exam_id = add_exam(box := settings.data_dir)
    for region in ("body", "antrum"):
        add_review(box, exam_id, "added", {"label": "polyp", "region": region}, "ben")

    def middle(selector):
        script = """
            arguments[0].scrollIntoView({block: "center"});
            const {x, y, width, height} = arguments[0].getBoundingClientRect();
            return {x: x + width / 2, y: y + height / 2};
        """
        return browser.execute_script(script, page.find(selector))

    def press(selector, count):
        event = middle(selector) | {"button": "left", "clickCount": count}
        for kind in ("mousePressed", "mouseReleased"):
            browser.execute_cdp_cmd("Input.dispatchMouseEvent", event | {"type": kind})

    with served(settings, browser) as page:
        page.go("td a")
        accept = page.find("#finding-1 button[value=accepted]")
        across = accept.rect["x"]
        page.save("#form-finding-1", paris="0-Ip")
        assert (accept.text, accept.rect["x"]) == ("Accept", across)

        press("#finding-2 [name=removed]", 1)
        page.wait(lambda _: not browser.find_elements("css selector", "#finding-2"))
        press("#finding-3 [name=removed]", 2)
        page.save("#form-new-note", text="Saved after anything that the click began")
    assert [found["number"] for found in exam_in(box, exam_id)["review"]["findings"]] == [1, 3]


def test_a_normal_exam_is_signed_in_five_clicks(browser, settings):
    settings.data_dir.mkdir()
    replace_list(settings.data_dir, "csv", [CASE])
    exam_id = add_exam(settings.data_dir, more=[e.CaseGiven(0, CASE.accession, "")])
    with served(settings, browser) as page:
        page.clicks = 0
        for selector in ("td a", "#attach", "#confirm"):
            page.go(selector)
        page.click("#form-conclusion [value=Normal]")
        page.click("#sign-it")
        page.says("Version 1, signed", "#state")
    review = exam_in(settings.data_dir, exam_id)["review"]
    assert (page.clicks, review["state"], review["fields"]["conclusion"]["terms"]) == (
        5,
        "signed",
        ["Normal"],
    )


def test_nothing_typed_is_lost_to_an_error_back_a_login_or_a_second_person(browser, settings):
    exam_id = add_exam(box := settings.data_dir, case=CASE)

    def said(name):
        return exam_in(box, exam_id)["review"]["fields"].get(name, {}).get("text")

    with served(settings, browser) as page:
        page.go("td a")
        page.fill("#form-new-jar", text="Half done")
        page.fill("#form-grades", prague_c="3" + Keys.TAB)
        page.says("Prague needs both", "#form-grades")
        page.fill("#form-sedation", text="Still typing")
        browser.back()
        browser.forward()
        until(lambda: said("sedation") == "Still typing")
        assert page.find("#form-new-jar [name=text]").get_property("value") == "Half done"
        page.fill("#form-grades", prague_m="4" + Keys.TAB)
        page.says("Saved", "#form-grades")
        page.click("#sign-it")
        page.says("Not signed")
        page.click("#form-new-jar output button")

        with open_operations_db(box) as operations:
            operations.execute("delete from sessions")
        page.fill("#form-indication", text="While away" + Keys.TAB)
        page.says("signed out", "#form-indication")
        page.go("#form-indication output button")
        page.sign_in("ana")
        until(lambda: said("indication") == "While away")
        page.says("Saved", "#form-indication")

        add_review(box, exam_id, "field", {"name": "follow_up", "text": "His"}, "ben")
        page.fill("#form-follow_up", text="Hers" + Keys.TAB)
        page.says("ben saved this", "#form-follow_up")
        assert said("follow_up") == "His"
        page.click("#form-follow_up output button")
        page.says("Saved", "#form-follow_up")
        assert said("follow_up") == "Hers"

        add_review(box, exam_id, "note", {"text": "Unseen"}, "ben")
        page.click("#sign-it")
        page.says("Not signed, since ben")
        page.says("Note by ben")
        assert exam_in(box, exam_id)["review"]["state"] == "draft"


def test_a_split_is_shown_first_and_undone_and_a_patient_is_erased(browser, settings):
    exam_id = add_exam(box := settings.data_dir, case=CASE, strip=True, length_s=120)
    with served(settings, browser) as page:
        page.go("td a")
        page.click("#track .freeze")
        page.go("#split-here")
        page.says("lasting 01:01")
        page.go("#other-owner")
        assert ids_in(box) == [exam_id]
        page.go("#do-it")
        page.says("This is the second part")
        page.says(CASE.accession)
        for step, said in ((".merge", "Merged"), ("#undo", "Undone"), ("#undo", "Undone")):
            page.go(step)
            page.go("#do-it")
            page.says(said)
        assert browser.current_url.endswith(exam_id)
        page.save("#form-void", "button", text="A drill")
        page.says("VOID")
        page.go("#erase")
        assert page.find("main").text.count("identity and all free text") == 4
        page.click("[name=sure]")
        page.go("#erase")
        page.says("Erased from 4 exams")
    assert exam_in(box, ids_in(box)[-1])["times"]["inside_s"] == 120
    assert verify_record(box).problems == []


@pytest.mark.parametrize("width", [390, 820, 1440])
def test_no_page_is_wider_than_its_window_and_the_map_is_on_the_first_screen(
    browser, settings, width
):
    exam_id = add_exam(settings.data_dir, case=CASE, strip=True, length_s=60)
    replace_list(settings.data_dir, "csv", [CASE])
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    with served(settings, browser) as page:
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        exam = f"/exams/{exam_id}"
        try:
            for path in (
                "/exams",
                "/cases",
                "/live",
                "/audit",
                "/export",
                f"{exam}/split?at=0:30",
                exam,
            ):
                page.open(path)
                assert (
                    browser.execute_script("return document.documentElement.scrollWidth") <= width
                ), path
            for part in (".verdict", ".map", ".attention"):
                assert page.find(part).rect["y"] + page.find(part).rect["height"] <= 800, part
        finally:
            browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
