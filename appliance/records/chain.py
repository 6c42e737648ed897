"""The hash chain. Each commit adds a signed link that lists its rows' digests."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from pathlib import Path

from sqlite_utils import Database

from appliance.files import sha256, write_synced
from appliance.records.keys import DeviceKey, canonical, is_signed, read_signed
from appliance.records.tables import Row

SEAL = "records.seal"
"""Names the last link. It stands outside the database, so that cutting the chain short shows."""

Entry = tuple[str, str, str]
"""A row's exam, table and digest."""


def row_digest(table: str, row: Row) -> str:
    """Nulls are left out, so that a later migration may add columns. So is a row's own number."""
    kept = {k: v for k, v in row.items() if v is not None and (k != "id" or table == "exams")}
    return sha256(canonical([table, kept]))


def link_hash(link: Row) -> str:
    return sha256(canonical([link[key] for key in ("id", "exam_id", "previous", "entries")]))


def read_seal(folder: Path) -> Row | None:
    return read_signed(folder / SEAL, "seal")


def write_seal(folder: Path, key: DeviceKey, head: tuple[int, str]) -> None:
    write_synced(folder / SEAL, key.signed("seal", {"link": head[0], "hash": head[1]}))


def last_link(db: Database) -> tuple[int, str]:
    found = next(db.query("select * from links order by id desc limit 1"), None)
    return (found["id"], link_hash(found)) if found else (0, "")


def extend(
    db: Database, key: DeviceKey, head: tuple[int, str], entries: Sequence[Entry]
) -> tuple[int, str]:
    for exam_id, run in groupby(entries, key=lambda entry: entry[0]):
        listed = canonical([entry[1:] for entry in run]).decode()
        link = {"id": head[0] + 1, "exam_id": exam_id, "previous": head[1], "entries": listed}
        head = head[0] + 1, link_hash(link)
        db.execute(
            "insert into links (id, exam_id, previous, entries, signature) values (?, ?, ?, ?, ?)",
            [*link.values(), key.sign("link", head[1])],
        )
    return head


def is_sound(link: Row, signer: str) -> bool:
    return is_signed(signer, "link", link_hash(link), link["signature"])


def sealed_digests(links: Sequence[Row]) -> dict[str, list[str]]:
    sealed = defaultdict(list)
    for link in links:
        for table, row in json.loads(link["entries"]):
            sealed[table].append(row)
    return sealed


def differences(rows: Mapping[str, Sequence[Row]], links: Sequence[Row]) -> Iterator[str]:
    """How one exam's rows differ from what its links, which must be sound, say of them."""
    sealed = sealed_digests(links)
    for table in sorted({*sealed, *rows}):
        present, wanted = rows.get(table, ()), sealed.get(table, [])
        if (found := [row_digest(table, row) for row in present]) == wanted:
            continue
        surplus, lacking = Counter(found) - Counter(wanted), Counter(wanted) - Counter(found)
        for change, a, b, x, y in SequenceMatcher(None, wanted, found, False).get_opcodes():
            if change == "equal":
                continue
            lost = [place for place in range(a, b) if _take(lacking, wanted[place])]
            for place in range(x, y):
                fate = "reordered"
                if _take(surplus, found[place]):
                    fate, lost = "edited" if lost else "added", lost[1:]
                yield f"row {present[place].get('id', place + 1)} of {table} was {fate}"
            for place in lost:
                yield f"{table} lost its row at place {place + 1} of {len(wanted)}: it was removed"


def _take(stock: Counter[str], row: str) -> bool:
    stock[row] -= 1
    return stock[row] >= 0
