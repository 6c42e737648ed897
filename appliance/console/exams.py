"""One exam's page and files."""

import secrets
from pathlib import Path

from flask import Blueprint, Response, abort, render_template, request
from flask.typing import ResponseReturnValue

from appliance.clinical import histology, report_terms
from appliance.clinical.anatomy import LESION_LABELS, REGIONS
from appliance.console.attention import needing_attention
from appliance.console.context import exam_for_user, folder, needs, settings, user
from appliance.console.scrubber import scrubber_of
from appliance.jobs import outbox
from appliance.records.deliveries import TITLES, waiting
from appliance.records.entry_forms import LONGEST_TEXT, PARIS, SHOWS
from appliance.records.reader import read_record, stored_file
from appliance.records.tables import MEDIA_TABLES
from appliance.settings.model import EXAM_TYPES

pages = Blueprint("exams", __name__, url_prefix="/exams")


@pages.get("/<exam_id>")
@needs("exams", "Opened the exam")
def page(exam_id: str) -> str:
    with read_record(folder()) as record:
        exam, neighbours = exam_for_user(record, exam_id), record.neighbours(exam_id)
    open_to_review = exam.status != "in_progress" and not exam.review.replaced_by
    terms = report_terms.load_terms(settings().console.terms)
    return render_template(
        "exam.html",
        exam=exam,
        sites=exam.reviewed_sites,
        attention=list(needing_attention(exam)),
        scrubber=scrubber_of(exam),
        neighbours=neighbours,
        editing=user().may("review") and open_to_review,
        destinations=outbox.destination_words(settings()),
        unsendable=outbox.why_not_sendable(exam),
        queued=[row for to in TITLES if (row := waiting(folder(), to).get(exam_id))],
        new_key=secrets.token_hex(8),
        longest_text=LONGEST_TEXT,
        report=report_terms,
        terms=terms,
        choices={
            "regions": REGIONS, "labels": (*LESION_LABELS, *terms.findings), "paris": PARIS,
            "shows": SHOWS, "types": EXAM_TYPES, "tiers": histology.TIERS,
            "diagnoses": {name: histology.diagnosis_title(name) for name in histology.CATEGORIES},
        },
    )  # fmt: skip


@pages.get("/<exam_id>/files/<name>")
@needs("exams", "Opened the exam")
def file(exam_id: str, name: str) -> ResponseReturnValue:
    with read_record(folder()) as record:
        rows = [row for table in MEDIA_TABLES for row in record.table(table, exam_id)]
    row = next((row for row in rows if Path(row["file"]).name == name), None)
    if not (content := row and stored_file(row, folder())):
        abort(404, "That file is not on record, or was changed or removed.")
    response = Response(content, mimetype="video/mp4" if name.endswith(".mp4") else "image/jpeg")
    return response.make_conditional(request, accept_ranges=True, complete_length=len(content))
