"""One exam as a PDF for the patient's file."""

from collections.abc import Iterable, Mapping, Sequence

import cv2
import numpy as np

from appliance.clinical import stomach_drawing
from appliance.clinical.report_terms import AFTER_FINDINGS, BEFORE_FINDINGS
from appliance.clinical.site_map import KEY_Y, STATE_WORDS
from appliance.clinical.wording import clock, title
from appliance.export.exported_exam import ExportedExam
from appliance.export.pdf_document import GREY, INK, Colour, PdfDocument
from appliance.geometry import Box, place, shrink
from appliance.language.fallback_fonts import PACKAGES
from appliance.privacy.clean import CleanFile
from appliance.records import narrative
from appliance.records.exam_map import exam_map
from appliance.records.exam_model import ReviewedSite

_WARN = (170, 70, 0)
_LOOKS: dict[str, tuple[Colour, Colour]] = {  # fill and edge, which differ in a photocopy too
    "seen": ((94, 200, 170), (20, 120, 95)),
    "not_seen": ((255, 255, 255), (210, 110, 0)),
    "not_assessed": ((212, 218, 226), (212, 218, 226)),
    "not_applicable": ((255, 255, 255), (226, 230, 236)),
    "divided": ((255, 255, 255), (150, 160, 174)),
}
_PIN = (11, 98, 176)
_POINTS_A_MM = 72 / 25.4
_MAP_MM = 78
_ACROSS, _GAP_MM, _PHOTO_MM = 4, 3, 35
_PHOTO_PIXELS = 480
_FEW_LINES_MM = 24

Tile = tuple[str | None, str, str, Box | None]
"""A photo's file, its heading, its caption, and a box to draw on it."""


def report_pdf(
    exam: ExportedExam, media: Mapping[str, CleanFile], superseded: bool = False
) -> bytes:
    page = _Report(exam, media)
    page.opening(superseded)
    _findings(page, exam)
    if closing := narrative.fields(exam, AFTER_FINDINGS):
        page.heading("Outcome", _FEW_LINES_MM)
        page.pairs(closing)
    page.section("Notes", narrative.notes(exam))
    page.section("Addenda", narrative.addenda(exam))
    _pictures(page, exam)
    moments = (f"{clock(time_s)}    {words}" for time_s, words in narrative.timeline(exam))
    page.section("What the box recorded, before review", moments)
    boxes = {photo.file: photo.box for photo in exam.photos}
    page.ln(2)
    page.tiles(
        [
            (f.photo, *narrative.set_aside(f), boxes.get(f.photo))
            for f in exam.findings
            if f.is_rejected
        ]
    )
    made_by = f"Pack {exam.pack}, gastrowatch {exam.software}."
    page.section("Limits of this report", [*exam.notices, made_by])
    return bytes(page.output())


def _findings(page: "_Report", exam: ExportedExam) -> None:
    found = exam.review.findings
    page.heading("Findings")
    page.lines([] if found else ["None is recorded. No findings does not mean normal."])
    tiles = [(each.photo, *narrative.finding(each), each.box) for each in found]
    if len(found) > 1 and all(each.photo and not each.text for each in found):
        page.tiles(tiles)
    else:
        for tile in tiles:
            page.wide_tile(tile)
    page.lines(narrative.grades(exam))
    page.section("Biopsies", narrative.biopsies(exam))


def _pictures(page: "_Report", exam: ExportedExam) -> None:
    sites = exam.reviewed_sites
    page.heading("Sites")
    page.tiles([(s.photo, s.title, _site_caption(s), None) for s in sites if s.state == "seen"])
    for state in ("not_seen", "not_assessed", "not_applicable"):
        if named := [
            site.title + " (by review)" * (site.by == "reviewer")
            for site in sites
            if site.state == state
        ]:
            page.lines(
                [f"{title(state.replace('_', ' '))}: {'; '.join(named)}."],
                "B" * (state == "not_seen"),
            )
    for heading, photos, words in (
        ("The endoscopist's own pictures", narrative.own_pictures(exam), narrative.own_picture),
        ("Other photos", narrative.other_photos(exam), narrative.other_photo),
    ):
        if photos:
            page.heading(heading)
            page.tiles([(photo.file, *words(photo), None) for photo in photos])


def _site_caption(site: ReviewedSite) -> str:
    if site.by == "pack" and site.dwell_s is not None and site.first_seen_s is not None:
        return f"seen at {clock(site.first_seen_s)}, for {site.dwell_s:.0f} s"
    return narrative.site_state(site)


