"""No name, and no view outside the body, may reach a photo or the annotated video."""

from collections import Counter

import cv2
import numpy as np
import pytest

from appliance.capture.layout import find_layout, octagon
from appliance.capture.screen import Screen
from appliance.capture.video import open_recording
from appliance.control.inputs import Controls
from appliance.exam.events import Press
from appliance.exam.observation import Presence
from appliance.overlay.picture_area import AREA, fitted
from appliance.pipeline.assembly import Sinks, assemble
from appliance.privacy.clean import CleanPicture
from appliance.privacy.gate import Gate
from appliance.privacy.redaction import BLANK, Redactor
from tests.fakes import (
    ListSource,
    exams,
    mucosa,
    pack_with_task,
    phantom,
    run,
    share_of,
    small,
    video_frames,
    write,
)

NAME = "TEST PATIENT 0042"
WHITE, GREEN = (255, 255, 255), (0, 255, 0)


def name_on(screens, ink=WHITE):
    return [write(screen.copy(), NAME, (640, 420), 1.1, ink) for screen in screens]


def menu_on(screens):
    for screen in screens:
        screen[330:520, 610:1080] = (110, 60, 20)
    return name_on(screens)


def stored(settings, source):
    """The photos, and the picture in each frame of the video."""
    video = settings.data_dir.with_name("out.mp4")
    with assemble(settings, source, False, Sinks(video=video)) as pipeline:
        pipeline.loop.run()
    photos = [cv2.imread(str(file)) for file in settings.data_dir.rglob("*.jpg")]
    return photos, [
        frame[AREA.top : AREA.bottom, AREA.left : AREA.right] for frame in video_frames(video)
    ]


def has_picture(stage):
    return stage[200:260, 560:640].mean() > 20


