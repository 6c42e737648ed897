"""Checks a record against its chain, and names what differs."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from appliance.privacy.clean import CleanFile
from appliance.records import chain
from appliance.records.access_log import log_problems
from appliance.records.damage import unmended
from appliance.records.journal import commitment_to
from appliance.records.keys import DEVICE_KEY, DeviceKey, device_id
from appliance.records.private_rows import not_erased
from appliance.records.reader import RecordReader, read_record, stored_file
from appliance.records.tables import MEDIA_TABLES, WHOLE_RECORD, Row, Rows, exam_column, exam_tables
from appliance.terminal import track


@dataclass(frozen=True)
class Verdict:
    device: str | None
    exams: int
    problems: list[str]
    erased_by: Sequence[str] = ()
    """Other boxes that have taken names out of it."""


def verify_record(folder: Path) -> Verdict:
    seal = chain.read_seal(folder)  # first, since the record may grow meanwhile
    with read_record(folder) as record:
        signer = DeviceKey(folder).public if (folder / DEVICE_KEY).exists() else None
        signer = signer or (seal["signer"] if seal else "")
        problems = list(_chain_problems(record, seal, signer))
        for exam_id in track(_named_anywhere(record), "Verifying"):
            problems += exam_problems(record, exam_id, signer, folder)
        problems += log_problems(folder, signer)
        return Verdict(device_id(signer) if signer else None, len(record.ids()), problems)


def exam_problems(
    record: RecordReader,
    exam_id: str,
    signer: str,
    folder: Path,
    media: dict[str, CleanFile] | None = None,
) -> list[str]:
    """Each file that is intact is put in `media`, so that an export need not read it again."""

    def is_intact(row: Row) -> bool:
        content = stored_file(row, folder)
        if content is not None and media is not None:
            media[row["file"]] = content
        return content is not None

    rows = {"log": record.table("log", exam_id)} | record.rows(exam_id)
    links, private = record.links(exam_id), record.private(exam_id)
    return problems_of(exam_id, rows, links, private, signer, is_intact)


def problems_of(
    exam_id: str,
    rows: Rows,
    links: Sequence[Row],
    private: Sequence[Row] | None,
    signer: str,
    is_intact: Callable[[Row], bool],
    erased: Collection[str] = (),
) -> list[str]:
    """`private` is None where it was left out on purpose, and may lack what has been `erased`."""
    sound = [link for link in links if chain.is_sound(link, signer)]
    found = [f"link {link['id']} was edited or forged" for link in links if link not in sound]
    found += chain.differences(rows, sound)
    media = (row for table in MEDIA_TABLES for row in rows.get(table, ()))
    found += [
        f"the file {row['file']} was changed or removed" for row in media if not is_intact(row)
    ]
    if private is not None:
        found += _private_problems(rows.get("reviews", []), private, erased)
    name = "the log" if exam_id == WHOLE_RECORD else f"exam {exam_id}"
    return [f"{name}: {problem}" for problem in dict.fromkeys(found)]


def _private_problems(
    reviews: Sequence[Row], private: Sequence[Row], erased: Collection[str]
) -> Iterator[str]:
    kept = {row["commitment"]: row for row in private}
    for review in not_erased(reviews):
        row = kept.pop(review["commitment"], None)
        if row is None and review["commitment"] in erased:
            continue
        if row is None or commitment_to(row["salt"], row["value"]) != row["commitment"]:
            fate = "edited" if row else "removed"
            yield f"the private part of row {review.get('id', '')} of reviews was {fate}"
    if kept:
        yield "a row of private was added"


def _chain_problems(record: RecordReader, seal: Row | None, signer: str) -> Iterator[str]:
    head, sealed, first_links = (0, ""), seal is not None and seal["link"] == 0, dict[str, int]()
    for link in record.db.query("select * from links order by id"):
        if link["id"] != head[0] + 1:
            yield f"the chain: links {head[0] + 1} to {link['id'] - 1} were removed"
        elif link["previous"] != head[1]:
            yield f"the chain: link {link['id']} does not follow from the one before"
        head = link["id"], chain.link_hash(link)
        sealed |= seal is not None and (seal["link"], seal["hash"]) == head
        if str(link["entries"]).startswith('[["exams"'):
            first_links[link["exam_id"]] = link["id"]
    if seal is None or seal["signer"] != signer:
        yield f"the chain: {chain.SEAL} was changed or removed"
    elif not sealed:
        yield f"the chain: it was sealed at link {seal['link']}, which was removed or edited"
    for row in record.table("log", WHOLE_RECORD):
        if row["kind"] == "seal_lost":
            yield f"the chain: {chain.SEAL} was found changed or removed at {row['at']}"
    if place := unmended(record.db):
        yield f"the chain: {place} was set aside as damaged, and nothing has been restored since"
    for (exam_id,) in record.db.execute(
        "select exam_id from pending intersect select exam_id from endings"
    ):
        yield f"exam {exam_id}: a row of pending was added"
    latest = 0
    for exam_id in record.ids():
        if first_links.get(exam_id, latest) < latest:
            yield f"exam {exam_id}: its row of exams was reordered"
        latest = first_links.get(exam_id, latest)


def _named_anywhere(record: RecordReader) -> list[str]:
    tables = {*exam_tables(record.db), "links", "log", "private"}
    tables &= {*record.db.table_names()}  # a reader never migrates
    query = " union ".join(f"select {exam_column(table)} from {table}" for table in tables)
    return [exam_id for (exam_id,) in record.db.execute(query)]
