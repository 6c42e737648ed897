"""Scripted exams, from pixels to the record and the lamp's bytes."""

import json
import shutil
from itertools import groupby

import cv2
import numpy as np
import pytest

from appliance.capture.video import open_recording
from appliance.clinical.anatomy import STATIONS
from appliance.control.inputs import Controls
from appliance.exam.events import Press
from appliance.exam.view import Phase
from appliance.signals.boards import Lamp
from tests.fakes import (
    FORMAT_1_PACK,
    SPOILERS,
    TRUTH,
    ListSource,
    PtyLight,
    colour_bars,
    exams,
    json_of,
    lamp_on,
    phantom_at,
    run,
    video_frames,
)

PICTURE = np.s_[5:355, 200:612]
# The phantom lingers there, and blur that lasts while the scope is still is contact.
REMEDIES = {
    "blur": "Too close: pull back", "red-out": "Too close: pull back", "bubbles": "Bubbles: wash",
    "darkness": "Too dark: move closer",
}  # fmt: skip


@pytest.fixture(scope="module", autouse=True)
def _decoded():
    phantom_at(0)  # or the wait for the first frame would turn the lamp red


def film(rate_hz, *scenes):
    """Each scene is a length, and a screen for each time within it."""
    ends_s = np.cumsum([length_s for length_s, _ in scenes])
    for time_s in np.arange(0, ends_s[-1] - 1e-6, 1 / rate_hz):
        index = np.searchsorted(ends_s, time_s + 1e-6)
        length_s, screen_at = scenes[index]
        yield screen_at(max(0, time_s - ends_s[index] + length_s))


def playing(start_s, end_s):
    return end_s - start_s, lambda time_s: phantom_at(start_s + time_s)


def with_lamp(settings, tmp_path):
    lamp = lamp_on(tmp_path / "lamp")
    return settings.model_copy(update={"lamp": lamp}), PtyLight(tmp_path / "lamp")


def states_of(exam):
    return {site["name"]: site["state"] for site in exam["protocol"]["sites"]}


@pytest.mark.parametrize("rate_hz", [25, 30000 / 1001, 50, 60])
def test_one_exam_gives_the_same_sites_prompts_bytes_and_photos_at_every_rate(
    settings, tmp_path, rate_hz
):
    settings, port = with_lamp(settings, tmp_path)
    freeze, bars = (1.5, lambda _: phantom_at(10)), (1.5, lambda _: colour_bars((640, 360)))
    screens = film(rate_hz, playing(1, 10), freeze, playing(10, 12), bars, playing(12, 42))
    controls = Controls(script=[(19, Press("bookmark"))])
    run(settings, ListSource(screens, rate_hz), controls=controls)

    (exam,) = exams(settings)
    unseen = {"fundus": "not_seen", "duodenum": "not_assessed"}
    assert states_of(exam) == dict.fromkeys(TRUTH["visited"], "seen") | unseen
    assert exam["protocol"]["summary"] == "5 of 6 assessable; duodenum not assessed"
    first_s = {
        site["name"]: site["first_seen_s"] for site in exam["protocol"]["sites"] if site["photo"]
    }
    expected_s = {
        "oesophagus": 0.4,
        "body": 5.9,
        "antrum": 15.5,
        "incisura": 25.2,
        "body-retroflexed": 29.2,
    }
    assert first_s == pytest.approx(expected_s, abs=0.25)
    assert (exam["times"]["inside_s"], exam["times"]["gaps_s"]) == pytest.approx((41, 1.5), abs=0.1)
    assert (exam["times"]["meets_7_minutes"], exam["doubts"]) == (False, [])

    words = [
        "Colour bars",
        "New finding: Polyp 1",
        "Retroflex: Fundus",
        "Go back and retroflex: Fundus",
    ]
    assert [prompt["words"] for prompt in exam["prompts"]] == words
    assert [p["time_s"] for p in exam["prompts"]] == pytest.approx(
        [11.5, 15.9, 37.85, 39.25], abs=0.15
    )

    own = [photo for photo in exam["photos"] if photo["occasion"] != "automatic"]
    assert [(p["occasion"], p["region"]) for p in own] == [
        ("freeze", "body"),
        ("bookmark", "antrum"),
    ]
    frozen = cv2.imread(str(settings.data_dir / own[0]["file"]))
    assert frozen.shape[:2] == pytest.approx(phantom_at(10)[PICTURE].shape[:2], abs=3)
    likeness = [
        -cv2.norm(
            cv2.resize(frozen, (32, 32), interpolation=cv2.INTER_AREA),
            cv2.resize(phantom_at(t)[PICTURE], (32, 32), interpolation=cv2.INTER_AREA),
        )
        for t in (9.7, 10, 10.3)
    ]
    assert np.argmax(likeness) == 1

    states = port.states()
    lit = [lamps for lamps, _ in groupby(s & 7 for s in states if s & 7 in (1, 4, 6))]
    green, both = Lamp.GREEN, Lamp.GREEN | Lamp.YELLOW
    assert lit == [green, Lamp.RED, green, both, green, both, green]
    assert (port.received.count(0x18), states[-1]) == (4, Lamp.DARK)


