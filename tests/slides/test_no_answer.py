"""What the pack that ships does not know gets no answer."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from appliance.slides.model import summed
from appliance.slides.triage import CANNOT_ABSTAIN
from tests.archives import read_csv
from tests.slides.drawn import invoke, lines_of, section, tier_of, write_field, write_slide


def listed(folder, keep=lambda row: row.get("fold") == "0"):
    return [folder / row["file"] for row in read_csv(folder / "index.csv") if keep(row)]


def fields(data, kind="", every=1):
    files = listed(data / "colon-histology")
    files = [file for file in files if file.parent.name.startswith(kind)][::every]
    return [cv2.imread(str(file))[..., ::-1] for file in files]


def square(tiles, side):
    tiles = [tiles[n % len(tiles)] for n in range(side * side)]
    return np.vstack([np.hstack(tiles[top : top + side]) for top in range(0, side * side, side)])


def test_no_answer_has_a_reason_and_no_map_and_is_listed_apart(data, tmp_path):
    drawn = write_slide(tmp_path / "drawn.tif", section("nac"))
    known = write_slide(tmp_path / "known.tif", square(fields(data, "adenocarcinoma"), 4))
    unknown, answered = lines_of(drawn, known, "--out", out := tmp_path / "out")
    assert tier_of(answered) == "carcinoma"
    keys = "probabilities", "status", "hot_spots", "geojson", "known_share"
    assert [unknown[key] for key in keys] == [None, "needs_review", [], None, 0]
    assert "unlike what the pack learnt from" in unknown["reason"]
    assert {path.name for path in out.glob("slide-001*")} == {
        "slide-001.html",
        "slide-001.jpg",
        "slide-001-small.jpg",
    }
    for text in (out / "index.html").read_text(), invoke("slide", known, drawn).stdout:
        apart, ranked = text.split("Most suspicious first")
        assert ("drawn.tif" in apart, "known.tif" in apart) == (True, False)
        assert ("drawn.tif" in ranked, "known.tif" in ranked) == (False, True)


def test_a_released_pack_loads_and_gives_no_answer(tmp_path):
    slide = write_slide(tmp_path / "a.tif", section("nc"))
    pack = Path(__file__).with_name("format-1-pack")
    (line,) = lines_of(slide, "--pack", pack, "--out", tmp_path / "out")
    assert (line["probabilities"], line["status"]) == (None, "needs_review")
    assert line["reason"] == CANNOT_ABSTAIN


def test_stray_tiles_do_not_add_up_over_a_large_slide_but_two_together_count():
    def read(side, *ill):
        regions = np.tile([0.9, 0.05, 0.05], (side, side, 1))
        for cell in ill:
            regions[cell] = 0, 0, 1
        return summed(regions, np.ones((side, side)))

    strays = [(row, row) for row in range(100)]
    np.testing.assert_allclose(read(100, *strays), read(3), atol=0.011)
    assert read(100, (5, 5), (5, 6))[-1] == read(100, (5, 5), (6, 5))[-1] == 1
    assert read(9, (5, 5))[-1] == 1


@pytest.mark.parametrize("side", [3, 14])
def test_healthy_tissue_is_negative_however_much_there_is(data, tmp_path, side):
    slide = write_slide(tmp_path / "a.tif", square(fields(data, "normal"), side))
    assert tier_of(*lines_of(slide)) == "negative"


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 3), id="blur"),
        pytest.param(lambda pixels: cv2.resize(pixels[:56, :56], None, fx=4, fy=4), id="40x"),
        pytest.param(lambda pixels: pixels[..., [0, 2, 1]], id="brown stain"),
    ],
)
def test_spoilt_fields_get_no_answer(data, tmp_path, spoil):
    files = [
        write_field(tmp_path / f"{number}.png", spoil(pixels))
        for number, pixels in enumerate(fields(data, every=10))
    ]
    assert set(map(tier_of, lines_of(*files))) == {None}


@pytest.mark.parametrize("name", ["outside", "hyperkvasir-more", "gastrohun-sample"])
def test_no_photograph_gets_an_answer(data, name):
    assert set(map(tier_of, lines_of(*listed(data / name)[::3]))) == {None}


def test_another_laboratory_gets_few_wrong_answers(data):
    def called(prefix):
        files = listed(data / "histology-other-labs", lambda row: row["file"].startswith(prefix))
        return list(map(tier_of, lines_of(*files)))

    assert np.mean([tier in ("adenoma", "carcinoma") for tier in called("lc25000/benign")]) <= 0.1
    assert "negative" not in called("lc25000/adenocarcinoma")


def test_no_real_slide_is_put_on_the_wrong_side(data):
    files = sorted((data / "slides").glob("*.tif*"))
    assert len(files) == 3
    for file, line in zip(files, lines_of(*files), strict=True):
        wrong = ("adenoma", "carcinoma") if "gastritis" in file.name else ("negative",)
        assert tier_of(line) not in wrong, file.name
