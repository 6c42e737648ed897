"""Tables, as spreadsheets save them and as they may safely open them."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from appliance.errors import UserError

USUAL_CODE_PAGE = "windows-1252"
_END = "\ufffc"  # an open quotation swallows this last line
_WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # XLSX and ODS, and XLS
_MOST_UNPACKED_BYTES = 200_000_000
_MOST_TITLE_ROWS = 20
# A formula; or digits that a spreadsheet would turn into another number, or a date.
_NOT_LEFT_ALONE = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]|0\d+$|\d{12,}$|\d+[eE.,/:-][\d./:-]+$")  # noqa: RUF001


_Rows = dict[int, list[str]]


@dataclass(frozen=True)
class Table:
    rows: dict[int, dict[str, str]]
    """By their line numbers."""
    unused: list[str]
    """The headings that we have no name for."""


def read_text(path: Path) -> str:
    return decoded(_content(path), path, USUAL_CODE_PAGE)


def decoded(content: bytes, origin: Path | str, code_page: str) -> str:
    """Unicode, or else the code page. A statistical guess would fail on a short list."""
    from bs4 import UnicodeDammit

    found = UnicodeDammit(content, user_encodings=["utf-8", code_page])
    meant = found.detector.sniffed_encoding or "utf-8", code_page
    if content and (found.original_encoding not in meant or found.contains_replacement_characters):
        raise UserError(
            f"{origin} is text in neither Unicode nor {code_page}; "
            "save it as UTF-8, or set code_page"
        )
    return found.unicode_markup or "" if content else ""


def read_table(path: Path, *columns: str) -> list[dict[str, str]]:
    """Column names are matched in lower case."""
    return list(table_at(path, columns, str.lower).rows.values())


def table_at(
    path: Path,
    columns: Sequence[str],
    name_of: Callable[[str], str],
    code_page: str = USUAL_CODE_PAGE,
) -> Table:
    return table_in(_content(path), path, columns, name_of, code_page)


def table_in(
    content: bytes,
    origin: Path | str,
    columns: Sequence[str],
    name_of: Callable[[str], str],
    code_page: str,
) -> Table:
    """A workbook or text. `name_of` gives our name for a heading, and `columns` must be there."""

    def is_header(cells: Sequence[str]) -> bool:
        return set(columns) <= {name_of(cell.strip()) for cell in cells}

    if content.startswith(_WORKBOOKS):
        found = _sheet_rows(content, origin, is_header)
    else:
        found = _text_rows(decoded(content, origin, code_page), origin, is_header)
    if not found:
        raise UserError(f"{origin} lacks a header with the columns {', '.join(columns)}; add one")
    headings = found.pop(min(found))
    header = list(map(name_of, headings))
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise UserError(f"{origin} has two columns for {twice[0]}; remove one")
    for number, cells in found.items():
        if any(cells[len(header) :]):
            raise UserError(
                f"{origin}, line {number}, has more cells than the header; quote its text"
            )
    rows = {
        number: dict(zip(header, cells + [""] * len(header), strict=False))
        for number, cells in found.items()
        if any(cells)
    }
    return Table(rows, [heading for heading in headings if heading and not name_of(heading)])


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; check the path") from error


def _text_rows(text: str, origin: Path | str, is_header: Callable[[list[str]], bool]) -> _Rows:
    """From the header on."""
    lines = [*io.StringIO(text, newline=None), _END]
    try:
        for start, line in enumerate(lines[:_MOST_TITLE_ROWS]):
            delimiter = max(",;\t|", key=line.count)
            rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
            if is_header(header := next(rows)):
                break
        else:
            return {}
        found = {start: [cell.strip() for cell in header]}
        for row in rows:
            found[start + rows.line_num] = [cell.strip() for cell in row]
    except csv.Error as error:
        raise UserError(f"{origin} does not read as CSV ({error}); save it again") from error
    if found.popitem()[1] != [_END]:
        raise UserError(f"{origin} has a quotation mark that is not closed; close it")
    return found


def _sheet_rows(
    content: bytes, origin: Path | str, is_header: Callable[[list[str]], bool]
) -> _Rows:
    """From the header on, in the one sheet that has it."""
    lists = {}
    for name, rows in _sheets(content, origin):
        start = next((n for n, row in enumerate(rows[:_MOST_TITLE_ROWS]) if is_header(row)), None)
        if start is not None:
            lists[name] = dict(enumerate(rows[start:], start + 1))
    filled = {name: rows for name, rows in lists.items() if sum(map(any, rows.values())) > 1}
    if len(filled) > 1:
        raise UserError(f"{origin} has a list on each of {', '.join(filled)}; hide all but one")
    return next(iter((filled or lists).values()), {})


def _sheets(content: bytes, origin: Path | str) -> Iterator[tuple[str, list[list[str]]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if content.startswith(_WORKBOOKS[0]):
            parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
            if sum(part.file_size for part in parts) > _MOST_UNPACKED_BYTES:
                raise UserError(f"{origin} is too large a workbook; save the list alone as CSV")
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for sheet in book.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible:
                rows = book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
                yield sheet.name, [list(map(_cell_text, row)) for row in rows]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{origin} is a workbook that is damaged or has a password; save it again without one"
        ) from error


def _cell_text(value: object) -> str:
    """A number of over 15 digits has lost its last ones, and keeps the form that shows it."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value)) if abs(value) < 1e15 else f"{value:E}"
    return str(value).strip()


def as_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([row[column] for column in columns] for row in rows)
    return text.getvalue().encode(
        "utf-8-sig"
    )  # without the mark, Excel assumes the local code page


def as_text(words: str | None) -> str | None:
    """For a cell that somebody typed."""
    return f"'{words}" if words and _NOT_LEFT_ALONE.match(words) else words
