"""Reviewed photos as data sets that `engines train` reads, with a recipe that names them."""

import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image

from appliance.clinical.anatomy import LESION_LABELS
from appliance.errors import UserError
from appliance.export.labelled_pictures import fold_of, note_for, write_picture
from appliance.geometry import place
from appliance.records.exam_model import Finding, Photo, RecordedExam
from appliance.records.keys import Pseudonyms
from appliance.records.reader import read_record, stored_file
from appliance.records.tables import Row
from appliance.spreadsheet import as_csv
from appliance.terminal import track

_NEAR_S = 10.0
_RECIPE = """# gastrowatch engines build recipe.toml --data FOLDER_OF_THE_STARTER_DATA
extends = "starter"
name = "unit"
"""
_SET = """
[[data]]
name = "unit-{name}"
path = "./{name}"
layout = "{layout}"
makers = "this unit's reviewers"
licence = "this unit's own"
share = 20
groups_are_patients = {patients}
"""


def export_data_set(data_dir: Path, exam_ids: Sequence[str], out: Path) -> dict[str, int]:
    """Returns how many photos each set has."""
    if out.exists() and any(out.iterdir()):
        raise UserError(
            f"{out} is not empty, and old labels may since have changed; give a new folder"
        )
    index: dict[str, list[Row]] = {"sites": [], "lesions": []}
    pseudonyms, patients = Pseudonyms(data_dir), True
    with read_record(data_dir) as record:
        for exam in map(record.exam, track(exam_ids, "Collecting")):
            if exam.origin == "simulated" or exam.is_withdrawn:
                continue
            note = note_for(exam, pseudonyms)
            for name, folder, photo, label in _labelled(exam):
                if not (photo.file and (jpeg := stored_file(vars(photo), data_dir))):
                    raise UserError(f"{photo.file} was changed or removed; restore a backup")
                path = write_picture(
                    out / name / folder, f"{exam.id}-{Path(photo.file).stem}", jpeg, note
                )
                file = f"{folder}/{path.name}"
                row = {"file": file, "group": note.patient, "fold": fold_of(note.patient)}
                size = Image.open(io.BytesIO(jpeg)).size
                index[name].append(row | {"label": label, "box": photo.box, "size": size})
                patients &= note.known_patient
    if not any(index.values()):
        raise UserError("no photo has been reviewed; label photos or judge findings in the console")
    _describe(index, out, patients)
    return {name: len(rows) for name, rows in index.items()}


def reviewed_photos(exam: RecordedExam) -> Iterator[tuple[Photo, str]]:
    """Each that a reviewer has said the site of."""
    for photo in exam.photos:
        if photo.file and (shows := exam.review.photos.get(Path(photo.file).name)):
            yield photo, shows


def _labelled(exam: RecordedExam) -> Iterator[tuple[str, str, Photo, str | None]]:
    """Each photo's set, folder and lesion label. The pack's own opinion labels nothing."""
    yield from (("sites", shows, photo, None) for photo, shows in reviewed_photos(exam))
    for photo in filter(lambda photo: photo.file, exam.photos):
        own = [found for found in exam.findings if found.photo == photo.file]
        others = [
            found
            for found in exam.findings
            if found not in own
            and not found.is_rejected
            and any(start - 1 <= photo.time_s <= end + 1 for start, end in found.in_view_s)
        ]
        # A second lesion in the picture would have no box, and be taught as none.
        if own and own[0].review and not (others or _may_show_more(exam, photo, own[0])):
            yield "lesions", "images", photo, None if own[0].is_rejected else own[0].reviewed_label


def _may_show_more(exam: RecordedExam, photo: Photo, found: Finding) -> bool:
    """A lesion that a reviewer added, or that is of a kind which no pack is taught."""
    added = (other.time_s for other in exam.review.findings if other.source == "reviewer")
    near = any(time_s is None or abs(time_s - photo.time_s) <= _NEAR_S for time_s in added)
    return near or found.reviewed_label not in (*LESION_LABELS, found.label)


def _describe(index: dict[str, list[Row]], out: Path, patients: bool) -> None:
    recipe, flag = _RECIPE, json.dumps(patients)
    for name in filter(index.get, index):
        (out / name / "index.csv").write_bytes(as_csv(("file", "group", "fold"), index[name]))
    if index["sites"]:
        recipe += _SET.format(name="sites", layout="folders", patients=flag)
        recipe += "# It grades nothing: the pack chose these photos, and its guess was shown.\n"
    if rows := index["lesions"]:
        labels = sorted({row["label"] for row in rows} - {None} | {"polyp"})
        boxes = []
        for number, row in enumerate(rows):
            if row["label"]:
                width, height = row["size"]
                left, top, right, bottom = place(row["box"], (0, 0, width, height))
                box = [left, top, right - left, bottom - top]
                boxes.append(
                    {"image_id": number, "category_id": labels.index(row["label"]), "bbox": box}
                )
        coco = {
            "categories": [{"id": number, "name": label} for number, label in enumerate(labels)],
            "images": [{"id": number, "file_name": row["file"]} for number, row in enumerate(rows)],
            "annotations": boxes,
        }
        (out / "lesions" / "boxes.json").write_text(json.dumps(coco, indent=1), encoding="utf-8")
        recipe += _SET.format(name="lesions", layout="coco", patients=flag)
        recipe += f'tags = ["upper-gi"]\nsearched = {json.dumps(labels)}\n'
        recipe += "# It grades nothing: these are only lesions that the pack itself found.\n"
    (out / "recipe.toml").write_text(recipe, encoding="utf-8")
