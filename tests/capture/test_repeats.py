"""A loop and a flickering still are no new evidence."""

import cv2
import numpy as np
import pytest

from appliance.capture.frame import Frame
from appliance.capture.screen import Picture, Screen
from appliance.capture.video import open_recording
from appliance.exam.observation import Signal
from tests.fakes import ListSource, exams, run, small, video_frames, write_clip
from tests.filmed import CLIP


def read(screens, rate_hz=30):
    screen = Screen(None, 256)
    return [screen.read(Frame(n, n / rate_hz, pixels, 0)) for n, pixels in enumerate(screens)]


def coded(screens, tmp_path):
    return list(video_frames(write_clip(tmp_path / "clip.mp4", screens)))


@pytest.mark.parametrize("length_s", [0.2, 1, 2])
def test_a_third_showing_is_a_video_fault_until_the_picture_moves_on(tmp_path, length_s):
    loop, times = small(9, 9 + length_s), max(3, round(1.6 / length_s))
    found = read(coded(loop * times + small(12, 13), tmp_path))
    assert all(isinstance(picture, Picture) for picture in found[: 2 * len(loop)])
    assert found[len(loop) * times - 1] is Signal.LOOPED
    assert all(p is Signal.LOOPED or p.repeat for p in found[len(loop) + 8 : len(loop) * times])
    assert not all(picture.repeat for picture in found[-10:])


def test_a_freeze_of_an_earlier_frame_is_a_new_picture():
    screens = small(9, 10)
    assert not read([*screens, screens[-6]])[-1].repeat


@pytest.mark.parametrize(("gain", "offset"), [(0.02, 0), (0.08, 0), (0, 4)])
def test_a_flickering_still_is_a_freeze(tmp_path, gain, offset):
    (still,), sides = small(11, 11.04), np.random.default_rng(0).uniform(-1, 1, 30)
    lit = still.any(axis=2, keepdims=True)
    screens = [np.uint8((still * (1 + gain * x) + offset * x * lit).clip(0, 255)) for x in sides]
    assert {picture.signal for picture in read(coded(screens, tmp_path))[14:]} == {Signal.FROZEN}


def test_neither_earns_a_region(settings):
    (still,) = small(17, 17.04)
    flicker = [cv2.convertScaleAbs(still, alpha=1 + 0.02 * (-1) ** n) for n in range(120)]
    run(settings, ListSource(small(4, 7) + flicker + small(11, 12) * 6))
    (exam,) = exams(settings)
    assert list(exam["seen_at_s"]) == ["oesophagus"]
    assert "The video is repeating itself" in [fault["message"] for fault in exam["faults"]]
    assert exam["protocol"]["blind_spot_rate"] is None


def test_real_video_is_taken_for_neither(data, settings):
    screen = Screen(None, 256)
    for name in (CLIP, "video/colon-polyp.mp4"):
        found = map(screen.read, open_recording(data / name, settings.capture).frames())
        assert {getattr(picture, "signal", picture) for picture in found} == {Signal.LIVE}
