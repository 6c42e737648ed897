"""The commissioning report: a page to print, sign and file."""

from fpdf import FPDF

from appliance.commissioning.checks import WORDS, Status, summary, verdict
from appliance.commissioning.doctor import Diagnosis
from appliance.export import fonts
from appliance.wording import NOT_A_DEVICE, title

Colour = tuple[int, int, int]
_INK, _GREY, _RULE = (20, 28, 40), (96, 108, 124), (205, 212, 221)
_COLOURS: dict[Status, Colour] = {
    "passed": (20, 120, 95),
    "failed": (185, 30, 30),
    "not_checked": (170, 90, 0),
    "not_fitted": _GREY,
}
_NAME_MM, _STATUS_MM = 25, 23
_BY_EYE = (
    "The main monitor is fed by the processor itself, and keeps its picture with this box off.",
    "The second monitor shows the picture whole, in the main monitor's colours.",
    "Each colour of the lamp lights, the buzzer sounds and the pedal works, where they are fitted.",
    "The date and time are right, and stay right after a minute unplugged.",
)


def commissioning_pdf(diagnosis: Diagnosis) -> bytes:
    page, checks = _Page(diagnosis), diagnosis.checks
    page.words("Commissioning report", 19, "B")
    overall = verdict(checks)
    page.words(
        summary(checks), 10.5, "B", _COLOURS["not_checked" if overall == "incomplete" else overall]
    )
    page.ln(2)
    for name, value in {
        "Device": diagnosis.device or "not known yet: the service has never run",
        "Room": diagnosis.room or "not set",
        "Checked": f"{diagnosis.checked_at:%Y-%m-%d %H:%M %Z}, with the service "
        + ("running" if diagnosis.service_running else "stopped"),
        "Versions": ", ".join(f"{name} {version}" for name, version in diagnosis.versions.items()),
    }.items():
        page.beside(name, 0, colour=_GREY)
        page.words(value, indent_mm=_NAME_MM)

    page.heading("Checked by the box")
    for name, result in checks.items():
        page.keep_together(14)
        page.beside(title(name), 0, "B")
        page.beside(WORDS[result.status], _NAME_MM, "B", _COLOURS[result.status])
        page.words(result.figure, indent_mm=_NAME_MM + _STATUS_MM)
        if result.remedy:
            page.words(f"Remedy: {result.remedy}", colour=_GREY, indent_mm=_NAME_MM + _STATUS_MM)
        page.rule()

    page.keep_together(54)
    page.heading("Checked by the technician")
    page.set_draw_color(_INK)
    for line in _BY_EYE:
        page.rect(page.l_margin, page.y + 0.5, 3, 3)
        page.words(line, indent_mm=6)
        page.ln(0.8)
    page.ln(11)
    for column, label in enumerate(("Name", "Signature", "Date")):
        left_mm = column * (page.epw + 6) / 3
        ends = page.l_margin + left_mm, page.l_margin + left_mm + (page.epw - 12) / 3
        page.line(ends[0], page.y, ends[1], page.y)
        page.beside(label, left_mm, colour=_GREY)
    return bytes(page.output())


class _Page(FPDF):
    def __init__(self, diagnosis: Diagnosis) -> None:
        super().__init__()
        self._device = diagnosis.device
        said = (f"{result.figure}{result.remedy}" for result in diagnosis.checks.values())
        faces, self._lacking = fonts.fallbacks("".join([diagnosis.room, *said]))
        for style, file in fonts.OURS.items():
            self.add_font("ours", style, file)
        others = [f"other{number}" for number in range(len(faces))]
        for name, (path, index) in zip(others, faces, strict=True):
            self.add_font(name, fname=path, collection_font_number=index)
        self.set_fallback_fonts(others, exact_match=False)
        self.set_text_shaping(bool(faces))
        self.set_title("Commissioning report")
        self.set_margins(14, 14)
        self.set_auto_page_break(True, 18)
        self.set_line_width(0.2)
        self.c_margin = 0
        self.add_page()

    def footer(self) -> None:
        self.set_y(-13)
        parts = self._device, f"page {self.page_no()}", NOT_A_DEVICE
        self.words("  ·  ".join(filter(None, parts)), 7.5, colour=_GREY)

    def keep_together(self, height_mm: float) -> None:
        if self.will_page_break(height_mm):
            self.add_page()

    def heading(self, words: str) -> None:
        self.ln(3.5)
        self.words(words, 11.5, "B")
        self.rule()

    def rule(self) -> None:
        self.set_draw_color(_RULE)
        self.line(self.l_margin, self.y + 0.7, self.w - self.r_margin, self.y + 0.7)
        self.ln(1.4)

    def beside(self, words: str, indent_mm: float, style: str = "", colour: Colour = _INK) -> None:
        """Leaves the line open for more."""
        top = self.y
        self.words(words, style=style, colour=colour, indent_mm=indent_mm)
        self.set_y(top)

    def words(
        self,
        words: str,
        size: float = 8.5,
        style: str = "",
        colour: Colour = _INK,
        indent_mm: float = 0,
    ) -> None:
        self.set_font("ours", style, size)
        self.set_text_color(colour)
        self.set_x(self.l_margin + indent_mm)
        spelt = "".join(f"[U+{ord(c):04X}]" if c in self._lacking else c for c in words)
        self.multi_cell(0, size * 0.49, spelt, align="L", new_x="LMARGIN", new_y="NEXT")
