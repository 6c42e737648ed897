"""An exam's biopsy jars, each with its slides, its optical diagnoses and the pathologist's."""

from collections.abc import Sequence

from appliance.clinical.histology import UNKNOWN_SITE, unanswerable
from appliance.exam.mean_answer import UNCERTAIN
from appliance.records.entries import standing
from appliance.records.exam_model import Finding
from appliance.records.tables import Row

_SLIDE = ("slide", "at", "text", "pack", "notice", "probabilities", "status", "reason")


def jars_of(
    reviews: Sequence[Row],
    pieces: Sequence[Row],
    photos: Sequence[Row],
    findings: Sequence[Finding],
    reported: Sequence[Row],
    characters: Sequence[Row],
) -> list[Row]:
    """A reviewer's entry supersedes the room's. A slide is where it was last put."""
    jars = _from_the_room(pieces, photos, findings)
    for entry in (review for review in reviews if review["kind"] == "jar"):
        jars[entry["number"]] = ({} if entry.get("new") else jars.get(entry["number"], {})) | entry
    entries = standing(reviews)
    slides = [entry for entry in entries.values() if entry["kind"] == "slide"]
    deep = {found["number"] for found in reported if found.get("submucosal")}

    def described(jar: Row) -> Row:
        finding = next((f for f in findings if f.number == jar["finding"]), None)
        submucosal = jar["finding"] in deep or bool(finding and finding.is_submucosal)
        said = entries.get(f"diagnosis-{jar['number']}", {})
        category = said.get("category") or said.get("diagnosis")
        return {
            **{key: jar[key] for key in ("number", "region", "finding", "pieces", "text")},
            **{key: jar.get(key) for key in ("time_s", "photo")},
            "submucosal": submucosal,
            "optical": jar["optical"],
            "pack_optical": finding and _pack_optical(finding, characters),
            "diagnosis": said if category else None,
            "histology": said | {"category": category}
            if category or said.get("in_words") or said.get("text")
            else None,
            "slides": [
                _as_it_applies(slide, jar["region"], submucosal)
                for slide in slides
                if slide["jar"] == jar["number"]
            ],
        }

    return [described(jar) for _, jar in sorted(jars.items()) if jar["pieces"]]


def _from_the_room(
    pieces: Sequence[Row], photos: Sequence[Row], findings: Sequence[Finding]
) -> dict[int, Row]:
    taken = {photo["time_s"]: photo["file"] for photo in photos if photo["occasion"] == "biopsy"}
    numbers, jars = {finding.number for finding in findings}, dict[int, Row]()
    for piece in pieces:
        first = {
            "number": piece["jar"],
            "region": piece["region"] or UNKNOWN_SITE,
            "finding": piece["finding"] if piece["finding"] in numbers else None,
            "time_s": piece["time_s"],
            "photo": taken.get(piece["time_s"]),
        }
        jars.setdefault(piece["jar"], first | {"pieces": 0, "text": None, "optical": None})
        jars[piece["jar"]]["pieces"] += 1
    return jars


def _as_it_applies(slide: Row, region: str, submucosal: bool) -> Row:
    """The jar's region or its finding's mark may have changed since the slide was read."""
    named, is_named, _ = slide["notice"].partition(" PACK,")  # a slides-1 result has only this
    organ = slide.get("organ") or (named if is_named else "stomach").lower()
    result = {key: slide[key] for key in _SLIDE}
    if reason := unanswerable(organ, region, submucosal):
        result |= {"probabilities": None, "status": "needs_review", "reason": reason}
    return result


def _pack_optical(finding: Finding, characters: Sequence[Row]) -> str | None:
    """What the monitor said of it. A polyp's or Barrett's mark alone says nothing of dysplasia."""
    for said in characters:
        shown = said["grade"] != "off" and said["answer"] != UNCERTAIN
        if shown and (said["finding"], said["task"]) == (finding.number, "neoplastic"):
            return "neoplastic" if said["answer"] == "neoplastic" else "negative"
    return "neoplastic" if finding.label in ("neoplasia", "early-gastric-cancer") else None
