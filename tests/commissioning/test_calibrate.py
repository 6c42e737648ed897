import json
from functools import cache

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from appliance.capture.frame import Frame
from appliance.capture.layout import Layout, circle, octagon
from appliance.capture.profile import Profile, load_profile
from appliance.capture.video import open_recording
from appliance.cli import gastrowatch
from appliance.commissioning import new_card, preview
from appliance.commissioning.outline import covered, likeness
from appliance.commissioning.profile_fit import check_fit
from appliance.commissioning.sampling import take_sample
from appliance.commissioning.screen_survey import profile_toml, survey
from appliance.errors import UserError
from appliance.overlay.monitor import Monitor
from appliance.settings.reading import load_settings
from tests.capture.cards import Card, add_node, as_sent, plug_in
from tests.fakes import (
    ListSource,
    colour_bars,
    on_screen,
    share_of,
    small,
    until,
    write,
    write_clip,
    x_screen,
)

SIZE = (640, 360)
LAYOUT = Layout((200, 10, 620, 350), octagon(0.18))
NAME = "NAME: WOLFESCHLEGEL, MAXIMILIAN"


@cache
def scenes():
    return [small(t, t + 0.04)[0][125:300, 270:540] for t in np.arange(9, 19, 1.0)]


def screens(layout=LAYOUT, name=NAME, name_at=(10, 120), size=SIZE):
    """A processor with a grey backdrop, a green panel, and a name that runs onto the picture."""
    made = []
    for scene in scenes():
        screen = on_screen(layout, size, (14, 14, 14), scene)
        screen[300:340, 20:120] = (20, 170, 30)
        made.append(write(write(screen, "ID 0042", (10, 40), 0.6), name, name_at, 0.6))
    return made


def sample_of(made):
    return take_sample(ListSource(made, 5), 60)


@cache
def calibrated():
    return survey(sample_of(screens())).profile


def calibrate(*arguments):
    return CliRunner().invoke(gastrowatch, ["calibrate", *map(str, arguments)])


def test_the_profile_finds_the_picture_and_hides_the_name_and_little_else(tmp_path):
    (tmp_path / "a.toml").write_text(profile_toml(calibrated()))
    profile = load_profile(str(tmp_path / "a.toml"))
    assert profile == calibrated()
    assert (profile.shape, profile.corner) == ("octagon", pytest.approx(0.18, abs=0.015))
    layout = profile.layout_on(SIZE)
    assert layout.box == pytest.approx(LAYOUT.box, abs=3)
    named, unnamed = screens()[3], screens(name="")[3]
    assert not np.array_equal(layout.unmasked(named), layout.unmasked(unnamed))
    assert np.array_equal(layout.cut(named), layout.cut(unnamed))
    assert layout.cut(named).any(axis=2).sum() > 0.93 * covered(LAYOUT, SIZE).sum()
    assert any(x < 10 and y < 28 and x + w > 70 and y + h > 40 for x, y, w, h in profile.text)


@pytest.mark.parametrize(
    ("outline", "shape"),
    [
        (circle(420 / 340), "circle"),
        (octagon(0), "rectangle"),
        (((0.3, 0), (0.7, 0), (1, 0.5), (0.7, 1), (0.3, 1), (0, 0.5)), "polygon"),
    ],
)
def test_one_large_still_of_any_shape(tmp_path, outline, shape):
    layout, size = Layout((600, 30, 1860, 1050), outline), (1920, 1080)
    found = survey(sample_of([on_screen(layout, size, picture=scenes()[2])]))
    (tmp_path / "a.toml").write_text(profile_toml(found.profile))
    profile = load_profile(str(tmp_path / "a.toml"))
    assert (profile.screen, profile.shape, found.lettering.scene_moved) == (size, shape, False)
    assert likeness(covered(profile.layout_on(size), size), covered(layout, size)) > 0.97


