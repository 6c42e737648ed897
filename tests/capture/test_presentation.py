from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.capture.presentation import PresentationClock
from appliance.capture.video import VideoFile


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.avi", "libx264", {"x264-params": "bframes=3:b-adapt=0"}),
        ("a.avi", "libx264", {"x264-params": "bframes=16:b-adapt=0"}),
        ("a.avi", "mpeg4", {"bf": "2"}),
        ("a.avi", "mpeg2video", {"bf": "2"}),
        ("a.wmv", "mpeg4", {"bf": "2"}),
        ("a.h264", "libx264", {}),
        *((f"a.{kind}", "libx264", {}) for kind in ("mp4", "mkv", "ts", "flv")),
    ],
)
def test_time_follows_the_order_of_showing_in_every_container(
    tmp_path, settings, name, codec, options
):
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream(codec, 25, options=options)
        stream.codec_context.width = stream.codec_context.height = 64
        for number in range(250):
            frame = av.VideoFrame.from_ndarray(np.full((64, 64, 3), number, np.uint8))
            frame.pts, frame.time_base = number, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    times_s = [frame.time_s for frame in VideoFile(tmp_path / name, settings.capture).frames()]
    assert times_s[-1] == pytest.approx(249 / 25, abs=0.1)
    assert np.diff(times_s[40:]) == pytest.approx(1 / 25, abs=0.002)


STAMP = st.one_of(st.none(), st.integers(0, 500).map(lambda tick: tick / 25))


@given(st.lists(st.tuples(STAMP, STAMP), min_size=1))
def test_whatever_the_stamps_time_starts_at_nought_and_goes_forward(stamps):
    clock = PresentationClock(0.04)
    times_s = [clock.step(*pair) for pair in stamps]
    assert times_s[0] == pytest.approx(0)
    assert (np.diff(times_s) > 0).all()


def test_stamps_that_jitter_add_no_time():
    clock, jitter = PresentationClock(0.04), np.random.default_rng(0).uniform(-0.05, 0.05, 2500)
    times_s = [clock.step(*[0.04 * number + off_s] * 2) for number, off_s in enumerate(jitter)]
    assert times_s[-1] == pytest.approx(100, abs=0.2)
