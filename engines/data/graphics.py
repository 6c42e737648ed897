"""What other processors put around and over a picture: masks, lettering, insets and frames."""

import cv2
import numpy as np
import torch
from torch import Tensor

from appliance.capture.layout import circle, octagon, outline_mask
from appliance.geometry import Image

_VARIETY = 320


def processor_graphics(side: int, rng: np.random.Generator) -> Tensor:
    """A stack of RGBA sheets from 0 to 1, their colour already multiplied by their opacity."""
    sheets = np.stack([_sheet(side, rng) for _ in range(_VARIETY)])
    return torch.from_numpy(sheets).permute(0, 3, 1, 2).contiguous() / 255


def _sheet(side: int, rng: np.random.Generator) -> Image:
    large = 2 * side
    sheet = np.zeros((large, large, 4), np.uint8)
    shape = rng.choice(3, p=(0.45, 0.35, 0.2))
    if shape < 2:
        outline = circle(rng.uniform(1, 1.4)) if shape else octagon(rng.uniform(0.05, 0.28))
        sheet[outline_mask(outline, (large, large)) == 0, 3] = 255

    def colour() -> list[int]:
        return [255] * 4 if rng.random() < 0.5 else [*rng.integers(0, 256, 3).tolist(), 255]

    if rng.random() < 0.1:  # a menu, which must not pass for the world outside the body
        (left, top), size = rng.integers(0, int(0.6 * large), 2), rng.uniform(0.2, 0.6, 2) * large
        panel = sheet[top : top + int(size[1]), left : left + int(size[0])]
        panel[:] = *rng.integers(0, rng.choice((120, 256)), 3), 255
        for y in range(large // 16, len(panel), large // int(rng.integers(8, 20))):
            cv2.putText(panel, _words(rng), (8, y), cv2.FONT_HERSHEY_SIMPLEX, large / 600, colour())
    if rng.random() < 0.45:
        x, y = rng.integers(0, large, 2).tolist()
        scale, ink = large / 1000 * rng.uniform(0.7, 2), colour()
        for line in range(rng.integers(1, 8)):
            at = int(x * rng.choice((0.1, 0.1, 1))), int(y + line * 36 * scale)
            cv2.putText(
                sheet, _words(rng), at, cv2.FONT_HERSHEY_SIMPLEX, scale, ink, 1 + int(scale)
            )
    if rng.random() < 0.15:
        corner = rng.choice((0, large), 2)
        inner = np.abs(corner - rng.uniform(0.1, 0.3, 2) * large).astype(int)
        fill = colour() if rng.random() < 0.5 else [0, 0, 0, 255]
        cv2.rectangle(sheet, corner.tolist(), inner.tolist(), fill, -1)
    if rng.random() < 0.15:
        first, second = rng.integers(0, large, (2, 2)).tolist()
        cv2.rectangle(sheet, first, second, colour(), int(rng.integers(1, 5)))
    return cv2.resize(sheet, (side, side), interpolation=cv2.INTER_AREA)


def _words(rng: np.random.Generator) -> str:
    return "".join(map(chr, rng.integers(45, 91, rng.integers(3, 16))))
