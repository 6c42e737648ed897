"""Covers text and insets on a picture that is about to be stored."""

import cv2
import numpy as np

from appliance import bundled
from appliance.capture.layout import Outline
from appliance.geometry import Array, Image, shrink, size_of
from appliance.privacy.insets import SIDE, crisp_edges, insets
from appliance.privacy.overlays import CELLS, cell_shares, inner_mask
from appliance.system.onnx_runtime import cpu_session

FINDER_SIDE = 8 * CELLS
BLANK = (46, 40, 36)  # plainly not mucosa, so that nobody reads a patch as anatomy
_SURE, _POSSIBLE = 0.6, 0.15


class Redactor:
    """A small network finds lettering on the one picture. Cells that stood still are added."""

    def __init__(self) -> None:
        self._session = cpu_session(bundled.TEXT_FINDER.read_bytes(), threads=1)

    def lettering(self, picture: Image) -> Array:
        batch = shrink(picture, (FINDER_SIDE, FINDER_SIDE))[None]
        chances = self._session.run(None, {"picture": batch})[0][0]
        # Faint letters count when they join on to sure ones.
        _, words = cv2.connectedComponents((chances > _POSSIBLE).astype(np.uint8))
        return np.isin(words, words[chances > _SURE])

    def redact(self, picture: Image, outline: Outline, overlay: Array) -> Image:
        """In place. What was there too briefly to stand still is looked for on this picture."""
        within = inner_mask(outline)
        edges = crisp_edges(shrink(picture, (SIDE, SIDE)), within)
        framed = cell_shares(insets(edges, within, lasting=False)) > 0
        cells = (self.lettering(picture) | framed | overlay).astype(np.uint8)
        if cells.any():
            margin = cv2.dilate(cells, np.ones((3, 5), np.uint8))
            mask = cv2.resize(margin, size_of(picture), interpolation=cv2.INTER_NEAREST)
            x, y, width, height = cv2.boundingRect(mask)
            area = np.s_[y : y + height, x : x + width]
            patch = cv2.merge([np.full((height, width), level, np.uint8) for level in BLANK])
            cv2.copyTo(patch, mask[area], picture[area])
        return picture
