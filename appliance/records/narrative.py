"""An exam in sentences, for the terminal, the report and the console."""

from collections.abc import Iterator

from pydantic import BaseModel

from appliance.clinical.histology import UNKNOWN_SITE, diagnosis_title, triage_words
from appliance.clinical.identity import readable_name
from appliance.clinical.wording import DOUBTS, clock, counted, title
from appliance.privacy.withheld import Withheld
from appliance.records.exam_model import Finding, Photo, RecordedExam, ReviewedSite
from appliance.records.review_model import Jar, Slide

_SEVEN_MINUTES = {True: "at least", False: "under", None: "not comparable with"}
_WITHHELD = {
    Withheld.OUTSIDE: "the view was not inside the body",
    Withheld.UNSURE: "the box could not be sure that the view was inside the body",
    Withheld.UNCHECKED: "the exam ended before it could be checked for names and faces",
    Withheld.COVERED: "text or another picture covered it",
    Withheld.NO_PICTURE: "there was no picture",
    Withheld.DISK: "the disk was full or failing",
}
_WHOSE = {"reviewer": ", by review", "endoscopist": ", confirmed by pedal"}


def when(exam: RecordedExam) -> str:
    return f"{exam.start:%Y-%m-%d %H:%M}" + "?" * (not exam.date_reliable)


def particulars(exam: RecordedExam) -> dict[str, str]:
    """The patient and the case: by name if the exam has them, and otherwise by pseudonym."""
    return case_particulars(exam.case or getattr(exam, "pseudonyms", None))


def case_particulars(case: BaseModel | None) -> dict[str, str]:
    given = vars(case) if case else {}
    found = {
        "Patient": readable_name(given.get("patient_name", "")),
        "Patient id": given.get("patient_id"),
        "Born": given.get("birth_date"),
        "Sex": given.get("sex"),
        "Accession": given.get("accession") or "unassigned",
        "Endoscopist": readable_name(given.get("endoscopist", "")),
    }
    return {name: value for name, value in found.items() if value}


def site_state(site: ReviewedSite) -> str:
    return f"{site.state.replace('_', ' ')}{_WHOSE.get(site.by, '')}"


def figures(exam: RecordedExam) -> Iterator[str]:
    protocol, times, review = exam.protocol, exam.times, exam.review
    whole = f"{protocol.seen} of {len(protocol.sites)}"
    apart = protocol.summary.partition("; ")[2]
    yield f"{protocol.title}: seen {'; '.join(filter(None, [whole, apart]))}."
    if protocol.blind_spots is None:
        yield "Blind spots: no figure, since the box did not see all of this exam."
    elif protocol.blind_spot_rate is not None:
        share = f"{protocol.blind_spots} of {protocol.assessable} assessable"
        yield f"Blind spots: {share} ({protocol.blind_spot_rate:.0%})."
    if review.sites:
        yield f"After review: seen {review.summary}."
    if times:
        verdict = _SEVEN_MINUTES[times.meets_7_minutes]
        organs = ", ".join(f"{title(n).lower()} {clock(s)}" for n, s in times.organs_s.items())
        yield f"Time inside {clock(times.inside_s)}, {verdict} ESGE's 7 minutes: {organs}."
        yield f"Clear view {clock(times.clear_view_s)}, gaps {clock(times.gaps_s)}."


def cautions(exam: RecordedExam) -> Iterator[str]:
    review = exam.review
    if review.void:
        yield "VOID: a reviewer withdrew this exam."
    if review.replaced_by:
        yield f"REPLACED by {' and '.join(name[:8] for name in review.replaced_by)}."
    if exam.status != "finished":
        yield f"This exam is {exam.status.replace('_', ' ')}."
    if not exam.date_reliable:
        yield "The box's clock was in doubt, so the date may be wrong. Durations hold."
    if exam.case and not exam.case.confirmed:
        yield "Nobody has confirmed the identity."
    for scan in review.scans if not (exam.case and exam.case.confirmed) else ():
        code = f", {scan.code}," if scan.code else ""
        yield f"Review {clock(scan.time_s)}: another code{code} was scanned during the exam."
    for doubt in exam.doubts:
        yield f"Review {clock(doubt.time_s)}: {DOUBTS[doubt.cause]}."


