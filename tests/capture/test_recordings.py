import av
import cv2
import numpy as np
import pytest

from appliance.capture.stills import read_still
from appliance.capture.video import open_recording
from appliance.errors import UserError
from tests.fakes import mucosa


def record(path, codec, rate=25, sound_s=0, **options):
    with av.open(str(path), "w", options=options) as container:
        layout = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        video = container.add_stream(codec, rate, width=320, height=240, pix_fmt=layout)
        audio = container.add_stream("pcm_s16le", 8000, layout="mono") if sound_s else None
        picture = cv2.resize(mucosa(), (320, 240))
        for number in range(100):
            frame = av.VideoFrame.from_ndarray(np.roll(picture, 7 * number, 1), format="bgr24")
            container.mux(video.encode(frame))
        container.mux(video.encode())
        if audio:
            silence = av.AudioFrame.from_ndarray(
                np.zeros((1, 8000 * sound_s), np.int16), layout="mono"
            )
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(audio.encode(silence))
    return path


KINDS = [
    ("a.mp4", "libx264", {"movflags": "faststart"}),
    ("a.mov", "libx264", {}),
    ("a.mkv", "libx264", {}),
    ("a.avi", "mjpeg", {}),
]


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [*KINDS, ("a.ts", "mpeg2video", {}), ("09:30 é.mkv", "libx264", {"sound_s": 7})],
)
def test_every_frame_comes_with_its_time(tmp_path, settings, name, codec, options):
    source = open_recording(record(tmp_path / name, codec, **options), settings.capture)
    assert [frame.time_s for frame in source.frames()] == pytest.approx(np.arange(100) / 25)


@pytest.mark.parametrize("kept", [0.4, 0.7])
@pytest.mark.parametrize(("name", "codec", "options"), KINDS)
def test_a_truncated_video_is_an_error(tmp_path, settings, name, codec, options, kept):
    content = record(tmp_path / name, codec, **options).read_bytes()
    (tmp_path / name).write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(UserError, match="truncated"):
        list(open_recording(tmp_path / name, settings.capture).frames())


def test_a_folder_plays_in_counting_order_without_its_clutter(tmp_path, settings):
    for number in (10, 9, 100):
        cv2.imwrite(str(tmp_path / f"Frame{number}.PNG"), np.full((8, 8, 3), number, np.uint8))
    for clutter in ("._Frame9.PNG", "Thumbs.db", "index.csv"):
        (tmp_path / clutter).write_text("x")
    frames = list(open_recording(tmp_path, settings.capture, 10).frames())
    assert [(f.screen[0, 0, 0], f.time_s) for f in frames] == [(9, 0), (10, 0.1), (100, 0.2)]
    assert open_recording(tmp_path, settings.capture).rate_hz is None


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_half_an_image_is_an_error(tmp_path, suffix):
    content = cv2.imencode(suffix, mucosa())[1].tobytes()
    (tmp_path / f"a{suffix}").write_bytes(content[: len(content) // 2])
    with pytest.raises(UserError, match="cut short"):
        read_still(tmp_path / f"a{suffix}")
