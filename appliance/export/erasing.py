"""Erases a patient from the record and every backup, having first said what that will reach."""

import json
import math
import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from appliance.clinical.identity import Identity, readable_name
from appliance.clinical.wording import counted
from appliance.errors import UserError
from appliance.export import backup_places, bundle
from appliance.export.bundle_erasure import erase_in_bundle, private_parts_on_disk
from appliance.export.exporter import Exporter
from appliance.files import sha256
from appliance.records import damage
from appliance.records.case_list import keep_next_case, listed_cases, next_case, unlist
from appliance.records.disk_reserve import use_reserve
from appliance.records.erasures import (
    Erasure,
    PrivateParts,
    carry_out,
    erased_by_exam,
    erasures_in,
    private_parts_in,
)
from appliance.records.journal import now, open_journal
from appliance.records.keys import DeviceKey
from appliance.records.patients import find_patient
from appliance.records.reader import read_record
from appliance.records.tables import DATABASE


@dataclass
class Plan:
    erasure: Erasure
    patient: str = ""
    exams: list[str] = field(default_factory=list)
    """A line for each."""
    reachable: list[Path] = field(default_factory=list)
    away: list[Path] = field(default_factory=list)
    unreadable: list[Path] = field(default_factory=list)

    @property
    def lines(self) -> list[str]:
        return [
            f"Patient: {self.patient or 'not known'}",
            *self.exams,
            *(f"The backup at {place}" for place in self.reachable),
            *(f"The backup at {place}, when its disk is next there" for place in self.away),
            *(
                f"NOT {place}, which cannot be read; `restore` it, then delete it"
                for place in self.unreadable
            ),
            "Exports that have left the box, and the PACS, are not reached.",
        ]

    @property
    def digest(self) -> str:
        """Tells whether a plan that was shown still holds."""
        reach = sorted(self.erasure.exams), sorted(self.erasure.commitments)
        return sha256(json.dumps(reach).encode())[:16]


def plan_erasure(
    data_dir: Path, exam_id: str = "", patient_id: str = "", more_places: Iterable[Path] = ()
) -> Plan:
    """Of the patient of the exam whose id starts so, or of the patient with this id."""
    use_reserve(data_dir)
    plan = Plan(Erasure(id=str(uuid.uuid4()), at=datetime.fromisoformat(now())))
    with read_record(data_dir) as record:
        copies = {name: private_parts_in(record, name) for name in record.ids()}
        on_the_box, pruned = set(copies), record.tombstones()
    for copy in _copies_elsewhere(data_dir, more_places, on_the_box, plan):
        copies.setdefault(copy.exam_id, copy)
    for name, tombstone in pruned.items():
        copies.setdefault(name, PrivateParts(name, tombstone["started_at"], [], []))
    found = [name for name in copies if exam_id and name.startswith(exam_id.lower())]
    if exam_id and len(found) != 1:
        raise UserError(f"{len(found)} exams have an id that starts {exam_id!r}; see `exams`")
    given = Identity(patient_id=patient_id).model_dump(mode="json") if patient_id else None
    identities, reached = find_patient(plan.erasure, copies, next(iter(found), None), given)
    names = (readable_name(who["patient_name"]) for who in identities)
    numbers = (who["patient_id"] or who["accession"] for who in identities)
    plan.patient = "; ".join(filter(None, dict.fromkeys([*names, *numbers])))
    for name in sorted(reached, key=lambda name: copies[name].started_at):
        whole = name in plan.erasure.exams
        what = "identity and all free text" if whole else counted(len(reached[name]), "mention")
        where = "" if name in on_the_box else ", no longer on the box"
        when = copies[name].started_at[:16].replace("T", " ")
        plan.exams.append(f"Exam {name[:8]} of {when}{where}: {what}")
    return plan


def erase(data_dir: Path, plan: Plan) -> list[str]:
    """Returns what could not be reached. The box goes on trying."""
    with open_journal(data_dir) as journal, journal.transaction():
        carry_out(journal, plan.erasure)
    for place in plan.reachable + plan.away:
        backup_places.remember(data_dir, place)
    return finish_erasures(data_dir)


def finish_erasures(data_dir: Path, more_places: Iterable[Path] = ()) -> list[str]:
    """Reach whatever an erasure has not yet. It is quick if there is nothing left."""
    with read_record(data_dir) as record:
        erasures, erased, exam_ids = erasures_in(record), erased_by_exam(record), record.ids()
    if not (erasures or erased):
        return []
    problems = list(_finish_on_the_box(data_dir, erasures))
    key = DeviceKey(data_dir)
    for place in dict.fromkeys([*backup_places.known_places(data_dir), *more_places]):
        try:
            for source in backup_places.our_folders(data_dir, place):
                with bundle.locked(source):
                    problems += erase_in_bundle(source, key, erasures, erased, exam_ids)
                    Exporter.rewrite_tables(data_dir, source)
        except OSError as error:
            problems.append(f"cannot erase in {place}: {error.strerror}; check that disk")
    return problems


def _copies_elsewhere(
    data_dir: Path, more_places: Iterable[Path], on_the_box: set[str], plan: Plan
) -> Iterator[PrivateParts]:
    for place in dict.fromkeys(
        [*backup_places.known_places(data_dir), *map(Path.resolve, more_places)]
    ):
        sources = backup_places.our_folders(data_dir, place)
        (plan.reachable if sources else plan.away).append(place)
        for source in sources:
            folders = (f for f in bundle.folders_found(source) if f.name not in on_the_box)
            yield from filter(None, map(private_parts_on_disk, folders))
    for place in damage.set_aside_in(data_dir):
        try:
            with read_record(place) as damaged:
                yield from [private_parts_in(damaged, name) for name in damaged.ids()]
        except (UserError, ValueError):
            plan.unreadable += [place] * bool((place / DATABASE).stat().st_size)


def _finish_on_the_box(data_dir: Path, erasures: Sequence[Erasure]) -> Iterator[str]:
    # A list that is newer than the erasure may rightly name the patient again.
    for erasure in erasures:
        listed = listed_cases(data_dir, before=erasure.at.timestamp() + 1)
        theirs = (case for case in listed if erasure.is_of(case.model_dump(mode="json")))
        unlist(data_dir, [case.accession for case in theirs])
    if held := next_case(data_dir, math.inf):
        case = Identity.model_construct(accession=held[0]).model_dump(mode="json")
        if any(erasure.is_of(case) for erasure in erasures):
            keep_next_case(data_dir, "", "")
    commitments = json.dumps(sorted({c for erasure in erasures for c in erasure.commitments}))
    for place in damage.set_aside_in(data_dir):
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(place / DATABASE)) as db:
            db.execute("pragma secure_delete = on")  # the plan has named one that is too damaged
            with db:
                query = "delete from private where commitment in (select value from json_each(?))"
                db.execute(query, [commitments])
            db.execute("pragma wal_checkpoint(truncate)")
    try:
        with open_journal(data_dir) as journal:
            journal.empty_wal()
    except UserError as error:
        yield str(error)
