"""Which exams are one patient's, and which others only mention them."""

from collections.abc import Mapping

from appliance.records.entries import latest
from appliance.records.erasures import Erasure, PrivateParts
from appliance.records.private_rows import name_pattern
from appliance.records.tables import Row

Copies = Mapping[str, PrivateParts]


def find_patient(
    erasure: Erasure, copies: Copies, exam_id: str | None, given: Row | None
) -> tuple[list[Row], dict[str, set[str]]]:
    """Fills in the erasure. Returns the patient's identities, and what goes from each exam."""
    first = _identity_of(copies, exam_id) if exam_id else given
    identities = [first] if first else []
    erasure.exams = {exam_id} if exam_id else set()
    learnt = 0
    while learnt < len(identities):  # a patient id leads to accession numbers, and those to exams
        for identity in identities[learnt:]:
            erasure.learn(identity)
        learnt = len(identities)
        for name, copy in copies.items():
            if copy.identity and name not in erasure.exams and erasure.is_of(copy.identity):
                erasure.exams.add(name)
                identities.append(copy.identity)
    while more := {name for name in copies if _is_wholly_theirs(copies, name, erasure.exams)}:
        erasure.exams |= more

    names, related = name_pattern(identities), _relatives(copies, erasure.exams)
    reached = {name: copies[name].commitments for name in erasure.exams}
    for name in copies.keys() - erasure.exams:
        reviews = copies[name].reviews
        rows = erasure.rows_of_patient(reviews)
        if rows or name in related:  # elsewhere the same name is probably somebody else's
            rows |= {r["commitment"] for r in reviews if names.search(r["text"] or "")}
        if rows:
            reached[name] = rows
    erasure.commitments = set[str]().union(*reached.values())
    return identities, reached


def _identity_of(copies: Copies, exam_id: str) -> Row | None:
    """A part of a split has no case at first. It is the whole exam's, unless a part says not."""
    if identity := copies[exam_id].identity:
        return identity
    for source in _linked(copies, exam_id, "derived"):
        unclaimed = not any(copies[part].identity for part in _linked(copies, source, "replaced"))
        if unclaimed and (identity := _identity_of(copies, source)):
            return identity
    return None


def _is_wholly_theirs(copies: Copies, name: str, theirs: set[str]) -> bool:
    """An exam with no case that was merged from or into one of theirs, or split only among them."""
    if name in theirs or copies[name].identity:
        return False
    parts = latest(copies[name].reviews, "replaced").get("exams", [])
    sources = latest(copies[name].reviews, "derived").get("exams", [])
    merged = len(sources) > 1 and not theirs.isdisjoint(sources)
    return merged or (bool(parts) and theirs.issuperset(parts))


def _relatives(copies: Copies, exam_ids: set[str]) -> set[str]:
    family = list(exam_ids)
    for member in family:
        linked = _linked(copies, member, "derived") + _linked(copies, member, "replaced")
        family += [name for name in linked if name not in family]
    return set(family)


def _linked(copies: Copies, exam_id: str, kind: str) -> list[str]:
    linked = latest(copies[exam_id].reviews, kind).get("exams", [])
    return [name for name in linked if name in copies]
