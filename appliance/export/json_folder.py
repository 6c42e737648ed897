"""One exam as a folder: exam.json, with its photos, clips and heat maps beside it."""

import json
from pathlib import Path

from appliance.errors import UserError
from appliance.records.reader import copy_stored
from appliance.records.schema import Row
from appliance.wording import notices

FORMAT = 1


def export_exam(exam: Row, data_dir: Path, out: Path) -> tuple[Path, list[str]]:
    """Returns the JSON file, and the files that were left out for being lost or changed."""
    folder = out / exam["id"]
    files = exam["photos"] + exam["attachments"]
    names: dict[str | None, str] = {}

    def renamed(part: str, *keys: str) -> list[Row]:
        return [row | {key: names.get(row[key]) for key in keys} for row in exam[part]]

    try:
        folder.mkdir(parents=True, exist_ok=True)
        for item in files:
            if name := copy_stored(item, data_dir, folder):
                names[item["file"]] = name
        document = {
            "format": FORMAT,
            "notices": notices(exam["origin"], exam["grades"]),
            **exam,
            "photos": renamed("photos", "file"),
            "protocol": exam["protocol"]
            | {
                "sites": [
                    site | {"photo": names.get(site["photo"])} for site in exam["protocol"]["sites"]
                ]
            },
            "attachments": renamed("attachments", "file"),
            "findings": renamed("findings", "photo", "clip"),
            "characterisations": renamed("characterisations", "heat_map"),
        }
        partial = folder / "exam.json.partial"
        partial.write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")
        path = partial.replace(folder / "exam.json")
    except OSError as error:
        raise UserError(
            f"cannot export to {folder}: {error.strerror}; choose another --out"
        ) from error
    return path, [item["file"] for item in files if item["file"] not in names]
