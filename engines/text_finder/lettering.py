"""Random lines of text, in many typefaces and in made-up scripts, laid over real pictures."""

import string
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image as Canvas
from PIL import ImageDraw, ImageFont

from appliance import bundled
from appliance.geometry import Image

_ALPHABETS = (string.ascii_uppercase, string.ascii_letters, string.digits * 2 + "/:.-")
_FAMILIES = ("DejaVuSans[-.M]*", "DejaVuSerif[-.]*", "STIXGeneral*", "cm[rbst][0-9st]*")


def typefaces() -> list[Path]:
    shipped = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
    others = [path for family in _FAMILIES for path in shipped.glob(family)]
    return sorted([*bundled.font("Regular").parent.glob("*.ttf"), *others])


def line_of_text(fonts: list[Path], rng: np.random.Generator) -> Image:
    """The line's opacity, cropped to its ink."""
    letters = list(_ALPHABETS[rng.integers(3)])
    words = ["".join(rng.choice(letters, rng.integers(2, 9))) for _ in range(rng.integers(1, 4))]
    text, style = (
        " ".join(word if rng.random() < 0.7 else word.title() for word in words),
        rng.random(),
    )
    ink = np.zeros((90, 1400), np.uint8)
    if style < 0.15:
        cv2.putText(ink, text, (9, 60), int(rng.integers(5)), 1.4, (255,), int(rng.integers(1, 6)))
    elif style < 0.35:
        _made_up_script(ink, len(text) // 2 + 1, rng)
    else:
        coarse = style < 0.55  # a processor's bitmap font
        font = ImageFont.truetype(rng.choice(fonts), int(rng.integers(10, 18)) if coarse else 48)
        canvas = Canvas.fromarray(ink)
        pen = ImageDraw.Draw(canvas)
        pen.fontmode = "1" if coarse else "L"
        x, gap = 9.0, font.size * rng.choice((0, 0, 0.1, 0.3))
        for letter in text:
            pen.text((x, 9), letter, 255, font)
            x += font.getlength(letter) + gap
        ink = np.array(canvas)
    x, y, width, height = cv2.boundingRect(ink)
    if height < 5:
        return line_of_text(fonts, rng)
    return cv2.resize(ink[y : y + height, x : x + width], (width * 48 // height + 1, 48))


def _made_up_script(ink: Image, glyphs: int, rng: np.random.Generator) -> None:
    """Bars and curves in square cells, standing for the scripts that we have no typeface for."""
    weight, square = int(rng.integers(2, 6)), rng.random() < 0.6
    for glyph in range(glyphs):
        for _ in range(rng.integers(3, 10) if square else rng.integers(1, 4)):
            start, end = rng.integers(0, 44, (2, 2)) + np.array([9 + 52 * glyph, 9])
            axis = rng.integers(2)
            if square:
                end[axis] = start[axis] if rng.random() < 0.75 else end[axis]
                cv2.line(ink, start.tolist(), end.tolist(), (255,), weight)
            else:
                centre, radii = (31 + 52 * glyph, int(start[1]) // 2 + 15), rng.integers(5, 25, 2)
                cv2.ellipse(
                    ink, centre, radii.tolist(), rng.uniform(0, 360), 0, 230, (255,), weight
                )


def overprint(picture: Image, lines: list[Image], rng: np.random.Generator) -> Image:
    """Write a block of text on the picture. Returns a mask of the lines' boxes."""
    side = len(picture)
    written = np.zeros((side, side), np.uint8)
    height = round(np.exp(rng.uniform(np.log(5), np.log(48 if rng.random() < 0.4 else 18))))
    left, top = rng.integers(-20, side - 12), rng.integers(0, side - height)
    colour = rng.choice((255, 255, 225, 190, 0)) + np.zeros(3)
    if rng.random() < 0.35:
        colour = rng.choice((0, 128, 255), 3) if rng.random() < 0.6 else rng.uniform(0, 255, 3)
    if rng.random() < 0.15:  # a menu's panel
        panel = picture[max(top - 6, 0) : top + 7 * height, max(left - 6, 0) : left + 18 * height]
        panel[:] = panel + (rng.uniform(0, 255, 3) - panel) * rng.choice((0.5, 1, 1))
    opacity, stretch, edged = rng.choice((1, 1, 0.7)), rng.uniform(0.55, 1.25), rng.random() < 0.2
    for _ in range(rng.integers(1, 5)):
        line = lines[rng.integers(len(lines))]
        size = max(2, round(line.shape[1] * stretch * height / 48)), height
        ink = cv2.resize(line, size, interpolation=cv2.INTER_AREA)[
            : max(side - top, 0), max(-left, 0) :
        ]
        area = np.s_[top : top + height, max(left, 0) : max(left, 0) + ink.shape[1]]
        under = picture[area].astype(np.float32)
        if not under.size:
            break
        ink = ink[:, : under.shape[1]]
        if np.abs(under.mean((0, 1)) - colour).max() * opacity < 45:
            colour = 255 - 255 * (under.mean((0, 1)) > 128)  # text that nobody can read is no text
        if edged:
            under *= 1 - cv2.dilate(ink, np.ones((3, 3)))[..., None] / 255
        picture[area] = under + (colour - under) * (ink[..., None] * (opacity / 255))
        written[area] = 255
        top += round(height * rng.uniform(1.25, 2.4))
    return written