@pytest.mark.parametrize(("length_s", "photos"), [(1.8, ["body"]), (3, ["body", "antrum"])])
def test_a_site_has_a_photo_if_and_only_if_it_is_credited(settings, length_s, photos):
    scenes = playing(9, 13), playing(15.5, 15.5 + length_s), playing(9, 12)
    run(settings, ListSource(film(25, *scenes), 25))
    (exam,) = exams(settings)
    assert [photo["region"] for photo in exam["photos"] if photo["region"]] == photos
    assert list(exam["seen_at_s"]) == photos


@pytest.mark.parametrize("comes_out", [False, True])
def test_a_site_seen_before_the_organ_was_known_gets_its_photo_only_with_its_credit(
    settings, comes_out
):
    between = [playing(0, 2), playing(3, 7)] if comes_out else [playing(15.5, 19), playing(28, 32)]
    run(settings, ListSource(film(10, playing(0, 2), playing(9, 13), *between), 10))
    (exam,) = exams(settings)
    photos = {photo["region"]: photo["time_s"] for photo in exam["photos"] if photo["region"]}
    assert photos.keys() == exam["seen_at_s"].keys()
    assert photos.get("body") == exam["seen_at_s"].get("body")
    assert ("body" in photos) != comes_out
    assert len(list(settings.data_dir.rglob("*.jpg"))) >= len(photos) > 0


@pytest.mark.parametrize("kind", SPOILERS)
def test_a_spoilt_view_earns_nothing_and_is_given_its_remedy(settings, kind, drawn):
    def spoilt(time_s):
        screen = phantom_at(15.5 + time_s)
        within = screen[PICTURE].max(axis=2, keepdims=True) > 8
        screen[PICTURE] = SPOILERS[kind](screen[PICTURE], rng) * within
        return screen

    rng = np.random.default_rng(0)
    run(settings, ListSource(film(10, playing(9, 13), (5, spoilt)), 10))
    (exam,) = exams(settings)
    assert [name for name, state in exam["regions"].items() if state == "seen"] == ["body"]
    assert exam["times"]["clear_view_s"] < 4.2
    assert drawn[-1].view.remedy == REMEDIES[kind]


def test_record_only_keeps_the_record_and_lights_nothing(settings, tmp_path):
    settings, port = with_lamp(settings, tmp_path)
    exam = settings.exam.model_copy(update={"record_only": True})
    settings, log = settings.model_copy(update={"exam": exam}), tmp_path / "frames.jsonl"
    run(settings, ListSource(film(25, playing(14, 21)), 25), frame_log=log)
    (exam,) = exams(settings)
    assert (exam["record_only"], exam["regions"]["antrum"], exam["prompts"]) == (True, "seen", [])
    assert exam["findings"][0]["photo"]
    assert set(port.states()) == {Lamp.DARK}
    assert '"shown": true' not in log.read_text()


def test_no_colonoscopy_earns_a_site_a_sound_or_a_picture(settings, data, tmp_path, drawn):
    settings, port = with_lamp(settings, tmp_path)
    sequences = sorted((data / "polypgen").glob("seq*/images"))
    assert len(sequences) == 19
    for folder in sequences:
        run(settings, open_recording(folder, settings.capture, 10))
    run(settings, open_recording(sequences[0], settings.capture))
    video = tmp_path / "out.mp4"
    run(settings, open_recording(data / "video" / "colon-polyp.mp4", settings.capture), video=video)
    assert exams(settings) == []
    assert not (settings.data_dir / "photos").exists()
    assert not any(state & ~Lamp.RED for state in port.states())
    assert drawn[-1].view.phase is Phase.STANDING_BY
    assert max(frame[200:400, 400:800].mean() for frame in video_frames(video)) < 20


def test_a_pack_whose_stations_have_a_grade_fills_the_sss_from_stills(data, tmp_path):
    """The grade is made up and the stills were trained on, so this shows the wiring alone.

    That pack learnt its stills' stations by heart, as the starter does not.
    """
    manifest_file = shutil.copytree(FORMAT_1_PACK, tmp_path / "pack") / "manifest.json"
    manifest, earned = json.loads(manifest_file.read_text()), {"frames": 9, "right": 9, "wrong": 0}
    evidence = manifest["evidence"]
    evidence["stations"] = evidence["regions"] | {"classes": dict.fromkeys(STATIONS, earned)}
    manifest_file.write_text(json.dumps(manifest))
    (tmp_path / "stills").mkdir()
    for number, station in enumerate(STATIONS[1:]):
        (file,) = (data / "gastrohun-sample").glob(f"images/{station}/*p276*")
        shutil.copy(file, tmp_path / "stills" / f"{number}{file.suffix}")
    options = "--pack", tmp_path / "pack", "--protocol", "sss", "--data-dir", tmp_path
    (exam,) = json_of("replay", tmp_path / "stills", *options)["exams"]
    assert states_of(exam) == exam["sites"]
    assert (exam["protocol"]["assessable"], exam["sites"]["A1"]) == (22, "not_seen")
    stills = {s["name"]: s["evidence"]["still"] for s in exam["protocol"]["sites"] if s["evidence"]}
    assert len(stills) >= 15
    assert stills == {name: STATIONS.index(name) for name in stills}
