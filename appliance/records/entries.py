"""An exam's entries: what each is about, which still stand, and each in words."""

import json
from collections.abc import Mapping, Sequence

from appliance.clinical.histology import UNKNOWN_SITE, diagnosis_title
from appliance.clinical.report_terms import FIELDS
from appliance.clinical.wording import counted, title
from appliance.errors import UserError
from appliance.records.tables import Row

_KNOWN_BY = {
    "finding": "number", "added": "key", "site": "name", "photo": "photo", "field": "name",
    "jar": "number", "diagnosis": "jar", "slide": "slide", "detach": "slide", "note": "key",
}  # fmt: skip
OF_THE_REPORT = frozenset({*_KNOWN_BY, "case", "grades", "type", "void"} - {"photo"})
"""The kinds of entry that change what a report says."""
_NOT_DETAIL = "by", "text", "identity", "kind", "at", "commitment"
_PLAIN_WORDS = {
    "sign": "Marked as reviewed",
    "sent": "Sent to the PACS",
    "scan": "Another code was scanned",
    "erase": "The patient was erased",
    "forget": "Some private text was deleted",
    "restored": "Restored from a backup",
    "detach": "A slide was taken off",
}


def with_private_parts(reviews: Sequence[Row], private: Sequence[Row]) -> list[Row]:
    """Each with its detail, and its private part where that is at hand."""
    values = {row["commitment"]: json.loads(row["value"]) for row in private}
    return [
        {"by": None, "text": None, "identity": None, **values.get(row["commitment"], {})}
        | json.loads(row["detail"])
        | {key: row[key] for key in ("kind", "at", "commitment")}
        for row in reviews
    ]


def up_to_version(reviews: list[Row], version: int) -> list[Row]:
    """Version 0 is all of them."""
    ends = [n for n, review in enumerate(reviews, 1) if review["kind"] == "signature"]
    if not 0 <= version <= len(ends):
        raise UserError(f"this report has no version {version}; choose one that was signed")
    return reviews[: ends[version - 1]] if version else reviews


def detail_of(entry: Row) -> Row:
    return {key: value for key, value in entry.items() if key not in _NOT_DETAIL}


def latest(entries: Sequence[Row], kind: str) -> Row:
    return next((entry for entry in reversed(entries) if entry["kind"] == kind), {})


def key_of(note: Row) -> str:
    """The first release gave its notes none."""
    return str(note.get("key") or note["commitment"][:16])


def subject_of(entry: Row) -> str:
    """A later entry with the same subject supersedes."""
    if (kind := entry["kind"]) not in _KNOWN_BY:
        return str(kind)
    name = key_of(entry) if kind == "note" else entry[_KNOWN_BY[kind]]
    return f"{'slide' if kind == 'detach' else kind}-{name}"


def standing(entries: Sequence[Row]) -> dict[str, Row]:
    """The latest of each subject. A new jar has nothing of an earlier one with its number."""
    found: dict[str, Row] = {}
    for entry in entries:
        if entry["kind"] == "jar" and entry.get("new"):
            found = {k: e for k, e in found.items() if e.get("jar") != entry["number"]}
        found[subject_of(entry)] = entry
    return found


def in_words(entry: Row, site_titles: Mapping[str, str]) -> str:
    """Without its private part."""
    match entry["kind"]:
        case "finding":
            return f"Finding {entry['number']} {entry['verdict']}: {lesion_words(entry)}"
        case "added":
            fate = "removed" if entry["removed"] else "entered"
            return f"Finding {entry['number']} {fate}: {lesion_words(entry)}"
        case "site":
            return f"{site_titles[entry['name']]}: {entry['state'].replace('_', ' ')}"
        case "photo":
            return f"A photo was labelled: {entry['shows'] or 'no label'}"
        case "grades":
            return f"Grades: {'; '.join(grade_words(entry)) or 'none'}"
        case "field":
            return f"{FIELDS[entry['name']]}: {', '.join(entry['terms']) or 'no term'}"
        case "note":
            return "A note was withdrawn" if entry.get("withdrawn") else "Note"
        case "jar":
            held = f"{region_words(entry['region'])}; {counted(entry['pieces'], 'piece')}"
            return f"Jar {entry['number']}: {held if entry['pieces'] else 'removed'}"
        case "diagnosis":
            category = entry.get("category") or entry["diagnosis"]
            said = "in words" if entry.get("in_words") else "taken back"
            return f"Histology of jar {entry['jar']}: {diagnosis_title(category or said)}"
        case "slide":
            return f"A slide was attached to jar {entry['jar']}"
        case "type":
            return f"Type: {title(entry['type'])}"
        case "void":
            return "Voided" if entry["void"] else "Reinstated"
        case "case":
            return "The case was confirmed" if entry["confirmed"] else "The case was given"
        case "signature":
            return f"Version {entry['version']} was signed"
        case "sent" if entry.get("to") == "fhir":
            return "Sent to the FHIR server"
        case "derived" if entry.get("imported"):
            return "Made by importing more of its recordings"
        case "derived":
            return "Made by a split" if len(entry["exams"]) == 1 else "Made by a merge"
        case "replaced":
            return "Replaced" if entry["exams"] else "The split or merge was undone"
    return _PLAIN_WORDS.get(entry["kind"], title(entry["kind"]))


def region_words(region: str | None) -> str:
    return "Site unknown" if region in (None, UNKNOWN_SITE) else title(region or "")


def lesion_words(lesion: Row) -> str:
    region = lesion.get("region")
    parts = [title(lesion["label"]), region and title(region), *lesion_features(lesion)]
    return "; ".join(filter(None, parts))


def lesion_features(lesion: Row) -> list[str]:
    size_mm, paris = lesion.get("size_mm"), lesion["paris"]
    found = size_mm and f"{size_mm} mm", paris and f"Paris {paris}"
    return [*filter(None, found), *["submucosal"] * bool(lesion.get("submucosal"))]


def grade_words(grades: Row) -> list[str]:
    organs = (o for o in ("oesophagus", "stomach", "duodenum") if grades[o] is not None)
    scores = ", ".join(f"{organ} {grades[organ]}" for organ in organs)
    return [
        *[f"Los Angeles grade: {grades['la']}"] * bool(grades["la"]),
        *[f"Prague C{grades['prague_c']} M{grades['prague_m']}"] * (grades["prague_m"] is not None),
        *[f"Visibility ({grades['scale']}): {scores}"] * bool(scores),
    ]
