"""Reads exams back as plain documents, folding each one's rows into its present state."""

import fcntl
import hashlib
import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlite_utils import Database

from appliance.anatomy import STATIONS
from appliance.errors import UserError
from appliance.exam.completeness import LONG_ENOUGH_TO_SEE_A_SITE_S
from appliance.exam.events import finding_subject
from appliance.records.schema import DATABASE, LOCK, Row, explaining, refuse_newer
from appliance.records.summary import completeness_of, protocol_report, times_report, type_of

_LATER_PHOTO_COLUMNS = {"station": None, "occasion": "automatic", "site": None}


@contextmanager
def read_record(folder: Path) -> Iterator["RecordReader"]:
    path = folder / DATABASE
    if not path.is_file():
        raise UserError(f"there is no record in {folder}; check --data-dir")
    address = f"{path.resolve().as_uri()}?mode=ro"
    with explaining(path), closing(sqlite3.connect(address, uri=True)) as connection:
        db = Database(connection)
        connection.execute("begin")  # one snapshot, however long the reading takes
        refuse_newer(db, path)
        yield RecordReader(db, _is_being_written(folder))


class RecordReader:
    def __init__(self, db: Database, writing: bool) -> None:
        self._db, self._writing = db, writing
        self._tables = set(db.table_names())  # a reader never migrates, so some may be missing

    def ids(self) -> list[str]:
        """In the order of recording, whatever the clock said."""
        return [row["id"] for row in self._db.query("select id from exams order by rowid")]

    def find(self, start_of_id: str) -> str:
        found = [exam_id for exam_id in self.ids() if exam_id.startswith(start_of_id.lower())]
        if len(found) != 1:
            raise UserError(
                f"{len(found)} exams have an id that starts {start_of_id!r}; see `exams`"
            )
        return found[0]

    def exam(self, exam_id: str) -> Row:
        (exam,) = self._db.query("select * from exams where id = ?", [exam_id])
        sites, findings, photos, gaps, progress, endings = (
            self._rows(table, exam_id)
            for table in ("sites", "findings", "photos", "gaps", "progress", "endings")
        )
        if endings:
            ending = endings[-1]
        else:
            rows = sites + findings + photos + progress
            status, reason = ("in_progress", None) if self._writing else ("interrupted", "crash")
            ending = {"status": status, "reason": reason, "time_s": max(r["time_s"] for r in rows)}

        actions, doubts = self._rows("actions", exam_id), self._rows("doubts", exam_id)
        blind = ending["status"] == "interrupted" or any(
            gap["duration_s"] >= LONG_ENOUGH_TO_SEE_A_SITE_S for gap in gaps
        )
        exam |= {"grades": json.loads(exam["grades"]), "type": type_of(exam, actions)}
        completeness = completeness_of(exam, sites, actions, blind)
        for photo in photos:
            photo |= {key: photo.get(key) or usual for key, usual in _LATER_PHOTO_COLUMNS.items()}
        best = {
            photo["station"] or photo["region"] or photo["finding"]: photo
            for photo in photos
            if photo["occasion"] == "automatic"
        }
        photos = [photo for photo in photos if photo["occasion"] != "automatic"] + [*best.values()]
        attached = {(a["subject"], a["task"]): a for a in self._rows("attachments", exam_id)}
        said = {(c["subject"], c["task"]): c for c in self._rows("characterisations", exam_id)}
        for key, character in said.items():
            heat_map = attached.get(key, {})
            explained = heat_map.get("explains") == character["likeliest"]
            character["heat_map"] = heat_map["file"] if explained else None
        sightings = self._rows("sightings", exam_id)
        for finding in findings:
            number = finding["number"]
            finding |= _over_time(finding, [s for s in sightings if s["number"] == number])
            finding["photo"] = best.get(number, {}).get("file")
            finding["clip"] = attached.get((finding_subject(number), None), {}).get("file")
        return exam | {
            "record_only": bool(exam.get("record_only")),
            "status": ending["status"],
            "end_reason": ending["reason"],
            "duration_s": ending["time_s"],
            "regions": {n: s for n, s in completeness.outputs.items() if n not in STATIONS},
            "sites": {n: s for n, s in completeness.outputs.items() if n in STATIONS},
            "protocol": protocol_report(completeness, sites, actions, progress, photos),
            "times": times_report(progress, gaps, doubts, ending["status"] == "finished"),
            "doubts": doubts,
            "actions": actions,
            "prompts": [
                prompt | {"audible": bool(prompt["audible"])}
                for prompt in self._rows("prompts", exam_id)
            ],
            "seen_at_s": {
                site["name"]: site["time_s"] for site in sites if site["state"] == "seen"
            },
            "findings": findings,
            "photos": photos,
            "gaps": gaps,
            "pauses": self._rows("pauses", exam_id),
            "characterisations": list(said.values()),
            "attachments": list(attached.values()),
        }

    def traces(self, exam_id: str) -> list[Row]:
        rows = self._rows("traces", exam_id)
        return [row | {"points": json.loads(row["points"])} for row in rows]

    def appearances_up_to(self, exam_id: str) -> Iterator[tuple[str, int, list[float]]]:
        """Each sighting's exam, finding and look, in this exam and in earlier ones like it.

        Two packs' looks cannot be compared, and a phantom is no precedent for a patient.
        """
        if "sightings" not in self._tables:
            return
        for other, number, appearance in self._db.execute(
            "select other.id, number, appearance from sightings"
            " join exams as other on other.id = exam_id join exams as this on this.id = ?"
            " where appearance is not null and other.rowid <= this.rowid"
            " and other.pack = this.pack"
            " and (other.origin = 'simulated') = (this.origin = 'simulated')",
            [exam_id],
        ):
            yield other, number, json.loads(appearance)

    def _rows(self, table: str, exam_id: str) -> list[Row]:
        if table not in self._tables:
            return []
        rows = list(
            self._db.query(f"select * from {table} where exam_id = ? order by id", [exam_id])
        )
        for row in rows:
            del row["id"], row["exam_id"]
            row.update({key: round(row[key], 3) for key in row if isinstance(row[key], float)})
            if row.get("box"):
                row["box"] = [round(edge, 4) for edge in json.loads(row["box"])]
        return rows


def stored_file(row: Row, folder: Path) -> bytes | None:
    """A photo's or an attachment's content, unless it is lost or has been changed."""
    path = folder / row["file"]
    content = path.read_bytes() if path.is_file() else b""
    return content if hashlib.sha256(content).hexdigest() == row["sha256"] else None


def copy_stored(row: Row, folder: Path, out: Path) -> str | None:
    """Returns the copy's name within `out`, unless the file is lost or has been changed."""
    if not (content := stored_file(row, folder)):
        return None
    name = Path(row["file"]).name
    (out / name).write_bytes(content)
    return name


def _over_time(finding: Row, sightings: list[Row]) -> Row:
    """Its region is the one that it was longest seen in."""
    seconds: Counter[str] = Counter()
    for sighting in filter(lambda sighting: sighting["region"], sightings):
        seconds[sighting["region"]] += sighting["duration_s"]
    spells = [[s["time_s"], round(s["time_s"] + s["duration_s"], 3)] for s in sightings]
    return {
        "region": max(seconds, key=seconds.__getitem__, default=finding["region"]),
        "best_score": max(row["score"] for row in (finding, *sightings)),
        "in_view_s": sorted(spells),
    }


def _is_being_written(folder: Path) -> bool:
    try:
        with (folder / LOCK).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
