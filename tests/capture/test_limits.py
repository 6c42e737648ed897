"""Oversized input is refused by its length or its header, before any of it is decoded."""

import struct
import zlib

import av
import cv2
import numpy as np
import pytest

from appliance.capture.layout import find_layout
from appliance.capture.profile import load_profile
from appliance.capture.stills import read_still
from appliance.capture.video import open_recording
from appliance.clinical.protocol import load_protocol
from appliance.errors import UserError
from appliance.settings.editing import amend_config
from appliance.settings.reading import load_settings

TOML_READERS = [
    load_settings,
    lambda path: load_profile(str(path)),
    lambda path: load_protocol(str(path)),
    lambda path: amend_config(path, {"room": "1"}),
]


def sparse(path, length):
    with path.open("wb") as file:
        file.truncate(length)
    return path


def png_header(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT")


def encoded(path, codec, size):
    with av.open(str(path), "w") as container:
        layout, options = (
            ("yuvj420p", {}) if codec == "mjpeg" else ("yuv420p", {"preset": "ultrafast"})
        )
        video = container.add_stream(codec, 25, options, pix_fmt=layout)
        video.codec_context.width, video.codec_context.height = size
        frame = av.VideoFrame(*size, layout)
        for plane in frame.planes:
            plane.update(bytes(plane.buffer_size))
        container.mux(video.encode(frame) + video.encode())
    return path


@pytest.mark.parametrize("read", TOML_READERS)
def test_a_toml_file_over_100_kb(tmp_path, read):
    with pytest.raises(UserError, match="limit of 100 kB"):
        read(sparse(tmp_path / "a.toml", 10**11))


def test_a_toml_file_at_the_limits_is_read(tmp_path):
    (tmp_path / "a.toml").write_text(("#" * 1999 + "\n") * 50)
    assert load_settings(tmp_path / "a.toml").capture.width == 1920


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n" + "a." * 40_000 + "a = 1", "line 2 is over the limit"),
        ("a = " + "[\n" * 9000, "deeply|TOML"),
    ],
    ids=["long", "deep"],
)
def test_toml_that_is_small_but_costly(tmp_path, text, cause):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(UserError, match=cause):
        load_settings(tmp_path / "a.toml")


@pytest.mark.parametrize("size", [(8193, 10), (10, 8193), (12_000, 12_000), (60_000, 60_000)])
def test_an_image_over_8192_pixels_a_side(tmp_path, recwarn, size):
    (tmp_path / "a.png").write_bytes(png_header(*size))  # there are no pixels to decode
    with pytest.raises(UserError, match="limit of 8192 pixels"):
        read_still(tmp_path / "a.png")
    assert not recwarn


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".tif", ".webp"])
def test_each_kind_of_image_is_read_up_to_the_limit(tmp_path, suffix):
    for name, rows in (("fits", 8192), ("over", 8193)):
        cv2.imwrite(str(tmp_path / f"{name}{suffix}"), np.zeros((rows, 2, 3), np.uint8))
    assert find_layout(read_still(tmp_path / f"fits{suffix}")) is None
    with pytest.raises(UserError, match="limit of 8192 pixels"):
        read_still(tmp_path / f"over{suffix}")


def test_an_image_over_256_mb(tmp_path):
    with pytest.raises(UserError, match="limit of 256 MB"):
        read_still(sparse(tmp_path / "a.tif", 10**11))


@pytest.mark.parametrize(
    ("name", "codec", "size"),
    [
        ("a.mp4", "libx264", (4098, 16)),
        ("a.ts", "libx264", (16, 4098)),
        ("a.mkv", "libx264", (4400, 4400)),
        ("a.avi", "mjpeg", (4400, 4400)),
    ],
)
def test_a_video_over_4096_pixels_a_side(tmp_path, settings, name, codec, size):
    with pytest.raises(UserError, match="limit of 4096 pixels"):
        open_recording(encoded(tmp_path / name, codec, size), settings.capture)


def test_a_video_that_grows_past_the_limit(tmp_path, settings):
    fits, over = (
        encoded(tmp_path / "part.h264", "libx264", (width, 16)).read_bytes()
        for width in (4096, 4098)
    )
    (tmp_path / "a.h264").write_bytes(fits * 200 + over * 3)
    frames = open_recording(tmp_path / "a.h264", settings.capture).frames()
    assert next(frames).screen.shape[1] == 4096
    with pytest.raises(UserError, match="limit of 4096 pixels"):
        list(frames)
