import json
import shutil
from pathlib import Path

import cv2
import pytest

from appliance import bundled
from engines.scoring.labels import Span
from engines.scoring.scores import NO_REGION, Replayed, figures, likeliest
from tests.fakes import gastrowatch, json_of, share_of, small, write_clip


def test_no_region_competes_with_what_the_regions_leave():
    assert likeliest({"antrum": 0.4, "body": 0.3}) == "antrum"
    assert likeliest({"antrum": 0.3, "body": 0.2}) == likeliest({}) == NO_REGION


def test_figures_count_labelled_frames_and_regions():
    spans = [Span(0, 2, ("antrum",)), Span(4, 5, ("body", "fundus")), Span(7, 8, ("outside",))]
    answers = ["antrum", NO_REGION, "body", "antrum", "fundus", "body", "body", *[NO_REGION] * 3]
    regions, credited_s = (
        frozenset({"antrum", "body", "fundus", "incisura"}),
        {"body": 5, "incisura": 6},
    )
    found = figures(
        [
            Replayed(
                Path(),
                "replay",
                spans,
                list(enumerate(answers)),
                regions,
                credited_s,
                [(1, "polyp")],
                1,
            )
        ]
    )
    assert (found["frames_labelled"], found["frames_right"]) == (5, 0.6)
    assert found["confusions"] == {
        "antrum": {"antrum": 1, NO_REGION: 1, "body": 1},
        "body|fundus": {"fundus": 1, "body": 1},
        "outside": {NO_REGION: 2},
    }
    assert (found["credited"], found["regions_shown"]) == (["body"], 3)
    assert (found["wrongly_credited"], found["regions_not_shown"]) == (["incisura"], 1)
    assert found["findings_a_minute"] == 6


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """The phantom's body is labelled as the fundus."""
    path = write_clip(tmp_path_factory.mktemp("clip") / "a.mp4", small(0, 19)[::3], 10)
    path.with_suffix(".csv").write_text(
        "from_s,to_s,site\n3,7,oesophagus\n9,13,fundus\n16,18,antrum"
    )
    return path


def test_packs_are_scored_side_by_side_as_replay_sees_them(clip, tmp_path):
    off = shutil.copytree(bundled.STARTER_PACK, tmp_path / "off")
    manifest = json.loads((off / "manifest.json").read_text())
    (off / "manifest.json").write_text(json.dumps(manifest | {"evidence": {}}))
    options = "--plot", tmp_path / "a.png", "--data-dir", tmp_path / "box"
    packs = "--pack", bundled.STARTER_PACK, "--pack", off
    graded, ungraded = json_of("engines", "score", clip, *packs, *options)["packs"]
    assert not (tmp_path / "box").exists()
    assert (graded["credited"], graded["wrongly_credited"]) == (["antrum", "oesophagus"], ["body"])
    assert (graded["findings"], ungraded["findings"], ungraded["credited"]) == (1, 0, [])
    assert share_of(cv2.imread(str(tmp_path / "a.png")), (0xCC, 0x79, 0xA7)) > 0.02

    json_of("replay", clip, "--data-dir", tmp_path / "box", "--frames", tmp_path / "frames")
    frames = list(map(json.loads, (tmp_path / "frames").read_text().splitlines()))
    right = [
        likeliest(frame["regions_on_route"]) == site
        for first, last, site in ((30, 70, "oesophagus"), (90, 130, "fundus"), (160, 180, "antrum"))
        for frame in frames[first : last + 1]
    ]
    assert graded["frames_right"] == pytest.approx(sum(right) / len(right), abs=1e-4)
    assert graded["frames_right"] == pytest.approx(62 / 103, abs=0.02)

    words = gastrowatch("engines", "score", clip, "--pack", off, "--ungraded", *options).stdout
    assert "2 of 3" in words
    assert "body 100%" in words


@pytest.mark.parametrize(
    ("labels", "plot", "cause"),
    [
        (None, "a.png", "has no labels; put b.csv beside it"),
        ("from_s,to_s,site\n90,210,antrum", "a.png", "lasts 19 s, and a label starts at 90 s"),
        ("from_s,to_s,site\n0,1,antrum", "b.mp4", "give the name of a .png file"),
        ("from_s,to_s,site\n0,1,antrum", "none/a.png", "cannot write"),
    ],
)
def test_bad_input_is_refused_in_one_line(clip, tmp_path, labels, plot, cause):
    video = shutil.copy(clip, tmp_path / "b.mp4")
    if labels:
        (tmp_path / "b.csv").write_text(labels)
    result = gastrowatch("engines", "score", video, "--plot", tmp_path / plot)
    assert (result.returncode != 0, result.stderr.count("\n")) == (True, 1)
    assert cause in result.stderr
