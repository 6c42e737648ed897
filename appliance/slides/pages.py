"""A batch as a folder of pages that need no server. No file in it is named after a slide's."""

from collections.abc import Callable
from pathlib import Path

import cv2
import jinja2
import numpy as np

from appliance.clinical import wording
from appliance.clinical.histology import TIERS, chance, diagnosis_title, triage_words
from appliance.errors import UserError
from appliance.geometry import Image
from appliance.records.tables import Row
from appliance.slides.attaching import printable
from appliance.slides.qupath import COLOURS, write_overlay
from appliance.slides.triage import Result, in_reading_order

_OVERVIEW = 1600
_SPOT_TILES = 2.5
_LARGEST_SPOT = 2560
_STRIP = 200
_OPACITY = 0.6
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.globals |= {
    "wording": wording, "tiers": TIERS, "colours": COLOURS, "diagnosis_title": diagnosis_title,
    "triage_words": triage_words, "chance": chance,
}  # fmt: skip


class Pages:
    def __init__(self, folder: Path, notice: str, pause: Callable[[], None]) -> None:
        if folder.exists() and any(folder.iterdir()):  # or two batches' overlays would be mixed up
            raise UserError(f"{folder} is not empty; give a new folder for each batch")
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._folder, self._notice, self._pause = folder, notice, pause
        self._listed: list[Row] = []
        self._refused: list[str] = []

    def add(self, result: Result) -> Row:
        """Returns where its page and its overlay are."""
        stem, grid = f"slide-{len(self._listed) + len(self._refused) + 1:03}", result.grid
        overview, overlay = self._overview(result), self._folder / f"{stem}.geojson"
        self._save(f"{stem}.jpg", overview)
        self._save(f"{stem}-small.jpg", _fitted(overview, 160))
        regions = result.scored.regions if result.scored else None
        mapped = regions is not None
        if regions is not None:
            self._save(f"{stem}-heat.jpg", _with_heat(overview, regions))
            write_overlay(overlay, grid, regions, result.spots, self._notice)
        side = min(_SPOT_TILES * grid.box((0, 0))[2], _LARGEST_SPOT)
        for number, cell in enumerate(result.spots, 1):
            self._pause()
            left, top, right, bottom = map(round, grid.around(cell, (side, side)))
            pixels = grid.section.read((left, top, right, bottom), (right - left, bottom - top))
            self._save(f"{stem}-spot-{number}.jpg", pixels)
        shown = result.line | {"stem": stem, "name": Path(result.line["file"]).absolute().name}
        page = self._write(f"{stem}.html", "slide.html", shown | {"mapped": mapped})
        self._listed.append(shown)
        return {"page": str(page), "geojson": str(overlay) if mapped else None}

    def refuse(self, words: str) -> None:
        self._refused.append(words)

    def finish(self, expected: int) -> Path:
        unanswered, ranked = in_reading_order(self._listed)
        unread = expected - len(self._listed) - len(self._refused)
        values = {"unanswered": unanswered, "ranked": ranked, "refused": self._refused}
        return self._write("index.html", "batch.html", values | {"unread": unread})

    def _overview(self, result: Result) -> Image:
        width, height = result.grid.section.size
        scale = min(1, _OVERVIEW / max(width, height))
        columns, rows = max(1, round(width * scale)), max(1, round(height * scale))
        strips = []
        for top in range(0, rows, _STRIP):
            self._pause()
            bottom = min(top + _STRIP, rows)
            box = 0, top * height / rows, width, bottom * height / rows
            strips.append(result.grid.section.read(box, (columns, bottom - top)))
        return np.vstack(strips)

    def _save(self, name: str, pixels: Image) -> None:
        bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
        cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tofile(self._folder / name)

    def _write(self, name: str, template: str, values: Row) -> Path:
        page = _TEMPLATES.get_template(template).render(values | {"notice": self._notice})
        (self._folder / name).write_text(printable(page), encoding="utf-8")
        return self._folder / name


def _fitted(picture: Image, side: int) -> Image:
    height, width = (max(1, n * side // max(picture.shape)) for n in picture.shape[:2])
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)


def _with_heat(overview: Image, regions: Image) -> Image:
    """Over grey, so that eosin is not read as heat. What was not scored has no colour."""
    size = overview.shape[1], overview.shape[0]
    colours = regions @ np.array([COLOURS[tier] for tier in TIERS], np.float32)
    colours, opacity = (
        cv2.resize(layer, size, interpolation=cv2.INTER_NEAREST_EXACT)
        for layer in (colours, regions.sum(-1) * _OPACITY)
    )
    grey = cv2.cvtColor(overview, cv2.COLOR_RGB2GRAY)
    return np.asarray((grey * (1 - opacity))[..., None] + colours * _OPACITY).astype(np.uint8)
