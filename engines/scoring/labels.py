"""The CSV beside a video, which says what each span of it shows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from appliance.clinical.anatomy import REGIONS, SITE_REGIONS
from appliance.errors import UserError
from appliance.spreadsheet import as_csv, table_at
from engines.data.vocabulary import SPELLINGS, plain

COLUMNS = ("from_s", "to_s", "site")
ELSEWHERE = ("outside", "colon")
"""Labels for spans that show no region."""

_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):(?=[0-5]\d(?!\d)))?(\d{1,6}(?:[.,]\d*)?|[.,]\d+) ?s?")


_NAMES = {plain(site): region for site, region in SITE_REGIONS.items()}
_NAMES |= SPELLINGS | {name: name for name in ELSEWHERE}


@dataclass(frozen=True)
class Span:
    from_s: float
    to_s: float
    sites: tuple[str, ...]
    """Any of these is right."""

    @property
    def label(self) -> str:
        return "|".join(self.sites)

    @property
    def regions(self) -> set[str]:
        return set(self.sites).intersection(REGIONS)


def labels_file(video: Path) -> Path | None:
    return next(filter(Path.exists, map(video.with_suffix, (".csv", ".CSV"))), None)


def labels_beside(video: Path) -> list[Span]:
    """In order of time."""
    if not (path := labels_file(video)):
        raise UserError(
            f"{video} has no labels; put {video.stem}.csv beside it, with from_s,to_s,site"
        )
    rows = table_at(path, COLUMNS, lambda name: name.lower().replace(" ", "_")).rows
    spans = {line: _span(row, f"{path}, line {line},") for line, row in rows.items()}
    if not spans:
        raise UserError(f"{path} labels nothing; add a row for each span")
    lines = sorted(spans, key=lambda line: spans[line].from_s)
    for first, second in pairwise(lines):
        if spans[second].from_s < spans[first].to_s:
            raise UserError(
                f"{path}, lines {first} and {second}, overlap; write `a|b` where either is right"
            )
    return [spans[line] for line in lines]


def write_labels(video: Path, spans: Sequence[Span]) -> None:
    rows = (
        {"from_s": round(s.from_s, 2), "to_s": round(s.to_s, 2), "site": s.label} for s in spans
    )
    video.with_suffix(".csv").write_bytes(as_csv(COLUMNS, rows))


def _span(row: dict[str, str], place: str) -> Span:
    from_s, to_s = (_seconds(row[column], place) for column in COLUMNS[:2])
    if to_s <= from_s:
        raise UserError(f"{place} does not end after it begins; correct it")
    names = row["site"].split("|")
    if unknown := [name for name in names if plain(name) not in _NAMES]:
        known = ", ".join((*REGIONS, *ELSEWHERE))
        raise UserError(f"{place} has the site {unknown[0]!r}; give a station or one of {known}")
    sites = {_NAMES[plain(name)] for name in names}
    return Span(from_s, to_s, tuple(sorted(sites)))


def _seconds(text: str, place: str) -> float:
    if not (found := _TIME.fullmatch(text)):
        raise UserError(f"{place} has the time {text!r}; give seconds, such as 75.5, or 1:15.5")
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in found.groups("0"))
    return 3600 * hours + 60 * minutes + seconds
