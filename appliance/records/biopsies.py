"""An exam's biopsy jars, each with its slides, its optical diagnoses and the pathologist's."""

from collections.abc import Sequence

from appliance.clinical.histology import unanswerable
from appliance.exam.mean_answer import UNCERTAIN
from appliance.records.exam_model import Finding
from appliance.records.tables import Row

_SLIDE = ("slide", "at", "text", "pack", "notice", "probabilities", "status", "reason")


def jars_of(
    reviews: Sequence[Row], findings: Sequence[Finding], characters: Sequence[Row]
) -> list[Row]:
    """A slide is where it was last put, and one that was taken off has no jar."""
    jars = {r["number"]: r for r in reviews if r["kind"] == "jar"}
    slides = {r["slide"]: r for r in reviews if r["kind"] in ("slide", "detach")}
    diagnoses = {r["jar"]: r for r in reviews if r["kind"] == "diagnosis"}

    def described(jar: Row) -> Row:
        finding = next((f for f in findings if f.number == jar["finding"]), None)
        submucosal = bool(finding and finding.is_submucosal)
        said = diagnoses.get(jar["number"], {})
        return {
            **{key: jar[key] for key in ("number", "region", "finding", "pieces", "text")},
            "submucosal": submucosal,
            "optical": jar["optical"],
            "pack_optical": finding and _pack_optical(finding, characters),
            "diagnosis": {key: said[key] for key in ("diagnosis", "at", "by", "text")}
            if said.get("diagnosis")
            else None,
            "slides": [
                _as_it_applies(slide, jar["region"], submucosal)
                for slide in slides.values()
                if slide.get("jar") == jar["number"]
            ],
        }

    return [described(jar) for _, jar in sorted(jars.items()) if jar["pieces"]]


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
