"""What was entered about an exam, handed on to those that are cut from it. No signature is."""

from collections.abc import Callable, Sequence

from appliance.clinical.report_terms import ONE_TERM_ONLY
from appliance.records.entries import OF_THE_REPORT, key_of, standing, subject_of
from appliance.records.exam_model import RecordedExam
from appliance.records.tables import Row


def entries_to_carry(exam: RecordedExam, entries: Sequence[Row]) -> list[Row]:
    """Jars go first, since a new jar starts with no diagnosis."""
    from_the_room = {jar.number for jar in exam.review.jars if jar.time_s is not None}

    def as_carried(entry: Row) -> Row:
        if entry["kind"] == "jar":
            return entry | {"new": entry["pieces"] > 0 and entry["number"] not in from_the_room}
        return entry | {"key": key_of(entry)} if entry["kind"] == "note" else entry

    kept = filter(_still_says_something, standing(entries).values())
    return sorted(map(as_carried, kept), key=lambda entry: entry["kind"] != "jar")


def _still_says_something(entry: Row) -> bool:
    if needed := {"note": "text", "case": "identity", "void": "void"}.get(entry["kind"]):
        return bool(entry[needed])
    return entry["kind"] in {*OF_THE_REPORT, "photo"} - {"detach"} and not entry.get("removed")


def shared_out(
    exam: RecordedExam, entries: Sequence[Row], at_s: float, owner: int
) -> list[list[Row]]:
    """Each entry goes to the part with its moment. The case and the rest go to the part `owner`."""

    def part_at(time_s: float | None) -> int:
        return owner if time_s is None else int(time_s >= at_s)

    findings = {found.number: part_at(found.time_s) for found in exam.review.findings}
    findings |= {found.number: part_at(found.time_s) for found in exam.findings}
    jars = {piece.jar: part_at(piece.time_s) for piece in reversed(exam.biopsies)}
    for jar in exam.review.jars:
        if jar.time_s is None:
            jars[jar.number] = findings.get(jar.finding or 0, owner)

    def part_of(entry: Row) -> int:
        if entry["kind"] in ("finding", "added"):
            return findings[entry["number"]]
        if jar := entry.get("jar") or entry.get("number"):
            return jars.get(jar, owner)
        picture = exam.picture_named(entry.get("photo") or entry.get("picture"))
        return part_at(picture.time_s if picture else None)

    parts: list[list[Row]] = [[], []]
    for entry in entries:
        part = part_of(entry)
        elsewhere = entry["kind"] == "jar" and findings.get(entry["finding"]) != part
        parts[part].append(entry | {"finding": None} if elsewhere else entry)
        if entry["kind"] == "void":
            parts[1 - part].append(entry)
    return parts


def renumbered(entries: Sequence[Row], findings: int, jars: int) -> list[Row]:
    def moved(entry: Row) -> Row:
        steps = {"number": jars if entry["kind"] == "jar" else findings}
        steps |= {"finding": findings, "jar": jars}
        return entry | {key: entry[key] + step for key, step in steps.items() if entry.get(key)}

    return list(map(moved, entries))


def pooled(exams: Sequence[RecordedExam], entries: Sequence[Row]) -> list[Row]:
    """Where both exams speak of one thing, the merged exam has what both said."""
    seen = {site.name for exam in exams for site in exam.reviewed_sites if site.state == "seen"}
    found: dict[str, Row] = {}
    for entry in entries:
        if entry["kind"] == "site" and entry["name"] in seen and entry["state"] != "seen":
            continue
        earlier, both = found.get(subject := subject_of(entry)), _BOTH.get(entry["kind"])
        found[subject] = both(earlier, entry) if earlier and both else entry
    return sorted(found.values(), key=lambda entry: entry["kind"] != "jar")


def _both_fields(first: Row, second: Row) -> Row:
    terms = list(dict.fromkeys([*first["terms"], *second["terms"]]))
    terms = [term for term in terms if term != "None"] or terms
    if second["name"] in ONE_TERM_ONLY and len(terms) > 1:
        terms = []  # for a person to choose, with both given in the text
    texts = [
        part
        for entry in (first, second)
        for part in (*(t for t in entry["terms"] if not terms), entry["text"])
    ]
    return second | {"terms": terms, "text": "\n".join(dict.fromkeys(filter(None, texts))) or None}


def _both_grades(first: Row, second: Row) -> Row:
    return first | {key: value for key, value in second.items() if value is not None}


def _surer_case(first: Row, second: Row) -> Row:
    return max(
        first, second, key=lambda c: (c["confirmed"], sum(map(bool, c["identity"].values())))
    )


_BOTH: dict[str, Callable[[Row, Row], Row]] = {
    "field": _both_fields, "grades": _both_grades, "case": _surer_case
}  # fmt: skip
