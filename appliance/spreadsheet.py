"""CSV, as spreadsheets save it and as they may safely open it."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from appliance.errors import UserError

_END = "\ufffc"  # an open quotation swallows this last line
# A formula; or digits that a spreadsheet would turn into another number, or a date.
_NOT_LEFT_ALONE = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]|0\d+$|\d{12,}$|\d+[eE.,/:-][\d./:-]+$")  # noqa: RUF001


def read_text(path: Path) -> str:
    try:
        return decoded(path.read_bytes(), path)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; check the path") from error


def decoded(content: bytes, origin: Path | str) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{origin} is not UTF-8 text; save it again as UTF-8") from error


def read_table(path: Path, *columns: str) -> list[dict[str, str]]:
    """Column names are matched in lower case."""
    return list(numbered_rows(read_text(path), path, columns, str.lower).values())


def numbered_rows(
    text: str, origin: Path | str, columns: Sequence[str], name_of: Callable[[str], str]
) -> dict[int, dict[str, str]]:
    """The rows by their line numbers. `name_of` gives our name for a heading."""
    lines = [*io.StringIO(text, newline=None), _END]
    try:
        for start, line in enumerate(lines[:20]):  # a title may stand above the header
            delimiter = max(",;\t|", key=line.count)
            rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
            header = [name_of(name.strip()) for name in next(rows)]
            if set(columns) <= set(header):
                break
        else:
            raise UserError(
                f"{origin} lacks a header with the columns {', '.join(columns)}; add one"
            )
        if twice := [name for name in header if name and header.count(name) > 1]:
            raise UserError(f"{origin} has two columns for {twice[0]}; remove one")
        found = {}
        for row in rows:
            found[start + rows.line_num] = [cell.strip() for cell in row]
    except csv.Error as error:
        raise UserError(f"{origin} does not read as CSV ({error}); save it again") from error
    if found.popitem()[1] != [_END]:
        raise UserError(f"{origin} has a quotation mark that is not closed; close it")
    for number, cells in found.items():
        if any(cells[len(header) :]):
            raise UserError(
                f"{origin}, line {number}, has more cells than the header; quote its text"
            )
    return {
        number: dict(zip(header, cells + [""] * len(header), strict=False))
        for number, cells in found.items()
        if any(cells)
    }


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
