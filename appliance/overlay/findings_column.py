"""The column of numbered thumbnails, one for each finding, with the biopsies below."""

from collections.abc import Sequence

from appliance.exam.biopsies import SYDNEY_PIECES
from appliance.exam.findings import Pin
from appliance.language.phrase import Phrase
from appliance.media.gallery import Thumbnail
from appliance.overlay import canvas as ink
from appliance.overlay.canvas import Canvas, Rect
from appliance.overlay.stomach_map import draw_pin

_MOST = 5
_SIDE, _PITCH = 128, 136


def draw_findings(
    canvas: Canvas,
    area: Rect,
    pins: Sequence[Pin],
    thumbnails: Sequence[Thumbnail],
    jars: int,
    sydney: int | None,
) -> None:
    """The latest, if there are too many."""
    canvas.card(area)
    x, room = area.centerx, area.width - 12
    count, colour = str(len(pins)), ink.LESION if pins else ink.MUTED
    canvas.text(count, 56, colour, widest=room, center=(x, area.top + 34))
    canvas.text(Phrase("FINDINGS"), 22, ink.MUTED, widest=room, center=(x, area.top + 76))
    photos = {thumbnail.shot.finding: thumbnail for thumbnail in thumbnails}
    for row, pin in enumerate(pins[-_MOST:]):
        frame = Rect(0, 0, _SIDE, _SIDE).move_to(midtop=(x, area.top + 98 + row * _PITCH))
        canvas.card(frame, ink.BLACK, 0)
        if photo := photos.get(pin.number):
            canvas.picture(photo.pixels, frame)
        draw_pin(canvas, (frame.left + 22, frame.top + 22), pin.number, 20)
    lines = [Phrase("Jars {count}", count=jars)] * bool(jars)
    if sydney is not None:
        lines += [Phrase("Sydney"), Phrase("{seen} of {total}", seen=sydney, total=SYDNEY_PIECES)]
    for row, words in enumerate(reversed(lines)):
        canvas.text(words, 30, ink.TEXT, widest=room, center=(x, area.bottom - 24 - 34 * row))
