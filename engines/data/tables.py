"""Reading label files."""

import csv
from pathlib import Path

from appliance.errors import UserError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; check the recipe") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text; save it again as UTF-8") from error


def read_table(path: Path, *columns: str) -> list[dict[str, str]]:
    """The rows of a CSV as a spreadsheet saves it. Column names are matched in lower case."""
    lines = read_text(path).splitlines()
    for start, line in enumerate(lines[:20]):  # a title may stand above the header
        delimiter = max(",;\t", key=line.count)
        rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
        header = [name.strip().lower() for name in next(rows)]
        if set(columns) <= set(header):
            cells = ([cell.strip() for cell in row] + [""] * len(header) for row in rows)
            return [dict(zip(header, row, strict=False)) for row in cells if any(row)]
    raise UserError(f"{path} lacks a header with the columns {', '.join(columns)}; add one")
