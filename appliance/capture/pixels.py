"""From a decoded frame, in any layout and colour space, to progressive full-range BGR."""

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from appliance.geometry import Image
from appliance.settings.model import CaptureSettings

_BT2020 = 9  # PyAV 17 has no name for it
_MATRIX_TAGS = {1: "bt709", 5: "bt601", 6: "bt601", 9: "bt2020"}  # FFmpeg's AVColorSpace
_MATRICES = {"bt601": Colorspace.ITU601, "bt709": Colorspace.ITU709, "bt2020": _BT2020}
_RANGES = {"limited": ColorRange.MPEG, "full": ColorRange.JPEG}
_TALLEST_SD = 576


class Converter:
    def __init__(self, settings: CaptureSettings) -> None:
        self._settings = settings
        self._reformatter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> Image:
        matrix, levels = self._settings.colour_matrix, self._settings.colour_range
        standard = "bt601" if frame.height <= _TALLEST_SD and frame.width <= 1024 else "bt709"
        full = frame.color_range == ColorRange.JPEG
        converted = self._reformatter.reformat(
            frame,
            format="bgr24",
            src_colorspace=_MATRICES[
                _MATRIX_TAGS.get(frame.colorspace, standard) if matrix == "auto" else matrix
            ],
            src_color_range=_RANGES[
                ("full" if full else "limited") if levels == "auto" else levels
            ],
            dst_color_range=ColorRange.JPEG,
            threads=1,  # waiting for a busy core takes longer than the work
        )
        screen = converted.to_ndarray()
        # A decoder may still need its own frame, and fields are mended in place.
        return self._progressive(
            screen.copy() if converted is frame else screen, frame.interlaced_frame
        )

    def _progressive(self, screen: Image, flagged: bool) -> Image:
        """Keep one field. That needs no later frame, and leaves no comb to pass for detail."""
        fields, (height, width) = self._settings.fields, screen.shape[:2]
        if fields == "progressive":
            return screen
        if fields == "stacked" or (fields == "auto" and _is_stacked(screen)):
            field = screen[: height // 2]
        elif width >= 2.45 * height:  # the device gives single fields
            field = screen
        elif fields == "woven" or flagged or _is_combed(screen):
            return _without_odd_rows(screen)
        else:
            return screen
        return cv2.resize(field, (width, 2 * len(field)))


def _without_odd_rows(screen: Image) -> Image:
    """In place: each becomes the mean of its neighbours, which is far quicker than resizing."""
    field, odd = screen[::2], screen[1::2]
    cv2.addWeighted(field[:-1], 0.5, field[1:], 0.5, 0, odd[: len(field) - 1])
    odd[len(field) - 1 :] = field[-1]
    return screen


def _is_combed(screen: Image) -> bool:
    """Devices seldom say that they weave. In a comb, a row is most like the next but one."""
    rows = np.ascontiguousarray(screen[:, :: max(1, screen.shape[1] // 24), 1])
    adjacent = cv2.norm(rows[:-2], rows[1:-1], cv2.NORM_L1)
    alternate = cv2.norm(rows[:-2], rows[2:], cv2.NORM_L1)
    return adjacent > 1.1 * alternate + 0.05 * rows.size


def _is_stacked(screen: Image) -> bool:
    """One field above the other: the halves are alike, and not merely because they are plain."""
    half = len(screen) // 2
    top, bottom = (cv2.resize(screen[start : start + half], (24, 16)) for start in (0, half))
    upended = cv2.norm(top, cv2.flip(bottom, 0), cv2.NORM_L1)
    return upended > 8 * top.size and cv2.norm(top, bottom, cv2.NORM_L1) < 0.25 * upended
