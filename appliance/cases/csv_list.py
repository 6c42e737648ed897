"""A list of cases, from a spreadsheet."""

from datetime import date

from appliance.cases import cells
from appliance.clinical.identity import Identity, identity_of
from appliance.errors import UserError
from appliance.spreadsheet import decoded, numbered_rows

LARGEST_BYTES = 2_000_000
HEADINGS = {
    "accession": "accession accessionnumber accessionno accno",
    "endoscopist": "endoscopist doctor physician operator performingphysician",
    "patient_id": "patientid mrn hospitalnumber hospitalno",
    "patient_name": "patientname name patient",
    "surname": "surname familyname lastname",
    "given_name": "givenname forename firstname",
    "birth_date": "birthdate dateofbirth dob",
    "sex": "sex gender",
}
_name_of = cells.naming(HEADINGS)
_SEXES = {
    "f": "F",
    "female": "F",
    "m": "M",
    "male": "M",
    "o": "O",
    "other": "O",
    "u": "",
    "unknown": "",
}


def read_list(content: bytes, origin: str) -> list[Identity]:
    if len(content) > LARGEST_BYTES:
        raise UserError(f"{origin} is over {LARGEST_BYTES // 10**6} MB; give a shorter list")
    rows = numbered_rows(decoded(content, origin), origin, ["accession"], _name_of)
    day_first = cells.is_day_first(row.get("birth_date", "") for row in rows.values())
    cases: dict[str, Identity] = {}
    for number, row in rows.items():
        if _name_of(row["accession"]) == "accession":  # the header again, on a new page
            continue
        where = f"{origin}, line {number}"
        case = _case(row, day_first, where)
        if cases.setdefault(case.accession, case) != case:
            raise UserError(f"{where}, gives {case.accession} again with other details; keep one")
    if not cases:
        raise UserError(f"{origin} lists no case; add a row under the header")
    return list(cases.values())


def _case(row: dict[str, str], day_first: bool | None, where: str) -> Identity:
    if not any(map(str.isalnum, row["accession"])):
        raise UserError(f"{where}, has no accession number; give one, or remove the row")
    values = {name: row.get(name, "") for name in ("endoscopist", "patient_name")}
    values |= {
        name: cells.number_in(row.get(name, ""), where) for name in ("accession", "patient_id")
    }
    if row.get("surname"):
        values["patient_name"] = (
            f"{row['surname']}^{row.get('given_name') or values['patient_name']}"
        )
    values["sex"] = _SEXES.get(row.get("sex", "").casefold(), row.get("sex", ""))
    if born := row.get("birth_date"):
        values["birth_date"] = _birth_date(born, day_first, where).isoformat()
    return identity_of(values, where)


def _birth_date(cell: str, day_first: bool | None, where: str) -> date:
    try:
        return cells.date_in(cell, day_first)
    except ValueError as error:
        raise UserError(
            f"{where}: the birth date {cell} is ambiguous or no date; write it as YYYY-MM-DD"
        ) from error
