import numpy as np
import pytest

from appliance.inference.heads import CLASSES, decode


def outputs():
    return {
        **{head: np.zeros((1, len(names))) for head, names in CLASSES.items()},
        "familiarity": np.array([[0.2, 0.7]]),
        "scores": np.full((1, 2, 32, 32), -9.0),
        "extents": np.zeros((1, 8, 32, 32)),
        "outlines": np.full((1, 2, 32, 32), -9.0, np.float32),
    }


def test_a_regions_chance_is_the_sum_of_its_stations():
    reading = decode(outputs(), ["polyp", "barretts"])
    assert reading.regions["body"] == pytest.approx(8 / 24)
    assert sum(reading.regions.values()) == pytest.approx(23 / 24)
    assert (reading.familiarity, reading.lesions) == (0.7, ())


def test_cells_that_describe_one_lesion_give_one_box_and_its_outline():
    raw = outputs()
    raw["scores"][0, 1, 10, 20:22] = 2, 1
    raw["extents"][0, 4:, 10, 20] = np.log([2.5, 1.5, 3.5, 4.5])
    raw["extents"][0, 4:, 10, 21] = np.log([3.5, 1.5, 2.5, 4.5])
    raw["outlines"][0, 1, 10:14, 19:23] = 9
    (lesion,) = decode(raw, ["polyp", "barretts"]).lesions
    assert (lesion.label, round(lesion.score, 2)) == ("barretts", 0.88)
    assert np.array(lesion.box) * 32 == pytest.approx([18, 9, 24, 15])
    corners = np.array(lesion.outline) * 32
    assert [*corners.min(0), *corners.max(0)] == pytest.approx([19, 10, 23, 14], abs=0.3)


def test_a_box_inside_another_is_kept_at_a_lower_score():
    raw = outputs()
    raw["scores"][0, 0, 16, 16], raw["scores"][0, 0, 12, 12] = 2, 0
    raw["extents"][0, :4, 16, 16] = np.log(10)
    scores = [lesion.score for lesion in decode(raw, ["polyp", "barretts"]).lesions]
    assert scores == pytest.approx([0.88, 0.35], abs=0.01)
