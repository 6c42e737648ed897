"""A list of cases, from a spreadsheet."""

import re
from dataclasses import dataclass
from datetime import date

from appliance.cases import cells
from appliance.clinical.identity import Identity, identity_of, readable_name
from appliance.clinical.wording import counted
from appliance.errors import UserError
from appliance.spreadsheet import USUAL_CODE_PAGE, table_in

LARGEST_BYTES = 2_000_000
HEADINGS = {
    "accession": "accession accessionnumber accessionno accessionnr accno",
    "endoscopist": "endoscopist endoscopistname endoscopistsname doctor physician operator "
    "performingphysician performedby",
    "consultant": "consultant consultantname",
    "patient_id": "patientid patientsid patientno patientnumber mrn hospitalnumber hospitalno "
    "hospitalid medicalrecordnumber",
    "patient_name": "patientname patientsname name patient fullname nameofpatient",
    "surname": "surname familyname lastname patientsurname patientssurname patientlastname",
    "given_name": "givenname givennames forename forenames firstname firstnames patientforename "
    "patientsforename patientfirstname",
    "birth_date": "birthdate dateofbirth dob born patientsbirthdate patientbirthdate patientdob",
    "sex": "sex gender patientssex patientsex",
}
_name_of = cells.naming(HEADINGS)
_SPELT = {
    "F": "f female w woman weiblich 女", "M": "m male man männlich 男", "O": "o other d x",
    "": "u unknown ? -",
}  # fmt: skip
_SEXES = {word: sex for sex, words in _SPELT.items() for word in words.split()} | {"": ""}
_OLDEST_YEARS = 110
_NAMES_SHOWN = 3


@dataclass(frozen=True)
class CaseList:
    cases: list[Identity]
    unused: list[str]
    """The headings of the columns that were not read."""

    @property
    def as_read(self) -> str:
        """So that a person sees a garbled name, or a column that was missed."""
        names = [readable_name(case.patient_name) for case in self.cases if case.patient_name]
        return (
            f"Listed {counted(len(self.cases), 'case')}."
            + f" Names as read: {'; '.join(names[:_NAMES_SHOWN])}." * bool(names)
            + f" Columns not used: {', '.join(self.unused)}." * bool(self.unused)
        )


def read_list(content: bytes, origin: str, code_page: str = USUAL_CODE_PAGE) -> CaseList:
    if len(content) > LARGEST_BYTES:
        raise UserError(f"{origin} is over {LARGEST_BYTES // 10**6} MB; give a shorter list")
    table = table_in(content, origin, ["accession"], _name_of, code_page)
    day_first = cells.is_day_first(row.get("birth_date", "") for row in table.rows.values())
    cases: dict[str, Identity] = {}
    for number, row in table.rows.items():
        if _name_of(row["accession"]) == "accession":  # the header again, on a new page
            continue
        if re.fullmatch(r"(grand )?totals?\b[ :\d]*", row["accession"], re.IGNORECASE):
            continue
        where = f"{origin}, line {number}"
        case = _case(row, day_first, where)
        if cases.setdefault(case.accession, case) != case:
            raise UserError(f"{where}, gives {case.accession} again with other details; keep one")
    if not cases:
        raise UserError(f"{origin} lists no case; add a row under the header")
    columns = next(iter(table.rows.values())).keys()
    passed_over = ["Consultant"] * ({"endoscopist", "consultant"} <= columns)
    passed_over += ["Name"] * ({"surname", "given_name", "patient_name"} <= columns)
    return CaseList(list(cases.values()), table.unused + passed_over)


def endoscopist_in(row: dict[str, str]) -> str:
    """The consultant, unless the list has a column for who held the scope."""
    return row.get("endoscopist", row.get("consultant", ""))


def _case(row: dict[str, str], day_first: bool | None, where: str) -> Identity:
    if not any(map(str.isalnum, row["accession"])):
        raise UserError(f"{where}, has no accession number; give one, or remove the row")
    values = {key: cells.number_in(row.get(key, ""), where) for key in ("accession", "patient_id")}
    values |= {"endoscopist": endoscopist_in(row), "patient_name": _name(row)}
    if (sex := row.get("sex", "").casefold().rstrip(".")) not in _SEXES:
        raise UserError(f"{where}: the sex {row['sex']!r} is not known; write F, M or O")
    if born := row.get("birth_date"):
        values["birth_date"] = _birth_date(born, day_first, where).isoformat()
    return identity_of(values | {"sex": _SEXES[sex]}, where)


def _name(row: dict[str, str]) -> str:
    """Beside a column for one part of the name, Name is the other."""
    name, family, given = (row.get(key, "") for key in ("patient_name", "surname", "given_name"))
    if family:
        return f"{family}^{given or name}"
    return f"{name}^{given}" if given else name


def _birth_date(cell: str, day_first: bool | None, where: str) -> date:
    """A year of two digits is read only if a living patient could have one century alone."""
    today, found = date.today(), set[date]()
    for century in ("19", "20"):
        try:
            found.add(cells.date_in(cell, day_first, century))
        except ValueError:
            continue
    if len(found) > 1:
        found = {day for day in found if day <= today and today.year - day.year <= _OLDEST_YEARS}
    if len(found) != 1:
        raise UserError(
            f"{where}: the birth date {cell} is ambiguous or no date; write it as YYYY-MM-DD"
        )
    return found.pop()
