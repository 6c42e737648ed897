"""The parts of reviews that can be deleted: which should exist, and how one goes."""

import json
import re
from collections.abc import Collection, Iterable, Sequence

from appliance.records.entries import detail_of, key_of, latest, standing
from appliance.records.journal import Journal
from appliance.records.reader import RecordReader
from appliance.records.tables import Row

_OF_THE_PATIENT = ("accession", "patient_id", "patient_name", "birth_date", "sex", "study_uid")
_PROSE = "note", "field", "finding", "added", "diagnosis"
_SHORTEST_WORD = 3
_REMOVED = "[removed]"


def not_erased(reviews: Sequence[Row]) -> list[Row]:
    """The reviews, as stored, whose private part should still exist."""
    last = max((n for n, review in enumerate(reviews) if review["kind"] == "erase"), default=-1)
    forgotten = {
        commitment
        for review in reviews
        if review["kind"] == "forget"
        for commitment in json.loads(review["detail"])["commitments"]
    }
    return [r for r in reviews[last + 1 :] if r["commitment"] not in (None, *forgotten)]


def forget(journal: Journal, exam_id: str, commitments: Collection[str], whole: bool) -> None:
    """Within a transaction. The chain keeps that they went, so the exam still verifies."""
    if whole:
        journal.add_review(exam_id, "erase", {})
        journal.db.execute("delete from private where exam_id = ?", [exam_id])
    elif commitments:
        journal.add_review(exam_id, "forget", {"commitments": sorted(commitments)})
        for commitment in commitments:
            journal.db.execute("delete from private where commitment = ?", [commitment])


def name_pattern(identities: Iterable[Row], but: Row | None = None) -> re.Pattern[str]:
    """Finds these patients' numbers, and each part of their names, in free text."""

    def words(identity: Row) -> set[str]:
        parts = re.split(r"[\^=,\s]+", identity["patient_name"])
        return {word.lower() for word in (identity["accession"], identity["patient_id"], *parts)}

    found = set[str]().union(*map(words, identities)) - (words(but) if but else set())
    choices = [w for w in found if len(w) >= _SHORTEST_WORD or not w.isascii()]
    either = "|".join(map(re.escape, sorted(choices, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![a-z0-9])(?:{either})(?![a-z0-9])", re.IGNORECASE)


def forget_wrong_patients(journal: Journal, exam_id: str) -> bool:
    """Within a transaction. Returns whether a case that has been corrected was still there."""
    record = RecordReader(journal.db, recording=True)
    reviews = record.entries(exam_id)
    if not (right := (case := latest(reviews, "case")).get("identity")):
        return False
    wrong = [
        review
        for review in reviews
        if (was := review["identity"])
        and any(was[key] and was[key] != right[key] for key in _OF_THE_PATIENT)
    ]
    earlier = reviews[: reviews.index(case)]
    # A code that was scanned mid-exam may be the next patient's, and a person has now settled it.
    codes = [r for r in earlier if r["kind"] == "scan" and r["text"] and case["confirmed"]]
    names = name_pattern((review["identity"] for review in wrong), but=right)
    forget(journal, exam_id, {r["commitment"] for r in (*wrong, *codes)}, whole=False)
    _remove_names(journal, exam_id, names, len(earlier))
    return bool(wrong or codes)


def forget_other_part(journal: Journal, exam_id: str) -> bool:
    """Within a transaction. Text that a split handed on may name the other part's patient."""
    record = RecordReader(journal.db, recording=True)
    sources = latest(record.entries(exam_id), "derived").get("exams", [])
    parts = [n for s in sources for n in latest(record.entries(s), "replaced").get("exams", [])]
    cases = {name: latest(record.entries(name), "case").get("identity") for name in parts}
    removed = False
    for name, own in cases.items():
        others = [case for other, case in cases.items() if case and other != name]
        removed |= bool(own) and _remove_names(journal, name, name_pattern(others, but=own))
    return removed


def _remove_names(
    journal: Journal, exam_id: str, names: re.Pattern[str], before: int | None = None
) -> bool:
    """Prose is entered again without them, and a label that has one is deleted."""
    reviews = RecordReader(journal.db, recording=True).entries(exam_id)
    mentions = [review for review in reviews[:before] if names.search(review["text"] or "")]
    forget(journal, exam_id, {review["commitment"] for review in mentions}, whole=False)
    for entry in standing(reviews).values():
        if entry in mentions and entry["kind"] in _PROSE:
            key = {"key": key_of(entry)} if entry["kind"] == "note" else {}
            private = {"by": entry["by"], "text": names.sub(_REMOVED, entry["text"])}
            journal.add_review(exam_id, entry["kind"], detail_of(entry) | key, private)
    return bool(mentions)


def forget_all_wrong_patients(journal: Journal) -> None:
    """For a record from a version that kept them."""
    query = """
        select reviews.exam_id from reviews join private using (commitment) where kind = 'case'
        group by reviews.exam_id having count(distinct json_extract(value, '$.identity')) > 1
    """
    with journal.transaction():
        exam_ids = [exam_id for (exam_id,) in journal.db.execute(query).fetchall()]
        found = [forget_wrong_patients(journal, exam_id) for exam_id in exam_ids]
    if any(found):
        journal.empty_wal()
