import av
import cv2
import numpy as np
import pytest

from appliance.capture.pixels import Converter
from tests.fakes import colour_bars, mucosa, phantom

PATCHES = [(255, 0, 0), (0, 255, 0), (0, 0, 255), (200, 110, 90), (30, 30, 30), (235, 235, 235)]
WEIGHTS = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722)}


def plain_frame(rgb, matrix, levels, layout, size):
    """Encoded by the standard's own formula, not by the library under test."""
    (red, green, blue), (kr, kb) = np.array(rgb) / 255, WEIGHTS[matrix]
    luma = kr * red + (1 - kr - kb) * green + kb * blue
    chroma = np.array([(blue - luma) / (2 - 2 * kb), (red - luma) / (2 - 2 * kr)])
    y = round(255 * luma if levels == "full" else 16 + 219 * luma)
    u, v = np.round(128 + chroma * (255 if levels == "full" else 224)).clip(0, 255)
    planes = {
        "yuyv422": [[y, u, y, v]],
        "uyvy422": [[u, y, v, y]],
        "nv12": [[y], [u, v]],
        "yuv420p": [[y], [u], [v]],
    }
    frame = av.VideoFrame(*size, layout)
    for plane, pattern in zip(frame.planes, planes[layout], strict=True):
        plane.update(np.tile(np.uint8(pattern), plane.buffer_size // len(pattern)))
    return frame


def error_of(convert, frame, rgb):
    return np.abs(convert(frame)[8, 8, ::-1].astype(int) - rgb).max()


@pytest.mark.parametrize("layout", ["yuyv422", "uyvy422", "nv12", "yuv420p"])
@pytest.mark.parametrize("levels", ["limited", "full"])
@pytest.mark.parametrize("matrix", ["bt601", "bt709"])
def test_colours_come_back_within_three_levels(settings, layout, levels, matrix):
    told = settings.capture.model_copy(update={"colour_matrix": matrix, "colour_range": levels})
    for rgb in PATCHES:
        frame = plain_frame(rgb, matrix, levels, layout, (640, 480))
        assert error_of(Converter(told), frame, rgb) <= 3
        frame.colorspace, frame.color_range = (
            (1 if matrix == "bt709" else 6),
            1 + (levels == "full"),
        )
        assert error_of(Converter(settings.capture), frame, rgb) <= 3


@pytest.mark.parametrize(
    ("size", "matrix"), [((720, 576), "bt601"), ((1920, 1080), "bt709"), ((3840, 2160), "bt709")]
)
def test_untagged_video_follows_its_standard(settings, size, matrix):
    frame = plain_frame(PATCHES[0], matrix, "limited", "yuyv422", size)
    assert error_of(Converter(settings.capture), frame, PATCHES[0]) <= 3


@pytest.mark.parametrize("fields", ["woven", "stacked", "single"])
def test_interlaced_video_becomes_its_first_field(settings, fields):
    first, *_, second = phantom(14, 14.07)
    woven = first.copy()
    woven[1::2] = second[1::2]
    given = {"woven": woven, "stacked": np.vstack([first[::2], second[1::2]]), "single": first[::2]}
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(given[fields]), format="bgr24")
    found = Converter(settings.capture)(frame)
    if fields == "woven":
        between = (first[:-2:2] + first[2::2].astype(int)) / 2
        assert np.array_equal(found[::2], first[::2])
        assert np.abs(found[1:-1:2] - between).max() <= 0.5
    else:
        assert np.array_equal(found, cv2.resize(first[::2], (1280, 720)))


def test_progressive_video_keeps_every_row(settings):
    noise = np.random.default_rng(0).integers(0, 255, (480, 640, 3), np.uint8)
    for screen in [*phantom(0, 20)[::40], colour_bars(), mucosa().copy(), noise]:
        frame = av.VideoFrame.from_ndarray(screen, format="bgr24")
        assert np.array_equal(Converter(settings.capture)(frame), screen)
