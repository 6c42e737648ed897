"""The starter pack on real video, and on real stills filmed as exams."""

import json
import shutil
from contextlib import closing

import cv2
import numpy as np
import pytest

from appliance.capture.encoder import Encoder
from appliance.control.inputs import Controls
from appliance.exam.events import Press
from appliance.settings.reading import load_settings
from appliance.spreadsheet import read_table
from engines.data.recipe import RECIPES
from tests.fakes import exams, gastrowatch, json_of, run, video_frames
from tests.filmed import CLIP, ROOM, filmed, held_out, opening

RECTUM = [f"hyperkvasir-more/colon/{number}.jpg" for number in (181, 235, 236, 215)]


@pytest.fixture(scope="module", params=["as published", "on a 1080p screen"])
def clip_score(request, data, tmp_path_factory):
    video, folder = data / CLIP, tmp_path_factory.mktemp("clip")
    if request.param != "as published":
        shutil.copyfile(video.with_suffix(".csv"), folder / "hd.csv")
        video, screen = folder / "hd.mp4", np.zeros((1080, 1920, 3), np.uint8)
        rate_hz = 4670 / 157  # the clip's own
        with closing(Encoder(video, (1920, 1080), rate_hz, False, preset="ultrafast")) as encoder:
            for number, frame in enumerate(video_frames(data / CLIP)):
                screen[:, 500:1834] = cv2.resize(frame, (1334, 1080))
                encoder.write(screen, number / rate_hz)
    return json_of("engines", "score", video, "--plot", folder / "score.png")["packs"][0]


def test_the_real_clip_has_its_frames_right(clip_score, request):
    if "1080p" in request.node.name:
        request.applymarker(pytest.mark.xfail(strict=True, reason="the starter pack gets 0.84"))
    assert clip_score["frames_right"] >= 0.85


def test_the_real_clip_earns_three_regions_and_no_other(clip_score):
    assert len(clip_score["credited"]) >= 3
    assert clip_score["wrongly_credited"] == []


def test_the_real_clip_has_no_finding(clip_score):
    assert (clip_score["exams"], clip_score["findings"]) == (1, 0)


def test_rooms_faces_hands_and_food_are_never_inside_the_body(data):
    files = [data / file for file in held_out(data, "outside")]
    lines = gastrowatch("analyse", *files, "--json").stdout.splitlines()
    assert len(lines) == len(files) == 349
    assert sum('"presence": "inside"' in line for line in lines) == 0
    assert sum('"presence": "outside"' in line for line in lines) >= 0.95 * len(lines)


@pytest.fixture(scope="module")
def on_an_ulcer(data, tmp_path_factory):
    settings = load_settings(data_dir=tmp_path_factory.mktemp("ulcer"))
    ulcer = [(file, 52.5) for file in held_out(data, "gastrohun-sample") if "p93_NA" in file]
    controls = Controls(script=[(100, Press("bookmark")), (200, Press("bookmark"))])
    run(settings, filmed(data, *opening(data), *ulcer, (ROOM, 2)), controls=controls)
    return exams(settings)


def test_minutes_on_a_bleeding_ulcer_stay_one_exam_with_its_bookmarks(on_an_ulcer):
    (exam,) = on_an_ulcer
    assert exam["times"]["inside_s"] == pytest.approx(220, abs=1)
    assert [acted["action"] for acted in exam["actions"]] == ["bookmark"] * 2
    assert [photo["occasion"] for photo in exam["photos"] if photo["file"]].count("bookmark") == 2


@pytest.mark.parametrize("after_a_gastroscopy", [False, True])
def test_a_colonoscopy_with_a_rectal_retroflexion_earns_nothing(
    data, settings, after_a_gastroscopy
):
    colon = [(file, 3) for file in held_out(data, "hyperkvasir-more", "colon")[:6]]
    rectum = [(file, 4) for file in RECTUM]
    before = opening(data) * after_a_gastroscopy
    run(settings, filmed(data, *before, (ROOM, 3), *rectum[:2], *colon, *rectum, (ROOM, 2)))
    recorded = exams(settings)
    assert len(recorded) == after_a_gastroscopy
    for exam in recorded:
        assert exam["seen_at_s"].keys() <= {"oesophagus", "body"}
        assert exam["findings"] == []
        assert 6 < exam["duration_s"] <= 10  # its last seconds are not surely inside the body


def test_narrow_band_and_dye_are_told_from_white_light(data):
    lights = read_table(RECIPES.parent / "labels" / "edd2020.csv", "file", "tags")
    tags = {f"edd2020/{row['file']}": row["tags"] for row in lights}
    files = [file for file in held_out(data, "edd2020") if file in tags]
    lines = gastrowatch("analyse", *(data / file for file in files), "--json").stdout.splitlines()
    for light in ("white", "enhanced"):
        calls = [
            json.loads(x)["light"] for f, x in zip(files, lines, strict=True) if light in tags[f]
        ]
        assert calls.count(light) > 0.75 * len(calls)
