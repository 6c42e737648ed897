"""Expected cases, the one held for the next exam, and attaching one to a finished exam."""

import time
from collections.abc import Iterator
from datetime import date

from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from appliance.cases.csv_list import read_list
from appliance.cases.worklist import refresh_worklist
from appliance.clinical.identity import OF_THE_ORDER, Identity, identity_of, readable_name
from appliance.clinical.wording import counted
from appliance.console.context import back_to, exam_for_user, folder, needs, settings, user
from appliance.control import client
from appliance.control.messages import HeldCase, Request
from appliance.errors import UserError
from appliance.records import narrative
from appliance.records.case_list import corrected, listed_case, listed_cases, replace_list
from appliance.records.exam_model import RecordedExam
from appliance.records.reader import Selection, read_record
from appliance.records.reviews import attach_case

pages = Blueprint("cases", __name__)
_NEXT_FRAME_S = 0.2
_LONGEST_MESSAGE = 1500  # it travels in a cookie


@pages.get("/cases")
@needs("identity", "Looked at the expected cases")
def listing() -> str:
    live = client.ask(folder())
    return render_template(
        "cases.html",
        cases=listed_cases(folder()),
        held=known_of(live.next_accession if live else None),
        has_worklist=bool(settings().dicom.worklist.host),
    )


def known_of(accession: str | None) -> Identity | None:
    return listed_case(folder(), accession) if accession else None


@pages.post("/cases/list")
@needs("identity", "Replaced the list of cases")
def upload() -> ResponseReturnValue:
    found = read_list(request.files["list"].read(), "the list", settings().code_page)
    replace_list(folder(), "csv", found.cases)
    return _back(found.as_read[:_LONGEST_MESSAGE])


@pages.post("/cases/worklist")
@needs("identity", "Fetched the worklist")
def fetch() -> ResponseReturnValue:
    count, left_out = refresh_worklist(settings(), date.today())
    return _back(" Left out: ".join([f"Listed {counted(count, 'case')}.", *left_out]))


@pages.post("/cases/hold")
@needs("identity", "Held or released the next case")
def hold() -> ResponseReturnValue:
    case = _typed()
    if case.accession and not request.form.get("sure") and (doubts := list(_doubts_of(case))):
        g.action = "Looked at a case to hold"
        return render_template("hold.html", case=case, doubts=doubts)
    held = HeldCase(accession=case.accession, endoscopist=case.endoscopist)
    answer = client.ask(folder(), Request(hold=held))
    if not (answer and answer.held):
        raise UserError("the box is not watching; attach the case afterwards")
    time.sleep(_NEXT_FRAME_S)  # which is when the box takes it
    return _back("Held for the next exam." if case.accession else "No case is held.")


def _doubts_of(case: Identity) -> Iterator[str]:
    listed = [other.accession for other in listed_cases(folder())]
    if listed and case.accession not in listed:
        yield "It is not among the expected cases."
    for other in _exams_of(case.accession):
        yield f"It has already been examined, on {narrative.when(other)}."


def _exams_of(accession: str) -> list[RecordedExam]:
    with read_record(folder()) as record:
        found = map(record.exam, record.ids(Selection(accession=accession)) if accession else [])
        return [exam for exam in found if not exam.is_withdrawn]


@pages.get("/exams/<exam_id>/case")
@needs("review", "Opened the exam")
def check(exam_id: str) -> str:
    with read_record(folder()) as record:
        exam = exam_for_user(record, exam_id)
    case = corrected(folder(), _typed(), exam.case)
    was, listed = exam.case, bool(listed_cases(folder(), case.accession))
    renumbered = was and was.accession not in ("", case.accession) and not listed
    return render_template(
        "confirm.html",
        exam=exam,
        case=case,
        order=case.model_dump(include={"patient_issuer", *OF_THE_ORDER}),
        name=case.patient_name.partition("^"),
        others=[other for other in _exams_of(case.accession) if other.id != exam_id],
        kept_from=was.accession if was and renumbered and case.accession else None,
    )


@pages.post("/exams/<exam_id>/case")
@needs("review", "Confirmed the case")
def attach(exam_id: str) -> ResponseReturnValue:
    attach_case(folder(), exam_id, _typed(), user().name, request.form.get("since", None, int))
    return back_to(exam_id, "The case is confirmed.")


def _typed() -> Identity:
    values = {key: request.values.get(key, "") for key in Identity.model_fields}
    if parts := [
        request.values[key].strip() for key in ("family", "given") if key in request.values
    ]:
        values["patient_name"] = "^".join(parts).rstrip("^")
    if (
        readable_name(listed := request.values.get("listed_endoscopist", ""))
        == values["endoscopist"]
    ):
        values["endoscopist"] = listed  # with its parts, so that one doctor stays one in the audit
    return identity_of(values, "the case")


def _back(words: str) -> ResponseReturnValue:
    flash(words)
    return redirect(url_for(".listing"))
