"""The list of exams, one exam's page, and what a reviewer does there."""

import re
from pathlib import Path

from flask import Blueprint, Response, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from appliance.clinical.anatomy import LESION_LABELS, REGIONS
from appliance.clinical.histology import DIAGNOSES, TIERS
from appliance.clinical.wording import counted
from appliance.console.context import days, folder, needs, settings, user
from appliance.errors import UserError
from appliance.export import erasing
from appliance.export.exported_exam import ExportedExam, exported_exam
from appliance.jobs import pacs_outbox
from appliance.records import reviews, split_merge
from appliance.records.keys import Pseudonyms
from appliance.records.reader import RecordReader, Selection, read_record, stored_file
from appliance.records.tables import MEDIA_TABLES
from appliance.settings.model import EXAM_TYPES

pages = Blueprint("exams", __name__, url_prefix="/exams")
_A_PAGE = 20


def exam_for_user(
    record: RecordReader, exam_id: str, identified: bool | None = None
) -> ExportedExam:
    """As this user may see it."""
    if not record.table("exams", exam_id):
        abort(404, "There is no such exam. Retention may have removed it.")
    named = user().may("identity") and identified is not False
    return exported_exam(record, exam_id, Pseudonyms(folder()), named)


def back_to(exam_id: str, words: str, part: str | None = None) -> ResponseReturnValue:
    flash(words)
    return redirect(url_for("exams.page", exam_id=exam_id, _anchor=part))


@pages.get("")
@needs("exams")
def listing() -> str:
    accession = request.args.get("accession", "").strip() if user().may("identity") else ""
    chosen = Selection(*days(), "unassigned" in request.args, accession)
    number = max(1, request.args.get("page", 1, int))
    with read_record(folder()) as record:
        exam_ids = record.ids(chosen)[::-1]
        found = [
            exam_for_user(record, name) for name in exam_ids[(number - 1) * _A_PAGE :][:_A_PAGE]
        ]
    filters = {
        key: request.args[key]
        for key in ("from", "to", "unassigned", "accession")
        if key in request.args
    }
    return render_template(
        "exams.html", exams=found, total=len(exam_ids), number=number, filters=filters,
        more=number * _A_PAGE < len(exam_ids),
    )  # fmt: skip


@pages.get("/<exam_id>")
@needs("exams")
def page(exam_id: str) -> str:
    with read_record(folder()) as record:
        exam, neighbours = exam_for_user(record, exam_id), record.neighbours(exam_id)
    open_to_review = exam.status != "in_progress" and not exam.review.replaced_by
    return render_template(
        "exam.html",
        exam=exam,
        sites=exam.reviewed_sites,
        neighbours=neighbours,
        editing=user().may("review") and open_to_review,
        unsendable=pacs_outbox.why_not_sendable(exam),
        queued=pacs_outbox.waiting(folder()).get(exam_id),
        choices={
            "regions": REGIONS, "labels": LESION_LABELS, "paris": reviews.PARIS,
            "shows": reviews.SHOWS, "types": EXAM_TYPES, "tiers": TIERS, "diagnoses": DIAGNOSES,
        },
    )  # fmt: skip


@pages.get("/<exam_id>/files/<name>")
@needs("exams")
def file(exam_id: str, name: str) -> ResponseReturnValue:
    with read_record(folder()) as record:
        rows = [row for table in MEDIA_TABLES for row in record.table(table, exam_id)]
    row = next((row for row in rows if Path(row["file"]).name == name), None)
    if not (content := row and stored_file(row, folder())):
        abort(404, "That file is not on record, or was changed or removed.")
    response = Response(content, mimetype="video/mp4" if name.endswith(".mp4") else "image/jpeg")
    return response.make_conditional(request, accept_ranges=True, complete_length=len(content))


@pages.post("/<exam_id>/review/<kind>")
@needs("review")
def review(exam_id: str, kind: str) -> ResponseReturnValue:
    form = request.form.to_dict()
    part = form.pop("part", None)
    form.pop("csrf_token", None)
    reviews.add_review(folder(), exam_id, kind, form, user().name)
    return back_to(exam_id, "Saved.", part)


@pages.post("/<exam_id>/split")
@needs("review")
def split(exam_id: str) -> ResponseReturnValue:
    if not (
        typed := re.fullmatch(r"(\d{1,4}):([0-5]\d(?:\.\d+)?)", request.form.get("at", "").strip())
    ):
        raise UserError("that is not a time; write it as minutes:seconds")
    first, _ = split_merge.split(
        folder(), exam_id, 60 * int(typed[1]) + float(typed[2]), user().name
    )
    return back_to(first, "Split in two. This is the first part; each needs its case.")


@pages.post("/<exam_id>/merge")
@needs("review")
def merge(exam_id: str) -> ResponseReturnValue:
    merged = split_merge.merge(folder(), [exam_id, request.form["other"]], user().name)
    return back_to(merged, "Merged. The new exam needs its case.")


@pages.post("/<exam_id>/send")
@needs("review")
def send(exam_id: str) -> ResponseReturnValue:
    with read_record(folder()) as record:
        pacs_outbox.enqueue(folder(), exam_for_user(record, exam_id))
    return back_to(exam_id, "Queued for the PACS.")


@pages.post("/<exam_id>/erase")
@needs("review")
def erase(exam_id: str) -> ResponseReturnValue:
    """The first post shows what it will reach. The second erases, if that has not changed."""
    plan = erasing.plan_erasure(folder(), exam_id, more_places=settings().storage.backup_places)
    if not (request.form.get("sure") and request.form.get("shown") == plan.digest):
        return render_template("erase.html", exam_id=exam_id, plan=plan)
    problems = erasing.erase(folder(), plan)
    left = [f"Not yet reached: {problem}." for problem in problems]
    return back_to(exam_id, " ".join([f"Erased from {counted(len(plan.exams), 'exam')}.", *left]))
