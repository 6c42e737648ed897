import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from appliance.capture.frame import Frame
from appliance.capture.screen import Screen
from appliance.capture.stillness import CELLS, MOVES_TO_SETTLE, Escrow, StillnessWatcher, Watch
from appliance.exam.observation import Presence
from tests.fakes import phantom


def released(screens):
    screen, watcher, escrow, results = Screen(None, 256), StillnessWatcher(), Escrow(), {}
    for number, pixels in enumerate(screens):
        watch = watcher.step(
            screen.read(Frame(number, number / 30, pixels, 0)), Presence.INSIDE, number / 30
        )
        escrow.hold(number, watch)
        results.update(escrow.release(watch))
    return results


def test_a_mark_that_is_no_letter_is_found_from_its_first_frame():
    screens = phantom(4, 7)
    for screen in screens[30:]:
        for x in range(900, 1000, 12):
            cv2.circle(screen, (x, 560), 4, (60, 60, 60), -1)
    overlays, barcode = released(screens), np.s_[49:52, 40:46]
    assert overlays[30][barcode].any(axis=0).all()
    assert not overlays[5][barcode].any()
    assert overlays[30].mean() < 0.03


def test_a_frozen_picture_is_never_vouched_for():
    assert released(phantom(10, 10.04) * 90) == {}


@given(st.lists(st.sampled_from(["move", "rest", "unsure", "leave"]), max_size=40))
def test_only_inside_frames_pass_and_only_after_enough_moves_in_one_stretch(steps):
    escrow, moves, stretch, decided = Escrow(), 0, 0, []
    for number, step in enumerate(steps):
        moves, stretch = moves + (step == "move"), stretch + (step == "leave")
        cells = np.full((CELLS, CELLS), -1)
        watch = Watch(number, step in ("move", "rest"), stretch, moves, True, cells)
        escrow.hold(number, watch)
        for held, overlay in escrow.release(watch, final=number == len(steps) - 1):
            decided.append(held)
            if overlay is not None:
                since = steps[held + 1 : number + 1]
                assert steps[held] in ("move", "rest")
                assert since.count("move") >= MOVES_TO_SETTLE
                assert "leave" not in since
    assert decided == list(range(len(steps)))
