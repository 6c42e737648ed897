"""Numbers, dates and times, as people type them and spreadsheets save them."""

import re
from collections.abc import Callable, Iterable, Mapping
from datetime import date, time

from appliance.errors import UserError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME = re.compile(r"(\d\d?)[:.](\d\d)(?:[:.](\d\d)(?:[.,]\d+)?)? ?(?:([ap])\.?m\.?)?")
_TIME_IN_DATE = re.compile(r",?[t ](\d\d?:\d\d.*)$")


def naming(headings: Mapping[str, str]) -> Callable[[str], str]:
    """Gives our name for a column, from each name's spellings. Other columns get none."""
    names = {heading: name for name, known in headings.items() for heading in known.split()}
    return lambda heading: names.get(re.sub(r"[\W_]", "", heading.casefold()), "")


def number_in(cell: str, where: str) -> str:
    """Less what was put round it to keep it as text."""
    if "\n" in cell:
        raise UserError(f"{where}, has a line break within a number; remove it")
    if re.fullmatch(r"\d+[.,]\d+E\+?\d+|\dE\+\d+|#+|#[A-Z/0]+[!?]?", cell, re.IGNORECASE):
        raise UserError(
            f"{where}: the spreadsheet spoilt the number {cell}; format its column as text"
        )
    return re.sub(r"^=\"(.*)\"$|^'(.*)$|^(\d+)\.0$", r"\1\2\3", cell)


def is_day_first(cells: Iterable[str]) -> bool | None:
    """Known only if some date can be read one way alone, and none only the other."""
    numeric = [p for p in map(_parts, cells) if len(p) == 3 and "".join(p).isdecimal()]
    votes = {int(p[0]) > 12 for p in numeric if len(p[0]) <= 2 and max(int(p[0]), int(p[1])) > 12}
    return votes.pop() if len(votes) == 1 else None


def date_in(cell: str, day_first: bool | None, century: str = "") -> date:
    """Raises ValueError if it is ambiguous or no date. `century` completes a year of two digits."""
    first, second, third = _parts(cell)
    if len(first) == 4 and first.isdecimal():
        year, month, day = first, second, third
    elif second.isalpha() or (not first.isalpha() and (day_first or first == second)):
        day, month, year = first, second, third
    elif first.isalpha() or day_first is False:
        month, day, year = first, second, third
    else:
        raise ValueError("day and month could be either way round")
    year = century * (len(year) == 2) + year
    if len(year) != 4 or max(len(day), len(month) * month.isdecimal()) > 2:
        raise ValueError("it has no century, or too many digits")
    return date(
        int(year), _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month), int(day)
    )


def time_after_date(cell: str) -> str:
    return found[1] if (found := _TIME_IN_DATE.search(cell.casefold())) else ""


def time_in(cell: str) -> time:
    """Raises ValueError if it is no time of day."""
    if not (found := _TIME.fullmatch(" ".join(cell.casefold().split()))):
        raise ValueError("it is no time")
    hour, minute, second = (int(part or 0) for part in found.groups()[:3])
    return time(hour % 12 + 12 * (found[4] == "p") if found[4] else hour, minute, second)


def _parts(cell: str) -> list[str]:
    day = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", _TIME_IN_DATE.sub("", cell.casefold()))
    compact = re.fullmatch(r"(19\d\d|20\d\d)(\d\d)(\d\d)", day)
    return list(compact.groups()) if compact else re.findall(r"\d+|[a-z]+", day)
