"""The parts that decide what shows when analysis is slow, on a clock of the test's own."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.capture.frame import Frame
from appliance.capture.layout import whole_screen
from appliance.capture.screen import Picture
from appliance.exam.health import STALLED, Health
from appliance.exam.observation import Signal
from appliance.exam.view import Phase, View
from appliance.overlay.scene import Scene
from appliance.pipeline.captured_frame import CapturedFrame
from appliance.pipeline.display import Display
from appliance.pipeline.overload import FrameRates
from appliance.system.slot import Slot
from tests.fakes import completeness, inside

SCREEN = np.zeros((36, 64, 3), np.uint8)
VIEW = View(Phase.RUNNING, 0, completeness(), marks=("a mark",))


def frame(number, **flags):
    captured = Frame(number, number / 60, SCREEN, 0.0)
    return CapturedFrame(
        captured, Picture(captured, whole_screen((64, 36)), SCREEN, SCREEN, **flags)
    )


def analysed(number):
    return Scene(VIEW, inside(number / 60), frame(number).picture, None, Health(), 0.0)


def test_a_dropped_frame_hands_on_that_it_was_new_and_that_it_was_a_cut():
    slot = Slot(replacing=CapturedFrame.in_place_of)
    for arrival in (frame(0, cut=True), frame(1, repeat=True), frame(2, repeat=True)):
        slot.put(arrival)
    picture = slot.take().picture
    assert (picture.frame.number, picture.repeat, picture.cut) == (2, False, True)


@given(st.lists(st.integers(1, 90), min_size=1, max_size=8))
def test_the_picture_never_waits_or_goes_back_and_nothing_stale_shows(delays):
    display, number = Display(), 0
    display.step(analysed(0), frame(0), 0)
    for delay in delays:
        begun = number
        for number in range(begun + 1, begun + delay + 1):
            scene = analysed(begun + 1) if number == begun + delay else None
            drawn, age_s = display.step(scene, frame(number), number / 60), (number - begun) / 60
            assert drawn.picture.frame.number in (number, number - 1)
            assert scene or age_s < 0.3 or not drawn.view.marks
            assert scene or age_s < 0.9 or drawn.health.analysis == STALLED
        assert not drawn.health.faults


def test_a_stalled_box_with_no_frames_or_bars_shows_no_picture():
    display = Display()
    display.step(analysed(0), frame(0), 0)
    assert display.step(None, frame(0), 0.5) is None
    assert display.step(None, frame(0), 0.9).picture is None
    assert display.step(None, frame(1), 1.0).picture
    assert display.step(None, replace(frame(2), found=Signal.BARS), 1.1).picture is None
    assert display.step(replace(analysed(3), picture=None), frame(3), 1.2).picture is None


@pytest.mark.parametrize(
    ("rate_hz", "every", "overloaded"),
    [(60, 2, False), (60, 9, True), (25, 4, True), (6, 1, False)],
)
def test_overload_shows_and_clears_within_a_second(rate_hz, every, overloaded):
    pace, said = FrameRates(), {}
    slow = range(2 * rate_hz, 4 * rate_hz, every)
    for number in [*range(2 * rate_hz), *slow, *range(4 * rate_hz, 8 * rate_hz)]:
        pace.step(number / rate_hz, number)
        said[number / rate_hz] = pace.overloaded
    assert {said[time_s] for time_s in said if 2.8 <= time_s < 4} == {overloaded}
    assert not any(said[time_s] for time_s in said if not 2 < time_s < 4.8)
    assert (pace.captured_hz, pace.analysed_hz) == pytest.approx((rate_hz, rate_hz))
