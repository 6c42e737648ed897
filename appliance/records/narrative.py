"""An exam in sentences, for the terminal, the report and the console."""

from collections.abc import Iterator

from appliance.histology import diagnosis_title, triage_words
from appliance.identity import readable_name
from appliance.records.tables import Row
from appliance.wording import DOUBTS, character, clock, counted, title

_SEVEN_MINUTES = {True: "at least", False: "under", None: "not comparable with"}
_ACTIONS = {
    "start": "Started by pedal", "end": "Ended by pedal", "mute": "Muted", "unmute": "Unmuted",
    "bookmark": "Bookmark", "freeze": "Picture frozen",
}  # fmt: skip
_PAUSES = {"suspended": "suspended", "light": "paused for the light"}
_WITHHELD = {
    "outside": "the view was not inside the body",
    "presence_unsure": "the box could not be sure that the view was inside the body",
    "unchecked": "the exam ended before it could be checked for names and faces",
    "covered": "text or another picture covered it",
    "no_picture": "there was no picture",
    "disk": "the disk was full or failing",
}
_WHOSE = {"reviewer": ", by review", "endoscopist": ", confirmed by pedal"}


def when(exam: Row) -> str:
    return f"{exam['started_at'][:10]} {exam['started_at'][11:16]}" + "?" * (
        not exam["date_reliable"]
    )


def particulars(exam: Row) -> dict[str, str]:
    """Who it was of, by name if the exam has its case and otherwise by pseudonym."""
    case = exam["case"] or exam.get("pseudonyms") or {}
    found = {
        "Patient": readable_name(case.get("patient_name", "")),
        "Patient id": case.get("patient_id"),
        "Born": case.get("birth_date"),
        "Sex": case.get("sex"),
        "Accession": case.get("accession") or "unassigned",
        "Endoscopist": readable_name(case.get("endoscopist", "")),
    }
    return {name: value for name, value in found.items() if value}


def site_state(site: Row) -> str:
    return f"{site['state'].replace('_', ' ')}{_WHOSE.get(site['by'], '')}"


def figures(exam: Row) -> Iterator[str]:
    protocol, times, review = exam["protocol"], exam["times"], exam["review"]
    yield f"{protocol['title']}: seen {protocol['summary']}."
    if protocol["blind_spots"] is None:
        yield "Blind spots: no figure, since the box did not see all of this exam."
    elif protocol["assessable"]:
        share = f"{protocol['blind_spots']} of {protocol['assessable']} assessable"
        yield f"Blind spots: {share} ({protocol['blind_spot_rate']:.0%})."
    if review["sites"]:
        yield f"After review: seen {review['summary']}."
    if times:
        verdict = _SEVEN_MINUTES[times["meets_7_minutes"]]
        organs = ", ".join(f"{title(n).lower()} {clock(s)}" for n, s in times["organs_s"].items())
        yield f"Time inside {clock(times['inside_s'])}, {verdict} ESGE's 7 minutes: {organs}."
        yield f"Clear view {clock(times['clear_view_s'])}, gaps {clock(times['gaps_s'])}."


def cautions(exam: Row) -> Iterator[str]:
    review = exam["review"]
    if review["void"]:
        yield "VOID: a reviewer withdrew this exam."
    if review["replaced_by"]:
        yield f"REPLACED by {' and '.join(name[:8] for name in review['replaced_by'])}."
    if exam["status"] != "finished":
        yield f"This exam is {exam['status'].replace('_', ' ')}."
    if not exam["date_reliable"]:
        yield "The box's clock was in doubt, so the date may be wrong. Durations hold."
    if exam["case"] and not exam["case"]["confirmed"]:
        yield "Nobody has confirmed the identity."
    for scan in review["scans"] if not (exam["case"] or {}).get("confirmed") else ():
        code = f", {scan['code']}," if scan["code"] else ""
        yield f"Review {clock(scan['time_s'])}: another code{code} was scanned during the exam."
    for doubt in exam["doubts"]:
        yield f"Review {clock(doubt['time_s'])}: {DOUBTS[doubt['cause']]}."


def own_picture(photo: Row) -> tuple[str, str]:
    """The heading and the caption of one that the endoscopist took."""
    heading = f"{title(photo['occasion'])} at {clock(photo['time_s'])}"
    reason = photo["withheld"]
    return heading, f"Withheld: {_WITHHELD[reason]}" if reason else title(photo["region"] or "")


