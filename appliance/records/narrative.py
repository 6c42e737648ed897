"""An exam in sentences, for the terminal, the report and the console."""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from pydantic import BaseModel

from appliance.clinical.histology import diagnosis_title, triage_words
from appliance.clinical.identity import readable_name
from appliance.clinical.report_terms import FIELDS, FieldName
from appliance.clinical.wording import DOUBTS, clock, counted, title
from appliance.privacy.withheld import Withheld
from appliance.records.entries import grade_words, lesion_features, region_words
from appliance.records.exam_model import Finding, Photo, RecordedExam, ReviewedSite
from appliance.records.review_model import Entry, HistoryEntry, Jar, ReviewedFinding, Slide, Version

_SEVEN_MINUTES = {True: "at least", False: "under", None: "not comparable with"}
_WITHHELD = {
    Withheld.OUTSIDE: "the view was not inside the body",
    Withheld.UNSURE: "the box could not be sure that the view was inside the body",
    Withheld.UNCHECKED: "the exam ended before it could be checked for names and faces",
    Withheld.COVERED: "text or another picture covered it",
    Withheld.NO_PICTURE: "there was no picture",
    Withheld.DISK: "the disk was full or failing",
}
_MOST_NAMED = 4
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


def _made(entry: Entry | Version) -> str:
    return f"on {entry.at[:10]} at {entry.at[11:16]}" + (f" by {entry.by}" if entry.by else "")


def report_state(exam: RecordedExam) -> str:
    review = exam.review
    if not review.versions:
        return "DRAFT: not signed"
    signed = f"Version {review.versions[-1].number}, signed {_made(review.versions[-1])}"
    since = len(list(takewhile(lambda entry: entry.kind != "signature", review.addenda[::-1])))
    later = "an addendum" if since == 1 else f"{since} addenda"
    return f"{signed}, with {later} since" if since else signed


def change(entry: HistoryEntry) -> str:
    """Without its author and time."""
    return ". ".join(filter(None, [entry.words, entry.text]))


def addenda(exam: RecordedExam) -> Iterator[str]:
    for entry in exam.review.addenda:
        if entry.kind == "signature":
            yield f"{entry.words} {_made(entry)}."
        else:
            yield f"Addendum {_made(entry)}. {change(entry)}"


def verdict(exam: RecordedExam) -> str:
    """Of its sites, after review."""
    sites = exam.reviewed_sites
    parts = [f"{sum(site.state == 'seen' for site in sites)} of {len(sites)} sites seen."]
    for state in ("not_seen", "not_assessed", "not_applicable"):
        if named := [site.title for site in sites if site.state == state]:
            listed = "; ".join(named) if len(named) <= _MOST_NAMED else f"{len(named)} sites"
            parts.append(f"{title(state.replace('_', ' '))}: {listed}.")
    return " ".join(parts)


def figures(exam: RecordedExam) -> Iterator[str]:
    protocol, times, review = exam.protocol, exam.times, exam.review
    yield f"Protocol: {protocol.title}."
    if review.blind_spots is None:
        yield "Blind spots: no figure, since the box did not see all of this exam."
    elif assessable := (review.seen or 0) + review.blind_spots:
        share = f"{review.blind_spots} of {assessable} assessable"
        yield f"Blind spots: {share} ({review.blind_spots / assessable:.0%})."
    if review.sites:
        yield f"Before review, the box recorded as seen {protocol.summary}."
    if times:
        length = _SEVEN_MINUTES[times.meets_7_minutes]
        organs = ", ".join(f"{title(n).lower()} {clock(s)}" for n, s in times.organs_s.items())
        yield f"Time inside {clock(times.inside_s)}, {length} ESGE's 7 minutes: {organs}."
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


def other_photos(exam: RecordedExam) -> list[Photo]:
    """The box's own that stand with no site, as when a protocol is finer than the pack."""
    shown = {site.photo for site in exam.reviewed_sites if site.state == "seen"}
    automatic = (p for p in exam.photos if p.file and not p.finding and p.occasion == "automatic")
    confirmed = (p for p in exam.photos if p.file and p.site)
    return [photo for photo in (*automatic, *confirmed) if photo.file not in shown]


def other_photo(photo: Photo) -> tuple[str, str]:
    place = photo.station or photo.region or "region unsure"
    return title(place), f"at {clock(photo.time_s)}, as the box placed it"


def finding(found: ReviewedFinding) -> tuple[str, str]:
    """Its heading and its caption."""
    whose = "added at review" if found.source == "reviewer" else "accepted"
    parts = [title(found.region or "region unsure"), *lesion_features(vars(found))]
    parts += [whose if found.accepted else "marked by the box, not reviewed"]
    at = "" if found.time_s is None else f" at {clock(found.time_s)}"
    caption = " ".join(filter(None, [f"{'; '.join(parts)}.", found.text]))
    return f"{title(found.label)} {found.number}{at}", caption


def set_aside(found: Finding) -> tuple[str, str]:
    """The heading and the caption of a mark of the box's that is no finding."""
    fate = "Rejected at review" if found.review else "Dismissed by the endoscopist"
    heading = f"Mark {found.number} at {clock(found.time_s)}"
    return heading, f"{fate}. The box took it for: {title(found.label)}."


def jar(sample: Jar) -> str:
    parts = [region_words(sample.region), counted(sample.pieces, "piece")]
    parts += [] if sample.time_s is None else [f"at {clock(sample.time_s)}"]
    parts += filter(None, [f"finding {sample.finding}" * bool(sample.finding), sample.text])
    return f"Jar {sample.number}: {'; '.join(parts)}."


def diagnoses(sample: Jar) -> dict[str, str]:
    optical = {"Optical": sample.optical, "Optical, by the pack": sample.pack_optical}
    found = {name: diagnosis_title(value) for name, value in optical.items() if value}
    if said := sample.histology:
        category = said.category and diagnosis_title(said.category)
        both = category and said.text and f"{category} ({said.text})"
        found["Histology"] = both or category or said.text or "given in words"
    return found


def slide(attached: Slide) -> str:
    return f"Slide {attached.text or attached.slide}: {triage_words(vars(attached))}."


def biopsies(exam: RecordedExam) -> Iterator[str]:
    for sample in exam.review.jars:
        yield " ".join([jar(sample), *(f"{k}: {v}." for k, v in diagnoses(sample).items())])
        yield from (f"{slide(attached)} {attached.notice}" for attached in sample.slides)


def fields(exam: RecordedExam, names: Iterable[FieldName] = FIELDS) -> dict[str, str]:
    """Those that say something, by their titles."""
    given = {FIELDS[name]: exam.review.fields[name] for name in names if name in exam.review.fields}
    said = {k: ". ".join(filter(None, [", ".join(f.terms), f.text])) for k, f in given.items()}
    return {name: words for name, words in said.items() if words}


def grades(exam: RecordedExam) -> list[str]:
    return [f"{words}." for words in grade_words(vars(exam.review.grades))]


def notes(exam: RecordedExam) -> list[str]:
    return [f"Note by {note.by}: {note.text}" for note in exam.review.notes]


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
