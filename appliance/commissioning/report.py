"""The commissioning report: a page to print, sign and file."""

from appliance.clinical.wording import title
from appliance.commissioning.checks import WORDS, Status, summary, verdict
from appliance.commissioning.doctor import Diagnosis
from appliance.export.pdf_document import GREY, INK, Colour, PdfDocument

_COLOURS: dict[Status, Colour] = {
    "passed": (20, 120, 95),
    "failed": (185, 30, 30),
    "not_checked": (170, 90, 0),
    "not_fitted": GREY,
}
_NAME_MM, _STATUS_MM = 25, 23
_BY_EYE = (
    "The main monitor is fed by the processor itself, and keeps its picture with this box off.",
    "The second monitor shows the picture whole, in the main monitor's colours.",
    "Each colour of the lamp lights, the buzzer sounds and the pedal works, where they are fitted.",
    "The date and time are right, and stay right after a minute unplugged.",
)


def commissioning_pdf(diagnosis: Diagnosis) -> bytes:
    checks = diagnosis.checks
    said = "".join(f"{result.figure}{result.remedy}" for result in checks.values())
    page = PdfDocument(
        "Commissioning report", filter(None, [diagnosis.device]), diagnosis.room + said
    )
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
        page.beside(name, 0, colour=GREY)
        page.words(value, indent_mm=_NAME_MM)

    page.heading("Checked by the box")
    for name, result in checks.items():
        page.keep_together(14)
        page.beside(name.upper() if name in ("pacs", "fhir") else title(name), style="B")
        page.beside(WORDS[result.status], _NAME_MM, style="B", colour=_COLOURS[result.status])
        page.words(result.figure, indent_mm=_NAME_MM + _STATUS_MM)
        if result.remedy:
            page.words(f"Remedy: {result.remedy}", colour=GREY, indent_mm=_NAME_MM + _STATUS_MM)
        page.rule()

    page.heading("Checked by the technician")
    page.set_draw_color(INK)
    for line in _BY_EYE:
        page.rect(page.l_margin, page.y + 0.5, 3, 3)
        page.words(line, indent_mm=6)
        page.ln(0.8)
    page.ln(11)
    for column, label in enumerate(("Name", "Signature", "Date")):
        left_mm = column * (page.epw + 6) / 3
        ends = page.l_margin + left_mm, page.l_margin + left_mm + (page.epw - 12) / 3
        page.line(ends[0], page.y, ends[1], page.y)
        page.beside(label, left_mm, colour=GREY)
    return bytes(page.output())
