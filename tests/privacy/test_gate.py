from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appliance.capture.frame import Frame
from appliance.capture.screen import Screen
from appliance.exam.observation import Presence
from appliance.privacy.clean import CleanFile, CleanPicture, read_back
from appliance.privacy.gate import Gate
from appliance.privacy.presence import WINDOW_S
from appliance.privacy.redaction import BLANK, Redactor
from appliance.privacy.withheld import Withheld
from tests.fakes import mucosa, phantom, share_of

INSIDE, UNSURE, OUTSIDE = Presence


def pictures_of(screens):
    screen = Screen(None, 256)
    return [screen.read(Frame(n, n / 30, pixels, 0)) for n, pixels in enumerate(screens)]


@cache
def moving():
    return pictures_of(phantom(4, 8))


def verdicts(pictures, presences=None, second_opinion=None):
    gate, presences = Gate(second_opinion), presences or [INSIDE] * len(pictures)
    steps = enumerate(zip(pictures, presences, strict=False))
    candidates = [gate.step(picture, presence, n / 30) for n, (picture, presence) in steps]
    return [candidate and candidate.verdict() for candidate in candidates]


def passed(found):
    return [number for number, verdict in enumerate(found) if isinstance(verdict, CleanPicture)]


def covered(verdict, layout, box):
    """The share of a box on the screen, less what the mask hides, that has been blanked."""
    (left, top, right, bottom), (x, y) = box, layout.box[:2]
    part = verdict.pixels()[max(0, top - y) : bottom - y, max(0, left - x) : right - x]
    return share_of(part[part.any(axis=2)], BLANK[::-1], 0)


@pytest.fixture
def blind(monkeypatch):
    monkeypatch.setattr(Redactor, "lettering", lambda *_: np.zeros((64, 64), bool))


def test_nothing_else_can_call_a_picture_clean(tmp_path):
    with pytest.raises(TypeError, match="only the privacy gate"):
        CleanPicture(lambda size: mucosa(), (8, 8), False, object())
    with pytest.raises(TypeError, match="only the privacy gate"):
        CleanFile(b"a face", object())
    (tmp_path / "photo").write_bytes(b"retouched")
    assert read_back(tmp_path / "photo", "0" * 64) is None


def test_a_mark_that_is_no_letter_is_found_from_its_first_frame(blind):
    screens = phantom(4, 8)
    for screen in screens[50:]:
        for x in range(900, 1000, 12):
            cv2.circle(screen, (x, 560), 4, (60, 60, 60), -1)
    pictures = pictures_of(screens)
    found, marks = verdicts(pictures), (905, 556, 990, 564)
    assert covered(found[50], pictures[50].layout, marks) == 1
    assert covered(found[20], pictures[20].layout, marks) == 0
    assert share_of(found[50].pixels(), BLANK[::-1], 0) < 0.05


def test_a_picture_that_never_moved_is_never_passed():
    assert passed(verdicts(pictures_of(phantom(10, 10.04) * 90))) == []


def test_a_held_picture_that_came_by_a_cut_is_withheld_however_sure_the_pack_is():
    other = phantom(0.5, 0.54)
    found = verdicts(pictures_of(phantom(4, 6) + other * 30 + phantom(6, 8)))
    assert found[60:90] == [Withheld.UNSURE] * 30
    assert {30, 95} <= {*passed(found)}


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.sampled_from([INSIDE] * 3 + [UNSURE, OUTSIDE, None]), st.integers(1, 40)))
)
def test_only_pictures_with_the_body_on_both_sides_pass(spells):
    presences = [presence for presence, frames in spells for _ in range(frames)][:120]
    pictures = [picture if p else None for picture, p in zip(moving(), presences, strict=False)]
    found, reach = verdicts(pictures, [p or UNSURE for p in presences]), round(30 * WINDOW_S)
    for number in passed(found):
        around = presences[max(0, number - reach) : number + reach + 1]
        assert presences[number] is INSIDE
        assert OUTSIDE not in around
        assert around.count(UNSURE) < 0.5 * len(around) or None in around
    if presences[:90] == [INSIDE] * 90:
        assert 45 in passed(found)