def legibility(pictures):
    """The best match of the name's strokes, wherever they lie, in any of the pictures."""
    layout = find_layout(phantom(10, 10.04)[0])
    strokes = name_on([np.zeros((720, 1280, 3), np.uint8)])[0][385:430, 635:1010, 1]
    best = 0.0
    for picture in pictures:
        scale = layout.size[1] / len(picture) / 2
        grey = cv2.resize(picture[..., 1], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        template = cv2.resize(strokes, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        detail = [
            cv2.Laplacian(cv2.GaussianBlur(x, (0, 0), 1), cv2.CV_32F) for x in (grey, template)
        ]
        best = max(
            best,
            cv2.matchTemplate(
                detail[0] + np.float32(np.indices(grey.shape).sum(0) % 2),
                detail[1],
                cv2.TM_CCORR_NORMED,
            ).max(),
        )
    return best


def test_the_check_itself_sees_a_name():
    screens = (
        name_on(phantom(10, 10.04)) + menu_on(phantom(10, 10.04)) + name_on(phantom(5, 5.04), GREEN)
    )
    layout = find_layout(phantom(10, 10.04)[0])
    for screen in screens:
        assert legibility([layout.cut(screen)]) > 0.7
        assert legibility([layout.cut(screen, fitted(layout.size))]) > 0.7


@pytest.mark.parametrize(
    "script",
    [
        lambda: name_on(phantom(9, 13)),
        lambda: name_on(phantom(9, 9.04) * 45 + phantom(9, 13)),
        lambda: phantom(4, 6) + name_on(phantom(6, 11), GREEN),
        lambda: phantom(9, 11) + menu_on(phantom(11, 11.2)) + phantom(11.2, 13),
        lambda: phantom(8, 10) + menu_on(phantom(10, 13)) + phantom(13, 14),
        lambda: phantom(8, 12) + name_on(phantom(12, 12.04)) * 60,
    ],
    ids=[
        "from the start",
        "frozen start",
        "typed mid-exam",
        "brief menu",
        "menu",
        "typed on a freeze",
    ],
)
def test_a_name_over_the_picture_is_never_stored(settings, script):
    photos, stages = stored(settings, ListSource(script()))
    assert photos
    assert sum(map(has_picture, stages)) > len(stages) / 2
    assert legibility(photos + stages) < 0.4


@pytest.mark.parametrize(
    ("script", "blind"),
    [
        (lambda: name_on(phantom(14, 18) + phantom(18, 18.04) * 20 + phantom(18.1, 20)), False),
        (lambda: name_on(phantom(14, 18) + phantom(18, 18.04) * 20 + phantom(18.1, 20)), True),
        (lambda: phantom(14, 18.04) + name_on(phantom(18, 18.04)) * 30 + phantom(18.1, 20), True),
    ],
    ids=["throughout", "by stillness alone", "typed on a freeze"],
)
def test_a_name_reaches_no_clip_and_no_heat_map(settings, tmp_path, monkeypatch, script, blind):
    if blind:
        monkeypatch.setattr(Redactor, "lettering", lambda *_: np.zeros((64, 64), bool))
    settings = settings.model_copy(update={"pack": pack_with_task(tmp_path / "pack")})
    photos, _ = stored(settings, ListSource(script() + phantom(10, 12)))
    (exam,) = exams(settings)
    assert exam["characterisations"][0]["heat_map"]
    clip = list(video_frames(settings.data_dir / exam["findings"][0]["clip"]))
    assert legibility(photos + clip) < 0.4
    panels = [frame[254:794, 1256:] for frame in video_frames(tmp_path / "out.mp4")]
    withheld = [panel[140:250, 40:350].max() < 30 for panel in panels]
    assert sum(withheld) > 5


def test_with_the_text_finder_blind_stillness_alone_hides_a_typed_name(settings, monkeypatch):
    monkeypatch.setattr(Redactor, "lettering", lambda *_: np.zeros((64, 64), bool))
    photos, stages = stored(settings, ListSource(phantom(8, 10) + name_on(phantom(10, 14))))
    assert photos
    assert legibility(photos + stages) < 0.4


def test_the_annotated_video_is_given_no_case(settings, tmp_path, drawn):
    controls = Controls(script=[(0, Press("case", "A-17"))])
    run(settings, ListSource(small(9, 10)), controls=controls, video=tmp_path / "out.mp4")
    assert Counter(scene.view.accession for scene in drawn) == {"A-17": 30, "": 30}


def test_a_single_still_is_analysed_but_its_picture_is_not_stored(settings, tmp_path):
    cv2.imwrite(str(tmp_path / "still.png"), name_on(phantom(10, 10.04))[0])
    photos, (stage,) = stored(settings, open_recording(tmp_path / "still.png", settings.capture))
    assert photos == []
    assert not has_picture(stage)


def test_the_room_and_the_moments_beside_it_are_withheld(settings):
    _, stages = stored(settings, ListSource(phantom(0, 1) + phantom(9, 12) + phantom(0, 1)))
    shown = [number for number, stage in enumerate(stages) if has_picture(stage)]
    assert 30 <= shown[0] < 60
    assert 90 < shown[-1] < 118


@pytest.mark.parametrize("scale", [0.6, 1, 2, 3.5])
@pytest.mark.parametrize("ink", [WHITE, (0, 0, 0), GREEN, (0, 255, 255), (200, 200, 200)])
def test_the_text_finder_covers_a_name_on_one_picture(scale, ink):
    picture = write(cv2.resize(mucosa(), (1350, 1080)), "Test Name 42", (200, 700), scale, ink)
    strokes = write(np.zeros((1080, 1350), np.uint8), "Test Name 42", (200, 700), scale) > 0
    redacted = Redactor().redact(picture, octagon(0), np.zeros((64, 64), bool))
    assert share_of(redacted[strokes], BLANK[::-1], 0) == 1
    assert share_of(redacted, BLANK[::-1], 0) < 0.03 + 0.03 * scale


def test_a_real_processors_text_is_removed(settings, data):
    source = open_recording(data / "polypgen" / "seq11" / "images", settings.capture, 10)
    screen, gate, candidates, cuts = Screen(None, 256), Gate(None), [], []
    for frame in source.frames():
        picture = screen.read(frame)
        candidates.append(gate.step(picture, Presence.INSIDE, frame.time_s))
        cuts.append(picture.layout.without_rim.cut(frame.screen))
    strokes = np.min(cuts, axis=(0, 3)) > 190  # white in every frame
    passed = [c.verdict().pixels() for c in candidates if isinstance(c.verdict(), CleanPicture)]
    assert strokes.sum() > 100
    assert len(passed) > len(cuts) / 2
    for redacted in passed:
        around = cv2.medianBlur(redacted, 9).min(axis=2).astype(int)
        assert not (strokes & (redacted.min(axis=2) - around > 50)).any()
