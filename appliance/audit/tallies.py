"""Each exam's summary, for the audit and the console's list."""

from collections.abc import Iterable
from pathlib import Path

from appliance.audit.agreement import calls_of
from appliance.errors import UserError
from appliance.export import bundle
from appliance.export.exported_exam import read_exported
from appliance.privacy.withheld import Withheld
from appliance.records.exam_model import RecordedExam
from appliance.records.imports import Outcome
from appliance.records.tables import Row

SEEN, MISSED, UNKNOWN = "1", "0", "-"
"""A tally has a letter for each of the protocol's sites."""
_LETTERS = {"seen": SEEN, "not_seen": MISSED}


def tally_of(exam: RecordedExam) -> Row:
    sites, review = exam.reviewed_sites, exam.review
    by_pack = [_LETTERS.get(site.pack_state, UNKNOWN) for site in sites]

    def photographed(had: Iterable[bool]) -> str:
        letters = zip(by_pack, (SEEN if has else MISSED for has in had), strict=True)
        return "".join(UNKNOWN if judged == UNKNOWN else letter for judged, letter in letters)

    # A photo taken with the pedal is the doctor's.
    automatic = {photo.file for photo in exam.photos if photo.occasion == "automatic"}
    return {
        "id": exam.id,
        "version": len(review.history) + (exam.status != "in_progress"),
        # What was cut from an exam and then put back stands for nothing.
        "derived_from": [] if review.replaced_by == review.derived_from else review.derived_from,
        "start_s": exam.start.timestamp(),
        "replaced": bool(review.replaced_by),
        "needs": _needs(exam),
        "day": exam.started_at[:10],
        "month": exam.started_at[:7] if exam.date_reliable else "date in doubt",
        "excluded": _why_excluded(exam),
        "pack": exam.pack,
        "protocol": exam.protocol.title,
        "mode": _mode(exam),
        "recordings": exam.imported and exam.imported.recordings,
        "import": exam.imported and f"{exam.imported.at} {exam.device}",
        "titles": "\t".join(site.title for site in sites),
        # Not `meets_7_minutes`: keeping a doubted exam only if it is long would raise the rate.
        "inside_s": exam.times.inside_s if exam.times and not exam.doubts else None,
        "machine": "".join(by_pack),
        "reviewed": "".join(_LETTERS.get(s.state, UNKNOWN) for s in sites)
        if review.signed_at
        else None,
        "automatic": photographed(site.photo in automatic for site in sites),
        "frozen": photographed(site.frozen for site in sites),
        "freezes": sum(acted.action == "freeze" for acted in exam.actions)
        - sum((p.occasion, p.withheld) == ("freeze", Withheld.OUTSIDE) for p in exam.photos),
        "documented": _is_documented(exam),
        "visibility": review.grades.stomach is not None or review.grades.oesophagus is not None,
        "calls": calls_of(exam),
    }


def tallies_without_exams(outcomes: Iterable[Outcome]) -> list[Row]:
    """One for each recording that gave no exam, so that the audit counts it by its reason."""
    return [
        {"id": " ".join(outcome.recordings), "version": 0, "derived_from": [], "day": outcome.day}
        | {"excluded": outcome.reason, "recordings": outcome.recordings, "import": None}
        for outcome in outcomes
        if outcome.reason
    ]


def _mode(exam: RecordedExam) -> str:
    if exam.imported:
        return "SIMULATED recordings" if exam.origin == "simulated" else "recordings"
    return "record only" if exam.record_only else "guided"


def _needs(exam: RecordedExam) -> list[str]:
    """A tally holds no case, so whoever has that must take "unassigned" off."""
    review = exam.review
    needs = {
        "unassigned": not review.erased,
        "doubted": exam.doubts and not review.signed_at,
        "unsigned": not (review.versions or review.erased or exam.imported),
        "histology": any(not jar.histology for jar in review.jars),
    }
    return [] if exam.is_withdrawn else [name for name, holds in needs.items() if holds]


def _is_documented(exam: RecordedExam) -> bool | None:
    sites = [site for site in exam.reviewed_sites if site.state in _LETTERS]
    photos = [site.state == "seen" and site.photo for site in sites]
    return all([*photos, *(found.photo for found in exam.review.findings)]) if sites else None


def _why_excluded(exam: RecordedExam) -> str | None:
    reasons = {
        exam.origin: exam.origin != "live" and not exam.imported,
        "replaced": exam.review.replaced_by,
        "void": exam.review.void,
        exam.status.replace("_", " "): exam.status != "finished",
        exam.type: exam.type != "diagnostic",
        "with a gap in the analysis": exam.protocol.unjudged,
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def tallies_of_bundles(places: Iterable[Path], identified: bool) -> list[Row]:
    tallies = []
    for place in places:
        with bundle.opened(place) as sources:
            tallies += [tally for source in sources for tally in _of_bundle(source, identified)]
    return tallies


def _of_bundle(source: Path, identified: bool) -> Iterable[Row]:
    if problems := bundle.verify_bundle(source).problems:
        raise UserError(f"{problems[0]}; export that bundle again")
    for exam in map(read_exported, bundle.exam_folders(source)):
        case = exam.known_as if identified else exam.pseudonyms
        yield tally_of(exam) | {"endoscopist": case.endoscopist}
    yield from tallies_without_exams(bundle.outcomes_in(source))
