"""The cases that are expected, from a list or a worklist. Only an accession number matches one."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

from appliance.clinical.identity import OF_THE_ORDER, Identity
from appliance.records.operations_db import open_operations_db
from appliance.records.review_model import Case

_KEPT_S = 7 * 24 * 3600


def replace_list(folder: Path, source: str, cases: Sequence[Identity]) -> None:
    with open_operations_db(folder) as operations, operations.atomic():
        operations.execute("delete from listed where source = ?", [source])
        for case in cases:
            operations.execute(
                "replace into listed values (?, ?, ?, ?)",
                [case.accession, source, time.time(), case.model_dump_json(exclude_defaults=True)],
            )


def listed_cases(
    folder: Path, accession: str | None = None, before: float = math.inf
) -> list[Identity]:
    with open_operations_db(folder) as operations:
        operations.execute(
            "delete from listed where abs(listed_at - ?) > ?", [time.time(), _KEPT_S]
        )
        rows = operations.query(
            "select identity from listed where accession = coalesce(?, accession)"
            " and listed_at < ? order by rowid",
            [accession, before],
        )
        return [Identity.model_validate_json(row["identity"]) for row in rows]


def listed_case(folder: Path, accession: str) -> Identity:
    """One that is not listed has only the number."""
    found = listed_cases(folder, accession) if accession else []
    return found[0] if found else Identity.model_construct(accession=accession)


def filled_in(folder: Path, given: Identity, attached: Case | None = None) -> Identity:
    """What was given, with gaps filled from the exam's case and then from the list.

    Neither counts if it has another accession number or another patient.
    """
    earlier = [attached.identity] if attached else []
    for known in (*earlier, *listed_cases(folder, given.accession)):
        same_patient = (
            "" in (given.patient_id, known.patient_id) or given.patient_id == known.patient_id
        )
        if known.accession == given.accession and same_patient:
            given = known.model_copy(update=given.model_dump(exclude_defaults=True))
    return given


def corrected(folder: Path, given: Identity, attached: Case | None) -> Identity:
    """For a person to confirm. A new number keeps the patient, unless it is listed for another."""
    case = filled_in(folder, given, attached)
    if not (attached and given.accession) or attached.accession == given.accession:
        return case
    was = attached.identity.model_copy(update=dict.fromkeys(("study_uid", *OF_THE_ORDER), ""))
    key = "patient_id" if case.patient_id and was.patient_id else "patient_name"
    if getattr(case, key) not in ("", getattr(was, key)):
        was = Identity(endoscopist=was.endoscopist)
    return was.model_copy(update=case.model_dump(exclude_defaults=True))


def keep_next_case(folder: Path, accession: str, endoscopist: str) -> None:
    """So that it outlasts a restart. Its time stays that of when it was first given."""
    with open_operations_db(folder) as operations, operations.atomic():
        operations.execute("delete from next_case where accession != ?", [accession])
        query = "update next_case set endoscopist = ?"
        if accession and not operations.execute(query, [endoscopist]).rowcount:
            row = [accession, endoscopist, time.time()]
            operations.execute("insert into next_case values (?, ?, ?)", row)


def next_case(folder: Path, held_s: float) -> tuple[str, str] | None:
    """Its accession number and endoscopist, unless it has expired."""
    with open_operations_db(folder) as operations:
        operations.execute(
            "delete from next_case where abs(given_at - ?) > ?", [time.time(), held_s]
        )
        found = operations.execute("select accession, endoscopist from next_case").fetchone()
    return (found[0], found[1]) if found else None


def unlist(folder: Path, accessions: Sequence[str]) -> None:
    with open_operations_db(folder) as operations:
        for accession in accessions:
            operations.execute("delete from listed where accession = ?", [accession])
