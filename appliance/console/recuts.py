"""Splitting, merging and undoing those. Each is shown before it is done."""

import re
from collections.abc import Sequence
from typing import Any

from flask import Blueprint, g, render_template, request
from flask.typing import ResponseReturnValue

from appliance.console.context import back_to, folder, needs, user
from appliance.errors import UserError
from appliance.records import split_merge
from appliance.records.exam_model import RecordedExam
from appliance.records.reader import read_record

pages = Blueprint("recuts", __name__, url_prefix="/exams/<exam_id>")


@pages.route("/split", methods=["GET", "POST"])
@needs("review", "Looked at a split")
def split(exam_id: str) -> ResponseReturnValue:
    at = request.values.get("at", "").strip()
    if not (typed := re.fullmatch(r"(\d{1,4}):([0-5]\d(?:\.\d+)?)", at)):
        raise UserError("that is not a time; write it as minutes:seconds")
    at_s, owner = 60 * int(typed[1]) + float(typed[2]), int(request.values.get("owner") == "1")
    if request.method == "POST":
        parts = split_merge.split(folder(), exam_id, at_s, user().name, owner)
        g.action, g.exams = "Split the exam", [exam_id, *parts]
        return back_to(
            parts[owner], f"Split in two. This is the {('first', 'second')[owner]} part."
        )
    with read_record(folder()) as record:
        recut = split_merge.plan_split(record, exam_id, at_s, owner)
    return _preview("split", exam_id, recut.old, recut.new, at=at, owner=owner)


@pages.route("/merge", methods=["GET", "POST"])
@needs("review", "Looked at a merge")
def merge(exam_id: str) -> ResponseReturnValue:
    both = [exam_id, request.values["other"]]
    if request.method == "POST":
        merged = split_merge.merge(folder(), both, user().name)
        with read_record(folder()) as record:
            g.action, g.exams = "Merged two exams", [*map(record.find, both), merged]
        return back_to(merged, "Merged.")
    with read_record(folder()) as record:
        recut = split_merge.plan_merge(record, both)
    return _preview("merge", exam_id, recut.old, recut.new, other=both[1])


@pages.route("/undo", methods=["GET", "POST"])
@needs("review", "Looked at undoing a split or merge")
def undo(exam_id: str) -> ResponseReturnValue:
    if request.method == "POST":
        back = split_merge.undo(folder(), exam_id, user().name)
        g.action, g.exams = "Undid a split or merge", [exam_id, *back]
        return back_to(back[0], "Undone. This exam stands again.")
    with read_record(folder()) as record:
        return _preview("undo", exam_id, *split_merge.plan_undo(record, exam_id))


def _preview(
    way: str, exam_id: str, old: Sequence[RecordedExam], new: Sequence[RecordedExam], **given: Any
) -> str:
    g.exams = [exam.id for exam in old]
    return render_template("recut.html", way=way, exam_id=exam_id, old=old, new=new, given=given)