def test_a_long_video_is_sampled_evenly_in_bounded_memory():
    screen = screens()[0]

    class Long(ListSource):
        def frames(self):
            for number in range(400):
                screen[0, 0] = number // 2
                yield Frame(number, number / 5, screen.copy(), 0)

    taken = [int(kept[0, 0, 0]) for kept in take_sample(Long([], 5), 60).screens]
    assert 24 <= len(taken) <= 48
    assert (taken[0], len(set(np.diff(taken)))) == (0, 1)
    assert 140 < taken[-1] <= 150


@pytest.mark.parametrize(
    ("made", "cause"),
    [
        (lambda: [colour_bars(SIZE)], "only colour bars"),
        (lambda: [np.zeros((360, 640, 3), np.uint8)], "no picture"),
        (lambda: [screens()[0], screens(size=(640, 480))[0]], "640x360 and 640x480"),
        (lambda: screens() + screens(Layout((330, 60, 570, 300), circle(1))), "keep one place"),
        (lambda: [scenes()[0][:40, :40]], "no picture"),
        (
            lambda: [np.random.default_rng(0).integers(0, 255, (200, 250, 3), np.uint8)],
            "would mask",
        ),
    ],
)
def test_what_cannot_be_calibrated_on_is_named(made, cause):
    with pytest.raises(UserError, match=cause):
        survey(sample_of(made()))


def test_the_command_writes_a_profile_and_a_plan_and_amends_the_config_only_if_asked(tmp_path):
    clip, config = write_clip(tmp_path / "a.mp4", screens(), 5), tmp_path / "site.toml"
    config.write_text("# ours\n")
    first = calibrate(clip, "--config", config)
    assert "######" in first.stdout
    assert config.read_text() == "# ours\n"

    cv2.imwrite(str(tmp_path / "still.png"), screens()[0])
    said = json.loads(
        calibrate(tmp_path / "still.png", "--config", config, "--use", "--json").stdout
    )
    assert said["profile"].endswith("-2.toml")  # the first is left alone
    assert load_settings(config).screen.profile == said["profile"]
    assert config.read_text().startswith("# ours\n")
    # Whatever the screen showed, the plan follows from the profile's numbers.
    plan = preview.plan_png(load_profile(said["profile"]))
    assert plan == (tmp_path / said["plan"]).read_bytes()
    assert len(list(tmp_path.iterdir())) == 7

    assert "there already" in str(calibrate(clip, "--out", config).exception)
    assert "give --config" in str(calibrate(clip, "--use").exception)


def test_the_monitor_shows_the_outline_on_the_real_screen(xvfb):
    monitor = Monitor(fullscreen=True)
    preview.show_on(monitor, calibrated(), screens()[0], 0.1)
    try:
        until(lambda: share_of(x_screen(xvfb), (30, 170, 20)) > 0.005)  # the panel
        assert share_of(x_screen(xvfb), preview.ink.SEEN) > 0.002
    finally:
        monitor.close()


def through(made, matrix="ITU601", levels="MPEG"):
    """As a card gives them, if it sends so and is read as BT.601 in limited range."""
    read = {"format": "bgr24", "src_colorspace": "ITU601", "src_color_range": "MPEG"}
    return [as_sent(s, matrix=matrix, levels=levels).reformat(**read).to_ndarray() for s in made]


def washed_out():
    return [cv2.convertScaleAbs(screen, alpha=219 / 255, beta=16) for screen in screens()]


@pytest.mark.parametrize(
    ("made", "failing"),
    [
        (lambda: through(screens()), []),
        (lambda: [np.roll(s, -9, axis=1) for s in screens()], ["crop"]),
        (lambda: screens(size=(640, 480)), ["crop"]),
        (washed_out, ["levels", "colour"]),
        (lambda: through(screens(), levels="JPEG"), ["levels", "colour"]),
        (lambda: through(screens(), matrix="ITU709"), ["colour"]),
        (lambda: [s[..., ::-1].copy() for s in screens()], ["colour"]),
        (lambda: screens(name_at=(10, 200)), ["text masks"]),
    ],
    ids=["same", "shifted", "4:3", "washed out", "crushed", "matrix", "swapped", "moved text"],
)
def test_each_way_that_a_card_can_differ_is_caught(made, failing):
    sample = sample_of(made())
    checks = check_fit(sample, survey(sample), calibrated())
    assert [name for name, result in checks.items() if result.status == "failed"] == failing
    assert failing or {result.status for result in checks.values()} == {"passed"}


