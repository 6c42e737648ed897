"""One exam's explanations as a folder: a page that needs no server, with its pictures."""

from dataclasses import asdict
from pathlib import Path

import cv2
import jinja2
import numpy as np
from pydantic import TypeAdapter

from appliance.clinical import wording
from appliance.explain.maps import activation_map, occlusion_map
from appliance.explain.precedents import precedents
from appliance.geometry import Box, Image, place, shrink, size_of
from appliance.inference.engine import Engine
from appliance.inference.heat_maps import with_heat
from appliance.overlay import canvas as ink
from appliance.records.exam_model import Finding, RecordedExam
from appliance.records.reader import RecordReader, read_media
from appliance.records.tables import Row

_HEIGHT = 480
_FINDING = TypeAdapter(Finding)
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)


class Explainer:
    def __init__(self, record: RecordReader, data_dir: Path, engine: Engine, pack: str) -> None:
        self._record, self._data_dir, self._engine, self._pack = record, data_dir, engine, pack

    def explain(self, exam_id: str, out: Path) -> Row:
        """Write the folder. Returns what the page shows, with file names from that folder."""
        exam, similar = self._record.exam(exam_id), precedents(self._record, exam_id)
        self._folder = out / exam_id
        self._folder.mkdir(parents=True, exist_ok=True)
        document: Row = {
            **exam.model_dump(include={"id", "started_at", "pack"}),
            "page": str(self._folder / "explanation.html"),
            "notices": wording.notices(exam.origin, exam.grades, exam.pack),
            "same_pack": exam.pack == self._pack,
            "findings": [
                self._finding(exam, finding)
                | {"similar": [self._precedent(*p) for p in similar.get(finding.number, ())]}
                for finding in exam.findings
            ],
            "characterisations": [
                asdict(said) | {"heat_map": self._copy(exam, said.heat_map)}
                for said in exam.characterisations
            ],
            "credits": self._record.traces(exam_id),
        }
        page = _TEMPLATES.get_template("page.html").render(document, wording=wording)
        Path(document["page"]).write_text(page, encoding="utf-8")
        return document

    def _finding(self, exam: RecordedExam, finding: Finding) -> Row:
        label, stem = finding.label, f"finding-{finding.number}"
        pictures: dict[str, Image] = {}
        if shot := self._photo(exam, finding.number):
            photo, box = shot
            pictures["photo"] = _boxed(photo, box)
            # Another pack's maps would explain a decision that was never made.
            if exam.pack == self._pack:
                pictures["activation"] = with_heat(
                    photo, activation_map(self._engine, photo, label)
                )
                cost = occlusion_map(self._engine, photo, label, box)
                pictures |= {} if cost is None else {"occlusion": with_heat(photo, cost)}
        return {
            **_FINDING.dump_python(finding, mode="json"),
            **dict.fromkeys(("photo", "activation", "occlusion")),
            **{kind: self._save(f"{stem}-{kind}", picture) for kind, picture in pictures.items()},
            "clip": self._copy(exam, finding.clip),
        }

    def _precedent(self, likeness: float, exam_id: str, number: int) -> Row:
        exam = self._record.exam(exam_id)
        (finding,) = (found for found in exam.findings if found.number == number)
        shot = self._photo(exam, number)
        return {
            "exam": exam_id,
            "started_at": exam.started_at,
            "likeness": likeness,
            **{key: getattr(finding, key) for key in ("number", "label", "region")},
            "photo": self._save(f"similar-{exam_id[:8]}-{number}", _boxed(*shot)) if shot else None,
        }

    def _photo(self, exam: RecordedExam, number: int) -> tuple[Image, Box] | None:
        for photo in exam.photos:
            if photo.finding == number and photo.box:
                for jpeg in read_media([photo], self._data_dir).values():
                    pixels = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
                    assert pixels is not None
                    return pixels, photo.box
        return None

    def _copy(self, exam: RecordedExam, file: str | None) -> str | None:
        """Returns the copy's name, unless the file is lost or has been changed."""
        wanted = (attachment for attachment in exam.attachments if attachment.file == file)
        for name, content in read_media(wanted, self._data_dir).items():
            (self._folder / Path(name).name).write_bytes(content)
            return Path(name).name
        return None

    def _save(self, stem: str, picture: Image) -> str:
        size = round(picture.shape[1] * _HEIGHT / len(picture)), _HEIGHT
        cv2.imencode(".jpg", shrink(picture, size))[1].tofile(self._folder / f"{stem}.jpg")
        return f"{stem}.jpg"


def _boxed(photo: Image, box: Box) -> Image:
    left, top, right, bottom = map(round, place(box, (0, 0, *size_of(photo))))
    gap = max(2, len(photo) // 200)
    corners = (left - 2 * gap, top - 2 * gap), (right + 2 * gap, bottom + 2 * gap)
    return cv2.rectangle(photo.copy(), *corners, ink.LESION[::-1], gap)