def test_a_second_opinion_can_only_withhold():
    assert passed(verdicts(moving(), second_opinion=lambda _: UNSURE)) == []
    assert passed(verdicts(moving(), [UNSURE] * 120, lambda _: INSIDE)) == []
    assert passed(verdicts(moving(), second_opinion=lambda _: INSIDE)) == passed(verdicts(moving()))


def test_a_picture_outlasts_a_new_outline_and_loses_what_that_left_out(blind):
    left, top, right, bottom = moving()[0].layout.box
    narrower = replace(moving()[0].layout, box=(left + 80, top, right, bottom))
    later = [
        replace(
            p,
            layout=narrower,
            pixels=(cut := narrower.cut(p.frame.screen, (256, 256))),
            grey=cut[..., 1].copy(),
        )
        for p in moving()[51:]
    ]
    kept, layout = verdicts([*moving()[:51], *later])[50], moving()[0].layout
    assert covered(kept, layout, (left, 300, left + 78, 400)) == 1
    assert covered(kept, layout, (left + 200, 300, right - 200, 400)) == 0


def with_inset(screens, box, shape, first=0):
    """A moving picture of much the same colours, as a face is."""
    (left, top, right, bottom), rng = box, np.random.default_rng(0)
    size = right - left, bottom - top
    blobs = rng.normal(0, 16, (10, 10, 1)) + rng.normal((125, 150, 200), 3, (10, 10, 3))
    scene = cv2.resize(blobs, (size[0] + 60, size[1] + 60), interpolation=cv2.INTER_CUBIC)
    for number, screen in enumerate(screens[first:]):
        x, y = (30 + round(28 * np.sin(number / period)) for period in (3, 5))
        view, part = (
            np.uint8(scene[y:, x:][: size[1], : size[0]].clip(0, 255)),
            screen[top:bottom, left:right],
        )
        oval = (size[0] // 2, size[1] // 2), (size[0] // 2 - 3, size[1] // 2 - 3), 0, 0, 360
        if shape == "round":
            cv2.copyTo(view, cv2.ellipse(np.zeros(view.shape[:2], np.uint8), *oval, 1, -1), part)
            cv2.ellipse(part, *oval, (255, 255, 255), 4)
        else:
            part[:] = view
        if shape == "framed":
            cv2.rectangle(screen, (left, top), (right, bottom), (255, 255, 255), 3)
    return screens


@pytest.mark.parametrize(
    ("box", "shape"),
    [
        ((560, 380, 800, 560), "framed"),
        ((900, 150, 1080, 300), "plain"),
        ((700, 500, 820, 590), "plain"),
        ((960, 480, 1220, 706), "plain"),
        ((404, 260, 640, 460), "framed"),
        ((560, 380, 780, 600), "round"),
    ],
    ids=["framed", "plain", "small", "in a corner", "at a side", "round"],
)
def test_a_live_inset_is_covered_whole_from_its_first_frame(box, shape, blind):
    pictures = pictures_of(with_inset(phantom(9, 13), box, shape, first=40))
    found, margin = verdicts(pictures), 40 * (shape == "round")
    shown = [number for number in passed(found) if number >= 40]
    assert len(shown) > 30
    for number in shown[:3] + shown[3::10]:
        within = np.add(box, (margin, margin, -margin, -margin))
        assert covered(found[number], pictures[number].layout, within) == 1
        assert share_of(found[number].pixels(), BLANK[::-1], 0) < 0.25


def test_an_inset_on_one_frame_alone_is_covered_too(blind):
    screens, box = phantom(9, 12), (560, 380, 800, 560)
    with_inset(screens[40:41], box, "plain")
    pictures = pictures_of(screens)
    assert covered(verdicts(pictures)[40], pictures[40].layout, box) == 1
