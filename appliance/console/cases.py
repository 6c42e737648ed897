"""Expected cases, the one held for the next exam, and attaching one to a finished exam."""

from datetime import date

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from appliance.cases.csv_list import read_list
from appliance.cases.worklist import refresh_worklist
from appliance.clinical.identity import Identity, identity_of
from appliance.clinical.wording import counted
from appliance.console.context import folder, needs, settings, user
from appliance.console.exams import back_to, exam_for_user
from appliance.control import client
from appliance.control.messages import HeldCase, Request
from appliance.errors import UserError
from appliance.records.case_list import filled_in, listed_cases, replace_list
from appliance.records.reader import Selection, read_record
from appliance.records.reviews import attach_case

pages = Blueprint("cases", __name__)


@pages.get("/cases")
@needs("identity")
def listing() -> str:
    has_worklist = bool(settings().dicom.worklist.host)
    return render_template("cases.html", cases=listed_cases(folder()), has_worklist=has_worklist)


@pages.post("/cases/list")
@needs("identity")
def upload() -> ResponseReturnValue:
    found = read_list(request.files["list"].read(), "the list")
    replace_list(folder(), "csv", found)
    return _back(f"Listed {counted(len(found), 'case')}.")


@pages.post("/cases/worklist")
@needs("identity")
def fetch() -> ResponseReturnValue:
    count, left_out = refresh_worklist(folder(), settings().dicom, date.today())
    return _back(" Left out: ".join([f"Listed {counted(count, 'case')}.", *left_out]))


@pages.post("/cases/hold")
@needs("identity")
def hold() -> ResponseReturnValue:
    case = _typed()
    held = HeldCase(accession=case.accession, endoscopist=case.endoscopist)
    answer = client.ask(folder(), Request(hold=held))
    if not (answer and answer.held):
        raise UserError("the box is not watching; attach the case afterwards")
    return _back("Held for the next exam." if case.accession else "No case is held.")


@pages.post("/exams/<exam_id>/case")
@needs("review")
def attach(exam_id: str) -> ResponseReturnValue:
    """The first post shows what would be attached. Only the second attaches it."""
    if request.form.get("confirmed"):
        attach_case(folder(), exam_id, _typed(), user().name)
        return back_to(exam_id, "The case is confirmed.")
    with read_record(folder()) as record:
        exam = exam_for_user(record, exam_id)
        case = filled_in(folder(), _typed(), exam.case)
        others = record.ids(Selection(accession=case.accession)) if case.accession else []
    others = [name for name in others if name != exam_id]
    return render_template("confirm.html", exam=exam, case=case, others=others)


def _typed() -> Identity:
    return identity_of(
        {key: request.form.get(key, "") for key in Identity.model_fields}, "the case"
    )


def _back(words: str) -> ResponseReturnValue:
    flash(words)
    return redirect(url_for(".listing"))