def test_with_no_profile_bars_and_studio_levels_still_tell():
    sample = sample_of(screens()[:2])
    found = survey(sample)
    assert check_fit(sample, found, None)["colour"].status == "not_checked"
    for matrix, status in (("ITU601", "passed"), ("ITU709", "failed")):
        (sample.bars,) = through([colour_bars(SIZE)], matrix)
        assert check_fit(sample, found, None)["colour"].status == status
    black = write(on_screen(LAYOUT, SIZE), "ID 0042 SMITH", (10, 40), 0.8)
    sample = sample_of([cv2.convertScaleAbs(black, alpha=219 / 255, beta=16)])
    assert "black is 16" in check_fit(sample, survey(sample), None)["levels"].figure


def test_it_will_not_guess_among_cards(tmp_path):
    with pytest.raises(UserError, match="no capture card"):
        new_card.choose_card(None, tmp_path)
    link = add_node(tmp_path, "video0")
    assert new_card.choose_card(None, tmp_path) == link
    other = add_node(tmp_path, "video2")
    with pytest.raises(UserError, match=f"{link}, {other}.*--device"):
        new_card.choose_card(None, tmp_path)
    assert new_card.choose_card(tmp_path / "dev/video2", tmp_path) == other


@pytest.mark.parametrize(
    ("made", "real_hz", "obstacle"),
    [
        (screens, 13, None),
        (screens, 4, "rate"),
        (washed_out, 13, "levels"),
        (lambda: screens()[:1], 13, "text masks"),
    ],
    ids=["sound", "slow", "washed out", "held still"],
)
def test_a_new_card_is_put_in_use_only_once_it_passes(
    tmp_path, monkeypatch, made, real_hz, obstacle
):
    (tmp_path / "room.toml").write_text(profile_toml(calibrated()))
    before = (
        '[capture]\ndevice = "/gone"  # the card\nwidth = 640\nheight = 360\nrate = 10\n'
        '[screen]\nprofile = "room.toml"\n'
    )
    (config := tmp_path / "site.toml").write_text(before)
    link, sent = add_node(tmp_path, "video0"), [as_sent(screen) for screen in made()]
    plug_in(monkeypatch, lambda _: Card(sent, 10, real_hz))
    device = ["--new-card", "--device", link.resolve(), "--seconds", 1 if obstacle == "rate" else 3]
    result = calibrate(*device, "--config", config, "--json")
    assert json.loads(result.stdout)["amended"] == (obstacle is None)
    if obstacle:
        assert obstacle in str(result.exception)
        assert config.read_text() == before
    else:
        assert config.read_text() == before.replace("/gone", str(link))


@pytest.mark.parametrize(
    "keys",
    [
        {"shape": "polygon"},
        {"outline": [[0, 0], [1, 0], [1, 1]]},
        {"paint": [{"at": [640, 0], "rgb": [0, 0, 0]}]},
    ],
)
def test_a_profile_that_contradicts_itself_is_refused(keys):
    with pytest.raises(ValueError, match=r"polygon|paint"):
        Profile(**{"screen": SIZE, "picture": (0, 0, 99, 99), "shape": "circle"} | keys)


def test_real_screens(data, settings):
    fujifilm, overprinted = (
        survey(take_sample(open_recording(data / folder, settings.capture), 60)).profile
        for folder in ("fujifilm-screens", "polypgen/seq11/images")
    )
    assert (fujifilm.shape, fujifilm.picture) == (
        "circle",
        pytest.approx((20, 0, 1240, 957), abs=8),
    )
    layout = overprinted.layout_on(overprinted.screen)
    kept = layout.cut(np.full((333, 416, 3), 255, np.uint8))[..., 0]
    assert not kept[42:64, 8:62].any()  # the patient's number and name
    assert not kept[90:132, 8:76].any()  # sex, age, birth date and today's date
    assert kept[40:240, 100:320].all()