def own_pictures(exam: Row) -> list[Row]:
    """A confirmed site's photo stands with its site, unless there is none to show."""
    return [p for p in exam["photos"] if p["occasion"] in ("freeze", "bookmark") or p["withheld"]]


def finding(found: Row) -> str:
    judged = found["review"] or {}
    parts = [title(found["region"] or "region unsure"), judged.get("verdict", "not reviewed")]
    parts += [f"Paris {judged['paris']}"] if judged.get("paris") else []
    parts += ["submucosal"] if judged.get("submucosal") else []
    label = title(judged.get("label") or found["label"])
    return f"{label} {found['number']} at {clock(found['time_s'])}. {'; '.join(parts)}."


def jar(sample: Row) -> str:
    parts = [title(sample["region"]), counted(sample["pieces"], "piece")]
    parts += filter(None, [sample["finding"] and f"finding {sample['finding']}", sample["text"]])
    return f"Jar {sample['number']}: {'; '.join(parts)}."


def diagnoses(sample: Row) -> dict[str, str]:
    said = sample["diagnosis"] or {}
    words = f" ({said['text']})" if said.get("text") else ""
    found = {
        "Optical": sample["optical"],
        "Optical, by the pack": sample["pack_optical"],
        "Histology": said.get("diagnosis"),
    }
    return {
        name: diagnosis_title(value) + words * (name == "Histology")
        for name, value in found.items()
        if value
    }


def slide(attached: Row) -> str:
    return f"Slide {attached['text'] or attached['slide']}: {triage_words(attached)}."


def biopsies(exam: Row) -> Iterator[str]:
    for sample in exam["review"]["jars"]:
        yield " ".join([jar(sample), *(f"{k}: {v}." for k, v in diagnoses(sample).items())])
        yield from (f"{slide(attached)} {attached['notice']}" for attached in sample["slides"])


def entered(exam: Row, with_jars: bool = True) -> Iterator[str]:
    """What only a person can say."""
    grades, review = exam["review"]["grades"], exam["review"]
    if grades["la"]:
        yield f"Los Angeles grade: {grades['la']}."
    if grades["prague_m"] is not None:
        yield f"Prague C{grades['prague_c']} M{grades['prague_m']}."
    organs = [organ for organ in ("oesophagus", "stomach", "duodenum") if grades[organ] is not None]
    if organs:
        yield f"Visibility ({grades['scale']}): {', '.join(f'{o} {grades[o]}' for o in organs)}."
    if with_jars:
        yield from biopsies(exam)
    for note in review["notes"]:
        yield f"Note by {note['by']}: {note['text']}"


def timeline(exam: Row) -> list[tuple[float, str]]:
    titles = {site["name"]: site["title"] for site in exam["protocol"]["sites"]}
    moments = [
        (site["first_seen_s"], f"{site['title']} seen")
        for site in exam["protocol"]["sites"]
        if site["pack_state"] == "seen" and site["first_seen_s"] is not None
    ]
    for acted in exam["actions"]:
        named = {
            "confirm": f"{titles.get(acted['value'])} confirmed by pedal",
            "type": f"Type set to {acted['value']}",
        }
        moments.append((acted["time_s"], (_ACTIONS | named)[acted["action"]]))
    moments += [
        (p["time_s"], f"Prompt. {p['words']}")
        for p in exam["prompts"]
        if p["kind"] not in ("lesion", "fault")
    ]
    moments += [
        (f["time_s"], f"{title(f['label'])} {f['number']} marked") for f in exam["findings"]
    ]
    moments += [(c["time_s"], f"{character(c)}, {c['grade']}") for c in exam["characterisations"]]
    moments += [(f["time_s"], f"Fault. {f['message']}") for f in exam["faults"] if f["message"]]
    moments += [(g["time_s"], f"No analysis for {g['duration_s']:.0f} s") for g in exam["gaps"]]
    moments += [
        (
            pause["time_s"],
            f"Lesion marks were {_PAUSES[pause['cause']]} for {pause['duration_s']:.0f} s",
        )
        for pause in exam["pauses"]
    ]
    ended = (
        [(exam["duration_s"], f"End: {exam['end_reason'].replace('_', ' ')}")]
        if exam["end_reason"]
        else []
    )
    return [*sorted(moments, key=lambda moment: moment[0]), *ended]
