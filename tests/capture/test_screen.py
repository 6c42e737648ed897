import cv2
import numpy as np
import pytest

from appliance.capture.frame import Frame
from appliance.capture.layout import Layout, circle, find_layout, octagon, outline_mask
from appliance.capture.profile import load_profile
from appliance.capture.screen import Screen
from appliance.errors import UserError
from appliance.exam.observation import Signal
from tests.fakes import colour_bars, mucosa, on_screen, phantom, write

LARGE = Layout((550, 0, 1900, 1080), octagon(0.2))
SMALL = Layout((800, 140, 1600, 940), circle(1))


def read_all(screens, profile=None):
    reader = Screen(profile, 256)
    return [reader.read(Frame(n, n / 30, screen, 0)) for n, screen in enumerate(screens)]


def signals(screens):
    return [getattr(found, "signal", found) for found in read_all(screens)]


def covered(layout, size):
    return on_screen(layout, size, picture=np.full((4, 4, 3), 255, np.uint8))[..., 0] > 0


@pytest.mark.parametrize("backdrop", [(0, 0, 0), (22, 22, 22), (90, 40, 10)])
@pytest.mark.parametrize(
    ("layout", "size"),
    [
        (LARGE, (1920, 1080)),
        (SMALL, (1920, 1080)),
        (Layout((200, 30, 700, 540), octagon(0)), (720, 576)),
        (Layout((1100, 0, 3800, 2160), circle(1.25)), (3840, 2160)),
    ],
)
def test_the_picture_is_found_among_text_and_insets(layout, size, backdrop):
    screen = on_screen(layout, size, backdrop)
    unit = size[1] // 20
    for row in range(1, 9):
        write(screen, "NAME 12345", (unit // 2, row * unit), unit / 45)
    screen[14 * unit : 18 * unit, unit : 5 * unit] = cv2.resize(mucosa(), (4 * unit, 4 * unit))
    found, true = covered(find_layout(screen), size), covered(layout, size)
    assert (found & ~true).sum() < 0.002 * true.sum()
    assert (found & true).sum() > 0.96 * true.sum()


def test_a_panel_that_touches_the_picture_is_left_out():
    screen = on_screen(LARGE)
    screen[:, :550] = (70, 60, 50)
    assert find_layout(write(screen, "NAME", (300, 500), 2)).box[0] >= 550


def test_a_picture_with_no_border_is_taken_whole():
    assert find_layout(mucosa()).box == (0, 0, 540, 350)


def test_all_outside_the_outline_is_black():
    cut = SMALL.cut(np.full((1080, 1920, 3), 200, np.uint8))
    assert np.array_equal(cut[..., 0] > 0, outline_mask(SMALL.outline, SMALL.size) > 0)


def test_a_new_scope_or_resolution_is_found_again():
    half = cv2.resize(on_screen(LARGE), (960, 540))
    screens = [on_screen(LARGE)] * 5 + [on_screen(SMALL)] * 30 + [on_screen(LARGE)] * 30 + [half]
    boxes = [picture.layout.box for picture in read_all(screens)]
    assert boxes[34] == pytest.approx(SMALL.box, abs=12)
    assert boxes[64] == pytest.approx(LARGE.box, abs=12)
    assert boxes[65] == pytest.approx(np.array(LARGE.box) / 2, abs=8)


def test_a_dark_scene_does_not_shrink_the_picture():
    fading = np.uint8(mucosa() * np.linspace(-0.5, 1, 540).clip(0)[:, None] ** 2)
    pictures = read_all([on_screen(LARGE)] + [on_screen(LARGE, picture=fading)] * 60)
    assert pictures[-1].layout == pictures[0].layout


def test_placeholders_are_told_apart():
    blue = write(np.full((720, 1280, 3), (200, 0, 0), np.uint8), "NO SIGNAL", (450, 380), 2)
    black = np.random.default_rng(0).integers(0, 5, (720, 1280, 3), np.uint8)
    red_out = np.full((720, 1280, 3), (40, 80, 235), np.uint8)
    expected = [Signal.BARS, Signal.NONE, Signal.NONE, Signal.LIVE]
    assert signals([colour_bars(), blue, black, red_out]) == expected


def test_a_moving_picture_is_live():
    assert set(signals(phantom(0, 20))) == {Signal.LIVE}


def test_a_freeze_is_seen_through_noise_a_clock_and_a_live_inset():
    rng, moving, screens = np.random.default_rng(0), phantom(10, 11), []
    for number, live in enumerate(moving):
        screen = cv2.add(moving[0], rng.integers(0, 6, live.shape, np.uint8))
        screen[480:640, 500:700] = cv2.resize(live[10:710, 400:1224], (200, 160))
        screens.append(write(screen, str(number), (1000, 200)))
    found = signals(screens + moving[10:12])
    assert set(found[15:30]) == {Signal.FROZEN}
    assert found[30] is Signal.LIVE


def test_a_profile_fixes_the_picture_and_blanks_its_text(tmp_path):
    (tmp_path / "room.toml").write_text(
        'screen = [1920, 1080]\npicture = [550, 0, 1350, 1080]\nshape = "rectangle"\n'
        "text = [[400, 500, 400, 60]]"
    )
    screen = cv2.resize(on_screen(Layout((0, 0, 1920, 1080), octagon(0))), (960, 540))
    (picture,) = read_all([screen], load_profile(str(tmp_path / "room.toml")))
    assert picture.layout.box == (275, 0, 950, 540)
    cut = picture.layout.cut(screen)
    assert not cut[250:280, :125].any()
    assert cut[250:280, 130:].all()


def test_a_profile_for_another_screen_is_a_fault_and_the_picture_is_still_found():
    reader = Screen(load_profile("olympus-cv-1500"), 256)
    assert reader.read(Frame(0, 0, mucosa(), 0)).layout.box == (0, 0, 540, 350)
    assert "another shape" in reader.fault
    with pytest.raises(UserError, match="olympus-cv-1500"):
        load_profile("olympus")


def test_real_fujifilm_screens_lose_their_text_and_status_bar(data):
    files = sorted((data / "fujifilm-screens").glob("*.jpg"))
    assert len(files) == 30
    for file in files:
        picture = covered(find_layout(cv2.imread(str(file))), (1280, 1024))
        assert picture.mean() == pytest.approx(0.8, abs=0.03), file.name
        assert not picture[965:].any(), file.name
        assert not picture[:60, :130].any(), file.name
