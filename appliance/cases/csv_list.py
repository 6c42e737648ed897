"""A list of cases, from a spreadsheet."""

import re
from datetime import date

from appliance.clinical.identity import Identity, identity_of
from appliance.errors import UserError
from appliance.spreadsheet import decoded, numbered_rows

LARGEST_BYTES = 2_000_000
_HEADINGS = {
    "accession": "accession accessionnumber accessionno accno",
    "endoscopist": "endoscopist doctor physician operator performingphysician",
    "patient_id": "patientid mrn hospitalnumber hospitalno",
    "patient_name": "patientname name patient",
    "surname": "surname familyname lastname",
    "given_name": "givenname forename firstname",
    "birth_date": "birthdate dateofbirth dob",
    "sex": "sex gender",
}
_NAMES = {heading: name for name, headings in _HEADINGS.items() for heading in headings.split()}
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
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def read_list(content: bytes, origin: str) -> list[Identity]:
    if len(content) > LARGEST_BYTES:
        raise UserError(f"{origin} is over {LARGEST_BYTES // 10**6} MB; give a shorter list")
    rows = numbered_rows(decoded(content, origin), origin, ["accession"], _name_of)
    day_first = _day_first([row.get("birth_date", "") for row in rows.values()])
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


def _name_of(heading: str) -> str:
    """Columns that we have no use for get no name."""
    return _NAMES.get(re.sub(r"[\W_]", "", heading.casefold()), "")


def _case(row: dict[str, str], day_first: bool | None, where: str) -> Identity:
    if not any(map(str.isalnum, row["accession"])):
        raise UserError(f"{where}, has no accession number; give one, or remove the row")
    if any("\n" in row.get(name, "") for name in ("accession", "patient_id", "sex")):
        raise UserError(f"{where}, has a line break within a number; remove it")
    values = {name: row.get(name, "") for name in ("endoscopist", "patient_name")}
    values |= {name: _number(row.get(name, ""), where) for name in ("accession", "patient_id")}
    if row.get("surname"):
        values["patient_name"] = (
            f"{row['surname']}^{row.get('given_name') or values['patient_name']}"
        )
    values["sex"] = _SEXES.get(row.get("sex", "").casefold(), row.get("sex", ""))
    if born := row.get("birth_date"):
        values["birth_date"] = _date(born, day_first, where).isoformat()
    return identity_of(values, where)


def _number(cell: str, where: str) -> str:
    """Less what was put round it to keep it as text."""
    if re.fullmatch(r"\d+[.,]\d+E\+?\d+|\dE\+\d+|#+|#[A-Z/0]+[!?]?", cell, re.IGNORECASE):
        raise UserError(
            f"{where}: the spreadsheet spoilt the number {cell}; format its column as text"
        )
    return re.sub(r"^=\"(.*)\"$|^'(.*)$|^(\d+)\.0$", r"\1\2\3", cell)


def _parts(cell: str) -> list[str]:
    day = re.sub(r"[T ]\d\d?:\d\d.*$", "", cell.casefold(), flags=re.IGNORECASE)
    compact = re.fullmatch(r"(19\d\d|20\d\d)(\d\d)(\d\d)", day)
    return list(compact.groups()) if compact else re.findall(r"\d+|[a-z]+", day)


def _day_first(cells: list[str]) -> bool | None:
    """Known only if some date can be read one way alone, and none only the other."""
    numeric = [p for p in map(_parts, cells) if len(p) == 3 and "".join(p).isdecimal()]
    votes = {int(p[0]) > 12 for p in numeric if len(p[0]) <= 2 and max(int(p[0]), int(p[1])) > 12}
    return votes.pop() if len(votes) == 1 else None


def _date(cell: str, day_first: bool | None, where: str) -> date:
    try:
        first, second, third = _parts(cell)
        if len(first) == 4 and first.isdecimal():
            year, month, day = first, second, third
        elif second.isalpha() or (not first.isalpha() and (day_first or first == second)):
            day, month, year = first, second, third
        elif first.isalpha() or day_first is False:
            month, day, year = first, second, third
        else:
            raise ValueError("day and month could be either way round")
        if len(year) != 4:
            raise ValueError("it has no century")
        return date(
            int(year), _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month), int(day)
        )
    except (ValueError, OverflowError) as error:
        raise UserError(
            f"{where}: the birth date {cell} is ambiguous or no date; write it as YYYY-MM-DD"
        ) from error
