"""A record's tallies, kept on disk and in memory. Only exams that have changed are read again."""

import json
import threading
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from appliance import __version__
from appliance.audit.tallies import tallies_without_exams, tally_of
from appliance.records import chain
from appliance.records.imports import outcomes_in
from appliance.records.keys import Pseudonyms
from appliance.records.operations_db import open_operations_db
from appliance.records.reader import RecordReader, read_record
from appliance.records.review_state import case_of
from appliance.records.tables import WHOLE_RECORD, Row
from appliance.terminal import track

_EDITION = f"{__version__} 5"  # raised when tallies gain a key, so that cached ones are made again
_SEARCHED = "accession", "patient_id", "patient_name", "endoscopist"
_FEW = 200
# Another process may have read the exam later than we did.
_KEEP_NEWER = """
    insert into tallies values (?, ?) on conflict (exam_id) do update set tally = excluded.tally
    where json_extract(excluded.tally, '$.version') >= json_extract(tally, '$.version')
"""
Head = tuple[int, str]


def tallies_of_record(data_dir: Path, identified: bool) -> list[Row]:
    """In the order of recording. They are shared, so change none.

    Each gains its `endoscopist`, and the `words` that a search may match.
    """
    return _cache_of(data_dir.resolve()).current(identified)


def tallies_for_audit(data_dir: Path, identified: bool, recordings: bool) -> list[Row]:
    with read_record(data_dir) as record:
        without_exams = tallies_without_exams(outcomes_in(record) if recordings else ())
    return tallies_of_record(data_dir, identified) + without_exams


class _Cache:
    """Names are in memory only, so an erasure has nothing more to reach."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._turn = folder, threading.Lock()
        self._head: Head = 0, ""
        self._tallies: dict[str, Row] = {}
        self._views: dict[bool, dict[str, Row]] = {True: {}, False: {}}
        self._cases: dict[str, Row] = {}
        self._pseudonyms: dict[str, str] = {}

    def current(self, identified: bool) -> list[Row]:
        with self._turn, read_record(self._folder) as record:
            self._refresh(record)
            view = self._views[identified]
            for name in self._tallies.keys() - view.keys():
                view[name] = self._tallies[name] | self._who(record, name, identified)
            return [view[name] for name in self._tallies]

    def _refresh(self, record: RecordReader) -> None:
        head, known = chain.last_link(record.db), self._head
        if not (kept := _is_in_chain(record, known)):
            known, self._tallies = self._stored(record)
            self._views, self._cases, self._pseudonyms = {True: {}, False: {}}, {}, {}
        changed = record.db.execute("select distinct exam_id from links where id > ?", [known[0]])
        stale = {exam_id for (exam_id,) in changed}
        stale |= {n for n, tally in self._tallies.items() if tally["excluded"] == "in progress"}
        if kept and not stale:
            return
        listed = kept and WHOLE_RECORD not in stale and stale <= self._tallies.keys()
        exam_ids, before = list(self._tallies) if listed else record.ids(), self._tallies
        due = [name for name in exam_ids if name in stale or name not in before]
        fresh = {n: tally_of(record.exam(n, identified=False)) for n in track(due, "Counting")}
        self._tallies = {name: fresh.get(name) or before[name] for name in exam_ids}
        gone = before.keys() - self._tallies.keys()
        if kept and len(due) < _FEW and not gone:
            self._cases |= {name: case_of(record.entries(name)) or {} for name in due}
        else:
            self._cases = record.identities()
        for view in self._views.values():
            for name in (*due, *gone):
                view.pop(name, None)
        self._head = head
        if fresh or gone:
            self._store(fresh, gone)

    def _stored(self, record: RecordReader) -> tuple[Head, dict[str, Row]]:
        with open_operations_db(self._folder) as operations:
            mark = operations.execute("select value from marks where name = 'tallied'").fetchone()
            edition, number, hashed = json.loads(mark[0]) if mark else (None, 0, "")
            if edition != _EDITION or not _is_in_chain(record, (number, hashed)):
                operations.execute("delete from marks where name = 'tallied'")
                operations.execute("delete from tallies")
                return (0, ""), {}
            rows = operations.execute("select tally from tallies").fetchall()
        tallies = json.loads(f"[{','.join(tally for (tally,) in rows)}]")
        return (number, hashed), {tally["id"]: tally for tally in tallies}

    def _store(self, fresh: dict[str, Row], gone: Collection[str]) -> None:
        with open_operations_db(self._folder) as operations, operations.atomic():
            operations.conn.executemany(_KEEP_NEWER, [(n, json.dumps(t)) for n, t in fresh.items()])
            operations.conn.executemany("delete from tallies where exam_id = ?", zip(gone))
            mark = json.dumps([_EDITION, *self._head])
            operations.execute("replace into marks values ('tallied', ?)", [mark])

    def _who(self, record: RecordReader, exam_id: str, identified: bool) -> Row:
        case = self._cases.get(exam_id) or {}
        name, needs = case.get("endoscopist", ""), self._tallies[exam_id]["needs"]
        needs = [need for need in needs if need != "unassigned" or not case.get("accession")]
        if identified:
            words = " ".join([exam_id[:8], *(case.get(key, "") for key in _SEARCHED)]).casefold()
            return {"endoscopist": name, "needs": needs, "words": words}
        shown = name and self._pseudonym(record, name)
        return {"endoscopist": shown, "needs": needs, "words": exam_id[:8]}

    def _pseudonym(self, record: RecordReader, name: str) -> str:
        """Restored exams may be under another key, and one doctor must stay one row."""
        if name not in self._pseudonyms:
            cases = self._cases
            first = next(
                n for n in self._tallies if (cases.get(n) or {}).get("endoscopist") == name
            )
            key = Pseudonyms(self._folder).for_exam(record.entries(first))
            self._pseudonyms[name] = key.of("endoscopist", name)
        return self._pseudonyms[name]


_cache_of = lru_cache(maxsize=2)(_Cache)


def _is_in_chain(record: RecordReader, head: Head) -> bool:
    link = next(record.db.query("select * from links where id = ?", [head[0]]), None)
    return link is not None and chain.link_hash(link) == head[1]
