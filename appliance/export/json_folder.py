"""One exam as a folder: exam.json, with its photos beside it."""

import hashlib
import json
from pathlib import Path

from appliance.errors import UserError
from appliance.records.reader import Row
from appliance.wording import notices

FORMAT = 1


def export_exam(exam: Row, data_dir: Path, out: Path) -> tuple[Path, list[str]]:
    """Returns the JSON file, and the photos that were left out for being lost or changed."""
    folder = out / exam["id"]
    names: dict[str | None, str] = {}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for photo in exam["photos"]:
            stored = data_dir / photo["file"]
            content = stored.read_bytes() if stored.is_file() else b""
            if hashlib.sha256(content).hexdigest() == photo["sha256"]:
                (folder / stored.name).write_bytes(content)
                names[photo["file"]] = stored.name
        document = {
            "format": FORMAT,
            "notices": notices(exam["origin"], exam["grades"]),
            **exam,
            "photos": [photo | {"file": names.get(photo["file"])} for photo in exam["photos"]],
            "findings": [
                found | {"photo": names.get(found["photo"])} for found in exam["findings"]
            ],
        }
        partial = folder / "exam.json.partial"
        partial.write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")
        path = partial.replace(folder / "exam.json")
    except OSError as error:
        raise UserError(
            f"cannot export to {folder}: {error.strerror}; choose another --out"
        ) from error
    return path, [photo["file"] for photo in exam["photos"] if photo["file"] not in names]
