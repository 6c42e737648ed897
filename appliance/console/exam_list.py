"""The list of exams: all of them, those that need work, or those behind a figure of the audit."""

from collections import Counter
from collections.abc import Sequence
from operator import itemgetter

from flask import Blueprint, abort, render_template, request

from appliance.audit.exams_behind import exams_behind
from appliance.audit.figures import cohorts_of
from appliance.audit.layout import NAMES
from appliance.audit.tally_cache import tallies_of_record
from appliance.console.context import days, exam_for_user, folder, needs, user
from appliance.records.reader import read_record
from appliance.records.tables import Row, day_bounds

pages = Blueprint("list", __name__)
_A_PAGE = 20
_WORK = {
    "unassigned": "Unassigned", "doubted": "Start or end in doubt", "unsigned": "Unsigned",
    "histology": "Awaiting histology",
}  # fmt: skip


@pages.get("/exams")
@needs("exams", "Looked at the list of exams")
def page() -> str:
    asked, tallies = request.args, tallies_of_record(folder(), user().may("identity"))
    behind, counts = None, Counter[str]()
    if "cohort" in asked:
        cohorts, _ = cohorts_of(tallies, *days(), "recordings" in asked)
        if not (cohort := cohorts.get(asked["cohort"])):
            abort(404, "No exam now counts towards that figure.")
        tallies, behind = exams_behind(cohort, asked)
    else:
        tallies = _found(tallies)
        counts.update(need for tally in tallies for need in tally["needs"])
        if (work := asked.get("work")) in _WORK:
            tallies = [tally for tally in tallies if work in tally["needs"]]
    number = max(1, asked.get("page", 1, int))
    shown = sorted(tallies, key=itemgetter("start_s"))[::-1][(number - 1) * _A_PAGE :][:_A_PAGE]
    with read_record(folder()) as record:
        found = [(exam_for_user(record, tally["id"]), tally) for tally in shown]
    return render_template(
        "exams.html", exams=found, total=len(tallies), number=number, work=_WORK, counts=counts,
        more=number * _A_PAGE < len(tallies), behind=behind,
        measure=NAMES.get(asked.get("measure", "")),
    )  # fmt: skip


def _found(tallies: Sequence[Row]) -> list[Row]:
    first, last = day_bounds(*days())
    replaced_too = "replaced" in request.args
    found = [
        t for t in tallies if first <= t["day"] <= last and (replaced_too or not t["replaced"])
    ]
    for word in request.args.get("find", "").replace(",", " ").casefold().split()[:8]:
        found = [tally for tally in found if word in tally["words"]]
    return found
