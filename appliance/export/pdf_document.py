"""What every printed report shares: its type, in any script, its headings and its foot."""

from collections.abc import Iterable

from fpdf import FPDF

from appliance.clinical.site_map import Align
from appliance.clinical.wording import NOT_A_DEVICE
from appliance.export import fonts
from appliance.language.fallback_fonts import code_point, fallbacks

Colour = tuple[int, int, int]
INK, GREY, RULE = (20, 28, 40), (96, 108, 124), (205, 212, 221)


class PdfDocument(FPDF):
    def __init__(
        self, heading: str, known_as: Iterable[str], text: str, wide: bool = False
    ) -> None:
        """`known_as` goes at the foot of each page. `text` holds any letter that is not ours."""
        super().__init__("landscape" if wide else "portrait")
        self._known_as, letters = list(known_as), set(text)
        faces, self.lacking = fallbacks(letters)
        fonts.add_ours(self, letters)
        others = [f"other{number}" for number in range(len(faces))]
        for name, (path, index) in zip(others, faces, strict=True):
            self.add_font(name, fname=path, collection_font_number=index)
        self.set_fallback_fonts(others, exact_match=False)
        self.set_text_shaping(bool(faces))  # Arabic and Devanagari need it, and it is slow
        self.set_title(heading)
        self.set_margins(14, 14)
        self.set_auto_page_break(True, 18)
        self.c_margin = 0
        self.add_page()
        self.words(heading, 19, "B")

    def footer(self) -> None:
        self.set_y(-13)
        parts = *self._known_as, f"page {self.page_no()}", NOT_A_DEVICE
        self.words("  ·  ".join(parts), 7.5, colour=GREY)

    def keep_together(self, height_mm: float) -> None:
        if self.will_page_break(height_mm):
            self.add_page()

    def heading(self, words: str, followed_by_mm: float = 59) -> None:
        self.keep_together(followed_by_mm)
        self.ln(3.5)
        self.words(words, 11.5, "B")
        self.rule()

    def rule(self) -> None:
        self.set_draw_color(RULE)
        self.set_line_width(0.2)
        self.line(self.l_margin, self.y + 0.5, self.w - self.r_margin, self.y + 0.5)
        self.ln(1.6)

    def words(
        self,
        words: str,
        size: float = 8.5,
        style: str = "",
        colour: Colour = INK,
        width: float = 0,
        indent_mm: float = 0,
    ) -> None:
        self.set_font("ours", style, size)
        self.set_text_color(colour)
        self.set_x(self.x + indent_mm)
        text, height = self.printable(words), size * 0.49
        # Breaking text into lines is slow, and most of it is short.
        fits = "\n" not in text and self.get_string_width(text) < (width or self.epw - self.x)
        if fits and text.isascii():
            self.cell(width, height, text, new_x="LMARGIN", new_y="NEXT")
        else:
            self.multi_cell(width, height, text, align="L", new_x="LMARGIN", new_y="NEXT")

    def beside(
        self,
        words: str,
        indent_mm: float = 0,
        size: float = 8.5,
        style: str = "",
        colour: Colour = INK,
    ) -> None:
        """Leaves the line open for more."""
        top = self.y
        self.words(words, size, style, colour, indent_mm=indent_mm)
        self.set_y(top)

    def label(
        self, words: str, x: float, y: float, size: float, colour: Colour, align: Align = "centre"
    ) -> None:
        self.set_font("ours", "", size)
        self.set_text_color(colour)
        width = self.get_string_width(text := self.printable(words))
        self.set_xy(x - width * {"left": 0, "centre": 0.5, "right": 1}[align], y - 2)
        self.cell(width, 4, text)

    def printable(self, words: str) -> str:
        return "".join(code_point(c) if c in self.lacking else c for c in words.replace("\r", ""))
