from itertools import chain, pairwise

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.export.backup import back_up
from appliance.export.restore import restore
from appliance.privacy.clean import CleanPicture
from appliance.privacy.permit import PERMIT
from appliance.records.strip_gaps import with_gaps
from appliance.records.verify import verify_record
from tests.archives import exam_in
from tests.fakes import ListSource, exams, phantom_at, run


def played(start_s, end_s):
    """Only the fourth frame of each second is sharp."""
    for number in range(round(10 * start_s), round(10 * end_s)):
        screen = phantom_at(number / 10)
        yield screen if number % 10 == 3 else cv2.GaussianBlur(screen, (0, 0), 0.9)


def test_it_has_the_clearest_of_each_two_seconds_and_gaps_and_is_backed_up(settings, tmp_path):
    outside = (phantom_at(0.2 + n % 15 / 10) for n in range(50))
    screens = chain(played(3, 13), outside, played(3, 7), played(15, 21))
    run(settings, ListSource(screens, 10))
    (exam,) = exams(settings)
    strip, kept = exam["strip"], [picture for picture in exam["strip"] if picture["file"]]
    assert [int(picture["time_s"] // 2) for picture in strip] == list(range(13))
    assert not any(10 <= picture["time_s"] < 15 for picture in kept)
    assert len(kept) >= 8
    assert np.mean([round(10 * picture["time_s"]) % 10 == 3 for picture in kept]) > 0.7
    assert {"oesophagus", "body", "antrum"} <= {picture["region"] for picture in kept}
    assert len(cv2.imread(str(settings.data_dir / kept[0]["file"]))) == 400
    assert not any(attached["kind"] == "strip" for attached in exam["attachments"])

    back_up(settings.data_dir, tmp_path / "disk").raise_problems()
    assert restore(tmp_path / "new", tmp_path / "disk") == (1, [])
    assert exam_in(tmp_path / "new", exam["id"])["strip"] == strip
    (tmp_path / "new" / kept[0]["file"]).write_bytes(b"retouched")
    assert kept[0]["file"] in verify_record(tmp_path / "new").problems[0]


@pytest.mark.parametrize(("change", "gaps"), [({"clips_gb": 1e9}, 3), ({"strip": False}, 0)])
def test_it_stops_on_a_filling_disk_before_photos_do(settings, change, gaps):
    storage = settings.storage.model_copy(update=change)
    run(settings.model_copy(update={"storage": storage}), ListSource(played(3, 9), 10))
    (exam,) = exams(settings)
    assert [picture["file"] for picture in exam["strip"]] == [None] * gaps
    assert exam["photos"]


def test_even_noise_fits_the_size_that_keeps_seven_minutes_within_10_mb():
    noise = np.random.default_rng(0).integers(0, 256, (400, 712, 3), np.uint8)
    picture = CleanPicture(lambda size: noise, (712, 400), False, PERMIT)
    assert 210 * len(picture.small_jpeg(45_000)) <= 10**7


@given(st.sets(st.integers(0, 29)), st.floats(0, 0.9))
def test_every_interval_has_a_picture_or_a_gap(kept, shift_s):
    pictures = [
        {"time_s": 2 * n + 1.0, "since_s": 2 * n + shift_s, "file": "x"} for n in sorted(kept)
    ]
    strip = list(with_gaps(pictures, 60))
    assert [n for n, picture in enumerate(strip) if "file" in picture] == sorted(kept)
    assert len(strip) == 30
    assert all(a["time_s"] < b["time_s"] for a, b in pairwise(strip))
