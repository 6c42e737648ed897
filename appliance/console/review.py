"""What a reviewer does on an exam's page."""

from flask import Blueprint, g, render_template, request
from flask.typing import ResponseReturnValue

from appliance.clinical.report_terms import load_terms
from appliance.clinical.wording import counted
from appliance.console.context import back_to, exam_for_user, folder, needs, settings, user
from appliance.export import erasing
from appliance.jobs import outbox
from appliance.records.entry_forms import Typed
from appliance.records.reader import read_record
from appliance.records.reviews import add_review

pages = Blueprint("review", __name__, url_prefix="/exams/<exam_id>")
_NOT_ENTERED = "csrf_token", "since", "author"
_ACTIONS = {"signature": "Signed the report", "void": "Voided or reinstated the exam"}


@pages.post("/review/<kind>")
@needs("review", "Saved entries")
def entry(exam_id: str, kind: str) -> ResponseReturnValue:
    g.action = _ACTIONS.get(kind)
    since, terms = request.form.get("since", None, int), load_terms(settings().console.terms)
    add_review(folder(), exam_id, kind, _typed(), user().name, since, terms)
    return back_to(exam_id, "Saved.")


def _typed() -> Typed:
    """A button comes last, and overrules a field of the same name."""
    given = {key: values for key, values in request.form.lists() if key not in _NOT_ENTERED}
    return {key: values if key == "terms" else values[-1] for key, values in given.items()}


@pages.post("/send")
@needs("review", "Queued the exam to be sent")
def send(exam_id: str) -> ResponseReturnValue:
    with read_record(folder()) as record:
        outbox.enqueue(settings(), exam_for_user(record, exam_id))
    return back_to(exam_id, f"Queued for {outbox.destination_words(settings())}.")


@pages.post("/erase")
@needs("review", "Looked at what erasing the patient would reach")
def erase(exam_id: str) -> ResponseReturnValue:
    """The first post shows what it will reach. The second erases, if that has not changed."""
    plan = erasing.plan_erasure(folder(), exam_id, more_places=settings().storage.backup_places)
    if not (request.form.get("sure") and request.form.get("shown") == plan.digest):
        return render_template("erase.html", exam_id=exam_id, plan=plan)
    g.action, g.exams = "Erased the patient", sorted(plan.erasure.exams)
    problems = erasing.erase(folder(), plan)
    left = [f"Not yet reached: {problem}." for problem in problems]
    return back_to(exam_id, " ".join([f"Erased from {counted(len(plan.exams), 'exam')}.", *left]))
