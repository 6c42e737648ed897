"""The cases that are expected, from a list or a worklist. Only an accession number matches one."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

from appliance.identity import Identity
from appliance.records.desk import open_desk
from appliance.records.tables import Row

_KEPT_S = 7 * 24 * 3600


def replace_list(folder: Path, source: str, cases: Sequence[Identity]) -> None:
    with open_desk(folder) as desk, desk.atomic():
        desk.execute("delete from listed where source = ?", [source])
        for case in cases:
            desk.execute(
                "replace into listed values (?, ?, ?, ?)",
                [case.accession, source, time.time(), case.model_dump_json()],
            )


def listed_cases(
    folder: Path, accession: str | None = None, before: float = math.inf
) -> list[Identity]:
    with open_desk(folder) as desk:
        desk.execute("delete from listed where abs(listed_at - ?) > ?", [time.time(), _KEPT_S])
        rows = desk.query(
            "select identity from listed where accession = coalesce(?, accession)"
            " and listed_at < ? order by rowid",
            [accession, before],
        )
        return [Identity.model_validate_json(row["identity"]) for row in rows]


def filled_in(folder: Path, given: Identity, attached: Row | None = None) -> Identity:
    """What was given, with gaps filled from the exam's case and then from the list.

    Neither counts if it has another accession number or another patient.
    """
    earlier = (
        [Identity.model_validate({k: attached[k] for k in Identity.model_fields})]
        if attached
        else []
    )
    for known in (*earlier, *listed_cases(folder, given.accession)):
        same_patient = (
            "" in (given.patient_id, known.patient_id) or given.patient_id == known.patient_id
        )
        if known.accession == given.accession and same_patient:
            given = known.model_copy(update=given.model_dump(exclude_defaults=True))
    return given


def unlist(folder: Path, accessions: Sequence[str]) -> None:
    with open_desk(folder) as desk:
        for accession in accessions:
            desk.execute("delete from listed where accession = ?", [accession])