class _Report(PdfDocument):
    def __init__(self, exam: ExportedExam, media: Mapping[str, CleanFile]) -> None:
        state = exam.review.version_words
        known_as = narrative.particulars(exam)["Accession"], f"exam {exam.id[:8]}", state
        super().__init__("Gastroscopy report", known_as, exam.model_dump_json())
        self._exam, self._media = exam, media
        self.set_creation_date(exam.start)

    def opening(self, superseded: bool) -> None:
        exam = self._exam
        self.words(f"{narrative.when(exam)}  ·  {title(exam.type)}", 10, colour=GREY)
        self.words(narrative.report_state(exam), 11, "B", INK if exam.review.versions else _WARN)
        flags = [
            notice for notice in exam.notices if notice.startswith(("SIMULATED", "EXPERIMENTAL"))
        ]
        flags += ["SUPERSEDED: this report has since been changed."] * superseded
        dated_by = "the unit's list" if exam.imported else "its replay"
        flags += [f"Made from a recording, and dated by {dated_by}."] * (exam.origin == "replay")
        flags += [f"Some letters are given as code points: install {PACKAGES}."] * bool(
            self.lacking
        )
        for flag in (*flags, *narrative.cautions(exam)):
            self.words(flag, 9.5, "B", _WARN)
        self.heading("Patient" if exam.case else "Case, by pseudonym")
        top, width = self.y, self.epw - _MAP_MM - 6
        self.pairs(narrative.particulars(exam), "B", width)
        self.ln(3)
        self.words(narrative.verdict(exam), 9.5, "B", width=width)
        for line in narrative.figures(exam):
            self.words(line, 9.5, width=width)
            self.ln(0.8)
        self.set_y(max(self.y, self._map(self.w - self.r_margin - _MAP_MM, top)))
        self.pairs(narrative.fields(exam, BEFORE_FINDINGS))

    def pairs(self, values: Mapping[str, str], style: str = "", width: float = 0) -> None:
        for name, value in values.items():
            self.keep_together(6)
            self.beside(name, size=9.5, colour=GREY)
            self.words(value, 9.5, style, width=(width or self.epw) - 26, indent_mm=26)

    def section(self, heading: str, lines: Iterable[str]) -> None:
        if lines := list(lines):
            self.heading(heading, _FEW_LINES_MM)
            self.lines(lines)

    def wide_tile(self, tile: Tile) -> None:
        """Its caption, which may be long, stands beside any photo."""
        (file, heading, caption, box), width = tile, self.epw / _ACROSS
        self.keep_together(_PHOTO_MM + 2 if file else 12)
        start, indent_mm = (self.page, self.y), width if file else 0
        if file:
            self._photo(file, box, self.l_margin, self.y, width - _GAP_MM)
            self.set_y(start[1])
        self.words(heading, 9.5, "B", indent_mm=indent_mm)
        self.words(caption, 9.5, width=self.epw - indent_mm, indent_mm=indent_mm)
        if file and self.page == start[0]:
            self.set_y(max(self.y, start[1] + _PHOTO_MM))
        self.ln(2)

    def lines(self, lines: Iterable[str], style: str = "") -> None:
        for line in lines:
            self.words(line, 9.5, style)

    def tiles(self, tiles: Sequence[Tile]) -> None:
        width = (self.epw - _GAP_MM * (_ACROSS - 1)) / _ACROSS
        for start in range(0, len(tiles), _ACROSS):
            self.keep_together(_PHOTO_MM + 20)
            top, bottoms = self.y, []
            for column, (file, heading, caption, box) in enumerate(tiles[start : start + _ACROSS]):
                left = self.l_margin + column * (width + _GAP_MM)
                self._photo(file, box, left, top, width)
                self.set_y(top + _PHOTO_MM + 1)
                for words, style, colour in ((heading, "B", INK), (caption, "", GREY)):
                    self.set_x(left)
                    self.words(words, 8.5, style, colour, width)
                bottoms.append(self.y)
            self.set_y(max(bottoms) + 2)

    def _photo(
        self, file: str | None, box: Box | None, left: float, top: float, width: float
    ) -> None:
        self.set_fill_color(_LOOKS["not_assessed"][0])
        photo = (
            cv2.imdecode(np.frombuffer(self._media[file], np.uint8), 1)
            if file and file in self._media
            else None
        )
        if photo is None:
            self.rect(left, top, width, _PHOTO_MM, "F")
            self.label("No photo", left + width / 2, top + _PHOTO_MM / 2, 8.5, GREY)
            return
        scale = min(width / photo.shape[1], _PHOTO_MM / photo.shape[0])
        across, down = scale * photo.shape[1], scale * photo.shape[0]
        small = shrink(photo, (round(_PHOTO_PIXELS * across / down), _PHOTO_PIXELS))
        self.image(cv2.imencode(".jpg", small)[1].tobytes(), left, top, across, down)
        if box:
            self.set_draw_color(64, 224, 255)
            self.set_line_width(0.4)
            x0, y0, x1, y1 = place(box, (left, top, left + across, top + down))
            self.rect(x0, y0, x1 - x0, y1 - y0)

    def _map(self, left: float, top: float) -> float:
        """Returns where it ends."""
        scale, drawn = _MAP_MM / stomach_drawing.SIZE[0], exam_map(self._exam)

        def at(point: stomach_drawing.Point) -> tuple[float, float]:
            return left + point[0] * scale, top + point[1] * scale

        for shape, look in drawn.shapes:
            self._use_look(look, 0.4)
            self.polygon(list(map(at, shape.outline)), style="DF")
        for label in drawn.labels:
            for line, point, size in label.lines(label.words):
                self.label(line, *at(point), 0.9 * size * scale * _POINTS_A_MM, INK, label.align)
        for number, point in drawn.pins:
            self.set_fill_color(_PIN)
            self.circle(*at(point), stomach_drawing.DOT_RADIUS * scale, "F")
            self.label(str(number), *at(point), 7.5, (255, 255, 255))
        for column, (state, words) in enumerate(STATE_WORDS.items()):
            x, y = at((150 + 130 * column, KEY_Y))
            self._use_look(state, 0.4)
            self.rect(x, y - 1.4, 2.8, 2.8, "DF")
            self.label(words, x + 3.8, y, 7, GREY, "left")
        return at(stomach_drawing.SIZE)[1]

    def _use_look(self, state: str, line_mm: float = 0.55) -> None:
        self.set_fill_color(_LOOKS[state][0])
        self.set_draw_color(_LOOKS[state][1])
        self.set_line_width(line_mm)
