"""The audit as a PDF."""

import json
from collections.abc import Sequence

from appliance.audit import layout
from appliance.audit.plots import Plot, Point, Stroke
from appliance.export.pdf_document import GREY, INK, RULE, Colour, PdfDocument
from appliance.records.tables import Row

_BLUE, _PALE = (11, 98, 176), (150, 160, 174)
_STROKES: dict[Stroke, Colour] = {
    "grid": RULE, "figure": _BLUE, "interval": _PALE, "target": (194, 90, 0), "limit": _PALE,
    "outer_limit": GREY,
}  # fmt: skip
_VERDICTS = {"met": (12, 90, 69), "not met": (156, 47, 18)}
_ACROSS, _FUNNEL_MM, _FIRST_COLUMN_MM, _ROW_MM = 4, 105, 30, 15


def audit_pdf(audit: Row, measure: str = layout.USUAL_MEASURE) -> bytes:
    page = _Audit("Unit audit", ["Unit audit"], json.dumps(audit, ensure_ascii=False), wide=True)
    for words in layout.opening(audit):
        page.words(words, 9)
    for section in layout.sections(audit, measure):
        page.heading(section.heading)
        page.figures(section.summary, first_mm=100)
        for detail in section.details:
            if detail.trends:
                page.heading(f"{detail.heading}. {layout.NAMES[measure]}, by month", 45)
                page.words(layout.PLOT_KEY, colour=GREY)
                page.plots(detail.trends)
            if detail.funnel:
                name = layout.NAMES[detail.funnel_measure]
                page.heading(f"{detail.heading}. {name}, by endoscopist", 105)
                page.words(layout.FUNNEL_KEY, colour=GREY)
                page.funnel(detail.funnel)
            for table in detail.tables:
                page.heading(f"{detail.heading}. {table.headings[0]}", 45)
                page.figures(table)
            for words in detail.notes:
                page.words(words, colour=GREY)
    return bytes(page.output())


class _Audit(PdfDocument):
    def figures(self, table: layout.Table, first_mm: float = _FIRST_COLUMN_MM) -> None:
        others = len(table.headings) - 1
        widths = [first_mm, *[min(60, (self.epw - first_mm) / others)] * others]
        headings = [layout.Cell("", heading) for heading in table.headings]
        self._row(headings, widths)
        for row in table.rows:
            if self.will_page_break(_ROW_MM):
                self.add_page()
                self._row(headings, widths)
            self._row(row, widths)

    def _row(self, cells: Sequence[layout.Cell], widths: Sequence[float]) -> None:
        top, bottoms, indent_mm = self.y, [], 0.0
        for cell, width in zip(cells, widths, strict=True):
            self.set_y(top)
            for words, size, style, colour in (
                (cell.words, 7.5, "B" * bool(indent_mm), INK),
                (
                    cell.verdict,
                    7,
                    "B" * (cell.verdict == "not met"),
                    _VERDICTS.get(cell.verdict, INK),
                ),
                (cell.small, 6.5, "", GREY),
            ):
                if words:
                    self.words(words, size, style, colour, width - 1, indent_mm)
            bottoms.append(self.y)
            indent_mm += width
        self.set_y(max(bottoms))
        self.rule()

    def plots(self, plots: Sequence[Plot]) -> None:
        width = self.epw / _ACROSS
        for start in range(0, len(plots), _ACROSS):
            self.keep_together(width * plots[0].height / plots[0].width + 8)
            top, row = self.y, enumerate(plots[start : start + _ACROSS])
            self.set_y(max(self._plot(plot, n * width, top, width - 2) for n, plot in row))

    def funnel(self, plot: Plot) -> None:
        start = self.page, self.y
        bottom = self._plot(plot, 0, self.y, _FUNNEL_MM)
        self.set_y(start[1] + 6)
        for place, words in enumerate(plot.key, 1):
            self.words(f"{place}. {words}", indent_mm=_FUNNEL_MM + 10)
        self.set_y(max(self.y, bottom) if self.page == start[0] else self.y)

    def _plot(self, plot: Plot, indent_mm: float, top: float, width: float) -> float:
        """Returns where it ends."""
        self.set_y(top)
        self.words(plot.heading, 8, "B", INK, width, indent_mm)
        scale, top = width / plot.width, self.y

        def at(point: Point) -> Point:
            return self.l_margin + indent_mm + scale * point[0], top + scale * point[1]

        self.set_line_width(0.25)
        for stroke, points in plot.lines:
            self.set_draw_color(_STROKES[stroke])
            self.set_dash_pattern(*(1.2, 0.8) * (stroke == "target"))
            self.polyline(list(map(at, points)))
        self.set_dash_pattern()
        self.set_fill_color(_BLUE)
        for point, _, _ in plot.dots:
            self.circle(*at(point), 3 * scale, "F")
        for point, words, align in plot.labels:
            self.label(words, *at(point), 6.5, GREY, align)
        return top + scale * plot.height + 1
