"""What takes the picture's place between exams: the last exam's summary, or the next case."""

import math
from collections.abc import Sequence
from itertools import count

from appliance.clinical.identity import Identity, readable_name
from appliance.clinical.wording import term
from appliance.exam.completeness import Completeness
from appliance.exam.findings import Pin
from appliance.language.phrase import Phrase, joined
from appliance.media.gallery import Thumbnail
from appliance.overlay import canvas as ink
from appliance.overlay.canvas import Canvas, Rect

_CAPTION = 34
_ASPECT = 1.25
_LEAST_ACROSS = 3
_SEXES = {"F": Phrase("Female"), "M": Phrase("Male"), "O": Phrase("Other")}


def draw_summary(
    canvas: Canvas,
    area: Rect,
    accession: str | None,
    saved: bool,
    sites: Completeness,
    pins: Sequence[Pin],
    thumbnails: Sequence[Thumbnail],
) -> None:
    """The map, the times and the list stay in their own places. None names no case."""
    left, middle = area.left + 28, area.top + 52
    state, colour = (Phrase("Saved"), ink.SEEN) if saved else (Phrase("Not yet saved"), ink.MISSING)
    right = canvas.pill(state, 48, colour, midright=(area.right - 28, middle)).left
    case = Phrase("Case {number}", number=accession) if accession else Phrase("No case was given")
    case = Phrase("Exam ended") if accession is None else case
    canvas.text(case, 56, ink.TEXT, widest=right - left - 20, midleft=(left, middle))

    findings = {thumbnail.shot.finding: thumbnail for thumbnail in thumbnails}
    tiles: list[tuple[str, ink.Colour, Thumbnail | None]]
    tiles = [(pin.words, ink.LESION, findings.get(pin.number)) for pin in pins]
    tiles += [(words, ink.TEXT, photo) for words, photo in _site_photos(sites, thumbnails)]
    grid = Rect(left, area.top + 112, area.width - 56, area.height - 112 - 64)

    def height_of(across: int) -> int:
        return round(grid.width / across / _ASPECT) + _CAPTION

    across = next(
        n
        for n in count(_LEAST_ACROSS)
        if n >= 7 or math.ceil(len(tiles) / n) * height_of(n) <= grid.height
    )
    width, height = grid.width // across, height_of(across)
    for number, (words, colour, photo) in enumerate(tiles[: across * (grid.height // height)]):
        row, column = divmod(number, across)
        frame = Rect(
            grid.left + column * width, grid.top + row * height, width - 8, height - _CAPTION
        )
        canvas.card(frame, ink.CARD, 0)
        if photo:
            canvas.picture(photo.pixels, frame)
        else:
            canvas.text(Phrase("No photo"), 28, ink.MUTED, widest=frame.width, center=frame.center)
        below = frame.centerx, frame.bottom + _CAPTION // 2 - 1
        canvas.text(words, 28, colour, widest=frame.width, center=below)


def _site_photos(
    sites: Completeness, thumbnails: Sequence[Thumbnail]
) -> list[tuple[str, Thumbnail | None]]:
    """Of each site seen, and of each region seen whose sites the pack cannot tell apart."""
    protocol, found = sites.protocol, list[tuple[str, Thumbnail | None]]()
    for region in dict.fromkeys(site.region for site in protocol.sites):
        seen = [site for site in sites.having("seen") if site.region == region]
        for site in seen:
            own = (
                t
                for t in thumbnails
                if site.is_in_photo(t.shot.site, t.shot.station, t.shot.region)
            )
            found.append((site.words, min(own, key=_is_automatic, default=None)))
        if not seen and sites.outputs.get(region) == "seen":
            own = (thumbnail for thumbnail in thumbnails if thumbnail.shot.region == region)
            found.append((term(region), min(own, key=_is_automatic, default=None)))
    return found


def _is_automatic(thumbnail: Thumbnail) -> bool:
    return thumbnail.shot.occasion == "automatic"


def draw_next_case(canvas: Canvas, area: Rect, accession: str, patient: Identity | None) -> None:
    def line(words: str, size: int, colour: ink.Colour, y: int) -> None:
        canvas.text(
            words, size, colour, widest=area.width - 60, center=(area.centerx, area.top + y)
        )

    line(Phrase("NEXT CASE"), 40, ink.MUTED, 110)
    line(accession, 72, ink.TEXT, 190)
    if not patient:
        return
    if not (patient.patient_name or patient.patient_id):
        line(Phrase("No name is listed for this number"), 56, ink.MISSING, 420)
        return
    names = readable_name(patient.patient_name).split("=")[:2]  # as spelt, then in its own script
    for row, name in enumerate(names):
        line(name, 104, ink.TEXT, 400 + 116 * row - 58 * (len(names) - 1))
    born = patient.birth_date and Phrase("Born {date}", date=patient.birth_date.isoformat())
    line(joined(filter(None, [born or "", _SEXES.get(patient.sex)]), "  ·  "), 60, ink.TEXT, 570)
    line(patient.patient_id, 60, ink.TEXT, 646)
    line(Phrase("Check against the wristband"), 48, ink.MISSING, 750)
