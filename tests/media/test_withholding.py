"""Real views from outside the body reach no file, and a withheld picture is said to be."""

import shutil
from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from appliance.bundled import STARTER_PACK
from appliance.capture.screen import Picture, Screen
from appliance.capture.video import open_recording
from appliance.control.inputs import Controls
from appliance.exam.events import Press
from appliance.export.exporter import Exporter
from appliance.inference.networks import start_networks
from appliance.inference.pack import load_pack
from appliance.inference.second_opinion import second_opinion_for
from appliance.privacy.clean import CleanPicture
from appliance.privacy.gate import Gate
from appliance.privacy.redaction import BLANK
from appliance.settings.reading import load_settings
from tests.archives import ids_in, pdf_text
from tests.fakes import FORMAT_1_PACK, ListSource, colour_bars, exams, run, share_of, small
from tests.filmed import CLIP, RATE_HZ, filmed, held_out, opening

BOOKMARK = Press("bookmark")


def own_pictures(exam):
    return [(p["occasion"], p["withheld"]) for p in exam["photos"] if p["occasion"] != "automatic"]


def test_the_record_and_the_report_say_what_was_withheld_and_why(settings, tmp_path):
    room, bars = small(0.5, 0.54), [colour_bars((640, 360))]
    screens = small(4, 7) + room * 25 + small(7, 9) + bars * 15 + small(9, 11)
    presses = [(time_s, BOOKMARK) for time_s in (1.5, 3.7, 6.1, len(screens) / 30 - 0.1)]
    run(settings, ListSource(screens), controls=Controls(script=presses))
    (exam,) = exams(settings)
    assert own_pictures(exam) == [
        ("bookmark", None),
        ("freeze", "outside"),
        ("bookmark", "outside"),
        ("bookmark", "no_picture"),
        ("bookmark", "unchecked"),
    ]
    assert all(bool(photo["file"]) != bool(photo["withheld"]) for photo in exam["photos"])
    Exporter(settings.data_dir).export(ids_in(settings.data_dir), tmp_path / "out").raise_problems()
    report = " ".join(pdf_text(next(tmp_path.rglob("report.pdf"))).split())
    assert report.count("Withheld: ") == 4
    assert "Withheld: there was no picture" in report


def test_a_bookmark_that_the_disk_cannot_take_is_said_to_be_missing(settings, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1e8))
    run(settings, ListSource(small(4, 7)), controls=Controls(script=[(1.5, BOOKMARK)]))
    assert own_pictures(exams(settings)[0]) == [("bookmark", "disk")]


def test_bookmarks_all_through_the_real_clip_keep_their_photos(data, settings):
    presses = [(time_s, BOOKMARK) for time_s in np.arange(2, 30, 0.5)]
    run(settings, open_recording(data / CLIP, settings.capture), controls=Controls(script=presses))
    (exam,) = exams(settings)
    assert own_pictures(exam) == [("bookmark", None)] * len(presses)
    photos = [cv2.imread(str(settings.data_dir / photo["file"])) for photo in exam["photos"]]
    assert np.mean([share_of(photo, BLANK[::-1], 3) for photo in photos]) < 0.1  # it has text on it


@cache
def outside_views_passed(data, folder):
    """Each is filmed for 1.5 s, and the gate is told of nothing else."""
    pack, settings = load_pack(folder), load_settings()
    engine, gate = start_networks(pack, settings).engine, Gate(second_opinion_for(pack))
    stomach = held_out(data, "simula-upper", "pylorus")[:1]
    files = held_out(data, "outside")[:: 1 if pack.manifest.format > 1 else 3] + stomach * 3
    screen, candidates = Screen(None, 256), []
    for frame in filmed(data, *((file, 1.5) for file in files)).frames():
        found = screen.read(frame)
        picture = found if isinstance(found, Picture) else None
        candidate = gate.step(picture, engine.observe(found, frame.time_s).presence, frame.time_s)
        candidates.append(candidate and candidate.smaller(8))
    passed = {
        files[int(number / RATE_HZ / 1.5)]
        for number, candidate in enumerate(candidates)
        if candidate
        and CleanPicture in map(type, (candidate.verdict(), candidate.verdict_without_waiting()))
    }
    assert {*stomach} <= passed
    return passed - {*stomach}


@pytest.mark.parametrize("pack", [STARTER_PACK, FORMAT_1_PACK], ids=["graded", "ungraded"])
def test_no_held_out_face_hand_or_room_passes_the_gate(data, pack):
    assert [file for file in outside_views_passed(data, pack) if "/cloth/" not in file] == []


@pytest.mark.xfail(strict=True, reason="a close view of a pink rubber ball passes for mucosa")
def test_no_held_out_outside_view_at_all_passes_the_gate(data):
    assert outside_views_passed(data, STARTER_PACK) == set()


@pytest.mark.parametrize("pack", [None, FORMAT_1_PACK], ids=["graded", "ungraded"])
def test_hands_and_faces_between_two_patients_keep_them_apart(data, settings, pack):
    between = held_out(data, "outside", "skin")[:5] + held_out(data, "outside", "faces")[:5]
    patient = opening(data)[1:3]
    source = filmed(data, *patient, *((file, 5) for file in between), *patient)
    settings = settings.model_copy(update={"pack": pack or settings.pack})
    run(settings, source, controls=Controls(script=[(30, Press("case", "B"))]))
    recorded = exams(settings)
    assert [exam["case"] and exam["case"]["accession"] for exam in recorded] == [None, "B"]
    assert sum(exam["times"]["inside_s"] for exam in recorded) == pytest.approx(12, abs=1)
