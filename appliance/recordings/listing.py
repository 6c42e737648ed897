"""The list that says whose exam each recording is, and when it was."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from pathlib import Path, PurePosixPath

from appliance.capture.stills import counting_order
from appliance.capture.video import has_video_suffix, is_video
from appliance.cases import cells
from appliance.cases.csv_list import HEADINGS, endoscopist_in
from appliance.clinical.identity import Identity, identity_of
from appliance.errors import UserError
from appliance.spreadsheet import USUAL_CODE_PAGE, table_at

LARGEST_BYTES = 20_000_000
_NOON = time(12)
_EARLIEST = date(1980, 1, 1)
_name_of = cells.naming(
    {key: HEADINGS[key] for key in ("accession", "endoscopist", "consultant", "patient_id")}
    | {
        "file": "file filename path video recording",
        "date": "date examdate studydate proceduredate datetime",
        "time": "time starttime examtime studytime",
    }
)


@dataclass(frozen=True)
class Listed:
    """One exam."""

    files: tuple[Path, ...]
    """Its parts, in order."""
    case: Identity
    started_at: datetime
    problem: str = ""
    """Why it cannot be played."""


@dataclass
class Listing:
    exams: list[Listed] = field(default_factory=list)
    unlisted: list[Path] = field(default_factory=list)
    """Videos in the folder that no row names."""
    unused: list[str] = field(default_factory=list)
    """The headings of the columns that were not read."""


def read_listing(path: Path, folder: Path, code_page: str = USUAL_CODE_PAGE) -> Listing:
    """A fault of the list is an error. One of a single file is that exam's `problem`."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder; with --list, give the folder of recordings")
    if path.is_file() and path.stat().st_size > LARGEST_BYTES:
        raise UserError(f"{path} is over {LARGEST_BYTES // 10**6} MB; give a shorter list")
    table = table_at(path, ["file", "date"], _name_of, code_page)
    rows = {line: row for line, row in table.rows.items() if _name_of(row["date"]) != "date"}
    if not rows:
        raise UserError(f"{path} lists no recording; add a row under the header")
    day_first, files = cells.is_day_first(row["date"] for row in rows.values()), _Files(folder)
    parts, owners = defaultdict[str, list[Listed]](list), dict[Path, Listed]()
    for line, row in rows.items():
        where = f"{path}, line {line}"
        if not row["file"]:
            raise UserError(f"{where}, names no file; give one, or remove the row")
        file, problem = files.find(row["file"])
        part = Listed((file,), _case(row, where), _started_at(row, day_first, where), problem)
        if owners.setdefault(file, part) != part:
            raise UserError(f"{where}, gives {file.name} again with other details; keep one")
        if owners[file] is part:
            parts[part.case.accession or f"\0{line}"].append(part)
    unlisted = [file for file in files.all if file not in owners and is_video(file)]
    return Listing([_exam(own, path) for own in parts.values()], unlisted, table.unused)


class _Files:
    """Finds a file as Windows would: in any case, and perhaps without its suffix or folder."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._by_name = folder, defaultdict[str, list[Path]](list)
        self.all = sorted(p for p in folder.rglob("[!.]*") if p.is_file())
        for file in self.all:
            for name in {file.name, file.stem} if has_video_suffix(file) else {file.name}:
                self._by_name[_folded(name)].append(file)

    def find(self, cell: str) -> tuple[Path, str]:
        given = PurePosixPath(cell.strip('"').replace("\\", "/"))
        wanted = [_folded(part) for part in given.parts[-2::-1]]

        def likeness(file: Path) -> tuple[int, bool]:
            folders = map(_folded, file.parts[-2::-1])
            alike = [a == b for a, b in zip(folders, wanted, strict=False)]
            return [*alike, False].index(False), file == self._folder / given

        found = self._by_name.get(_folded(given.name), [])
        best = max(map(likeness, found), default=(0, False))
        # Recorders use the same names in each exam's folder, so another folder's will not do.
        found = [
            f for f in found if likeness(f) == best and (best[0] or not wanted or self._top(f))
        ]
        if len(found) == 1:
            return found[0], ""
        cause = (
            "could be several files; give its folder too" if found else f"is not in {self._folder}"
        )
        return self._folder / given, f"{cell} {cause}"

    def _top(self, file: Path) -> bool:
        return file.parent == self._folder


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _case(row: dict[str, str], where: str) -> Identity:
    numbers = {key: cells.number_in(row.get(key, ""), where) for key in ("accession", "patient_id")}
    # A dash or "n/a" on many rows must not join them into one exam.
    numbers = {key: text for key, text in numbers.items() if not _is_placeholder(text)}
    return identity_of(numbers | {"endoscopist": endoscopist_in(row)}, where)


def _is_placeholder(text: str) -> bool:
    return re.sub(r"[\W_0]", "", text.casefold()) in ("", "na", "none", "null", "unknown", "tbc")


def _started_at(row: dict[str, str], day_first: bool | None, where: str) -> datetime:
    clock = row.get("time") or cells.time_after_date(row["date"])
    try:
        day = cells.date_in(row["date"], day_first, century="20")
    except ValueError as error:
        raise UserError(
            f"{where}: the date {row['date']!r} is ambiguous or no date; write it as YYYY-MM-DD"
        ) from error
    if not _EARLIEST <= day <= date.today() + timedelta(days=1):
        raise UserError(f"{where}: no recording was made on {day}; correct it, or this clock")
    try:
        moment = cells.time_in(clock) if clock else _NOON
    except ValueError as error:
        raise UserError(f"{where}: {clock!r} is no time of day; write it as HH:MM") from error
    # A spreadsheet shows a date with no time as midnight.
    return datetime.combine(day, _NOON if moment == time(0) else moment).astimezone()


def _exam(parts: list[Listed], path: Path) -> Listed:
    """Parts go by their times, then by the numbers in their names, and else as they are listed."""
    if len({re.sub(r"\d+", "", part.files[0].name.lower()) for part in parts}) == 1:
        parts.sort(key=lambda part: counting_order(part.files[0]))
    parts.sort(key=lambda part: part.started_at)
    first, case = parts[0], dict[str, str]()
    differences = ["dates"] * (parts[-1].started_at - first.started_at > timedelta(hours=12))
    for key in ("endoscopist", "patient_id"):
        given = [value for part in parts if (value := getattr(part.case, key))]
        differences += [f"{key.removesuffix('_id')}s"] * (len({*map(str.casefold, given)}) > 1)
        case[key] = given[0] if given else ""
    if differences:
        raise UserError(
            f"{path} gives the accession number {first.case.accession} two {differences[0]}, "
            "and its files are parts of one exam; correct one"
        )
    files, problems = tuple(part.files[0] for part in parts), (part.problem for part in parts)
    problem = "; ".join(filter(None, problems))
    return Listed(files, first.case.model_copy(update=case), first.started_at, problem)