def own_picture(photo: Photo) -> tuple[str, str]:
    """The heading and the caption of one that the endoscopist took."""
    heading = f"{title(photo.occasion)} at {clock(photo.time_s)}"
    reason = photo.withheld
    return heading, f"Withheld: {_WITHHELD[reason]}" if reason else title(photo.region or "")


def own_pictures(exam: RecordedExam) -> list[Photo]:
    """A confirmed site's photo stands with its site, unless there is none to show."""
    own = (photo for photo in exam.photos if photo.occasion != "automatic")
    return [photo for photo in own if photo.withheld or not photo.site]


def finding(found: Finding) -> str:
    judged = found.review
    parts = [title(found.region or "region unsure")]
    parts += ["dismissed by the endoscopist"] * (found.dismissed_s is not None)
    parts += [judged.verdict if judged else "not reviewed"]
    parts += [f"Paris {judged.paris}"] if judged and judged.paris else []
    parts += ["submucosal"] if found.is_submucosal else []
    label = title(found.reviewed_label)
    return f"{label} {found.number} at {clock(found.time_s)}. {'; '.join(parts)}."


def jar(sample: Jar) -> str:
    site = "Site unknown" if sample.region == UNKNOWN_SITE else title(sample.region)
    parts = [site, counted(sample.pieces, "piece")]
    parts += [] if sample.time_s is None else [f"at {clock(sample.time_s)}"]
    parts += filter(None, [f"finding {sample.finding}" * bool(sample.finding), sample.text])
    return f"Jar {sample.number}: {'; '.join(parts)}."


def diagnoses(sample: Jar) -> dict[str, str]:
    said = sample.diagnosis
    words = f" ({said.text})" if said and said.text else ""
    found = {
        "Optical": sample.optical,
        "Optical, by the pack": sample.pack_optical,
        "Histology": said and said.diagnosis,
    }
    return {
        name: diagnosis_title(value) + words * (name == "Histology")
        for name, value in found.items()
        if value
    }


def slide(attached: Slide) -> str:
    return f"Slide {attached.text or attached.slide}: {triage_words(vars(attached))}."


def biopsies(exam: RecordedExam) -> Iterator[str]:
    for sample in exam.review.jars:
        yield " ".join([jar(sample), *(f"{k}: {v}." for k, v in diagnoses(sample).items())])
        yield from (f"{slide(attached)} {attached.notice}" for attached in sample.slides)


def entered(exam: RecordedExam, with_jars: bool = True) -> Iterator[str]:
    """What reviewers have entered."""
    grades, review = exam.review.grades, exam.review
    if grades.la:
        yield f"Los Angeles grade: {grades.la}."
    if grades.prague_m is not None:
        yield f"Prague C{grades.prague_c} M{grades.prague_m}."
    scores = grades.model_dump(include={"oesophagus", "stomach", "duodenum"}, exclude_none=True)
    if scores:
        yield f"Visibility ({grades.scale}): {', '.join(f'{o} {n}' for o, n in scores.items())}."
    if with_jars:
        yield from biopsies(exam)
    for note in review.notes:
        yield f"Note by {note.by}: {note.text}"


def timeline(exam: RecordedExam) -> list[tuple[float, str]]:
    titles = {site.name: site.title for site in exam.protocol.sites}
    moments = [
        (site.first_seen_s, f"{site.title} seen")
        for site in exam.protocol.sites
        if site.pack_state == "seen" and site.first_seen_s is not None
    ]
    moments += [(e.time_s, words) for e in exam.all_events if (words := e.describe(titles))]
    moments.sort(key=lambda moment: moment[0])
    if exam.end_reason:
        moments.append((exam.duration_s, f"End: {exam.end_reason.replace('_', ' ')}"))
    return moments
