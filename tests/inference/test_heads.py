import numpy as np
import pytest

from appliance import bundled
from appliance.clinical.anatomy import STATIONS
from appliance.inference.heads import decode
from appliance.inference.pack import load_pack

TWO_LABELS = {"lesions": ("polyp", "barretts"), "sites": (*STATIONS, "oesophagus", "other")}
MANIFEST = load_pack(bundled.STARTER_PACK).manifest.model_copy(update=TWO_LABELS)


def outputs():
    return {
        **{head: np.zeros((1, count)) for head, count in (("view", 3), ("light", 2), ("site", 24))},
        "familiarity": np.array([[0.2, 0.7]]),
        "scores": np.full((1, 2, 32, 32), -9.0),
        "extents": np.zeros((1, 8, 32, 32)),
        "outlines": np.full((1, 2, 32, 32), -9.0, np.float32),
    }


def test_a_regions_chance_is_the_sum_of_its_stations():
    reading = decode(outputs(), MANIFEST)
    assert reading.regions["body"] == pytest.approx(8 / 24)
    assert sum(reading.regions.values()) == pytest.approx(23 / 24)
    assert (reading.familiarity, reading.lesions) == (0.7, ())


def test_cells_that_describe_one_lesion_give_one_box_and_its_outline():
    raw = outputs()
    raw["scores"][0, 1, 10, 20:22] = 2, 1
    raw["extents"][0, 4:, 10, 20] = np.log([2.5, 1.5, 3.5, 4.5])
    raw["extents"][0, 4:, 10, 21] = np.log([3.5, 1.5, 2.5, 4.5])
    raw["outlines"][0, 1, 10:14, 19:23] = 9
    (lesion,) = decode(raw, MANIFEST).lesions
    assert (lesion.label, round(lesion.score, 2)) == ("barretts", 0.88)
    assert np.array(lesion.box) * 32 == pytest.approx([18, 9, 24, 15])
    corners = np.array(lesion.outline) * 32
    assert [*corners.min(0), *corners.max(0)] == pytest.approx([19, 10, 23, 14], abs=0.3)


def test_a_box_inside_another_is_kept_at_a_lower_score():
    raw = outputs()
    raw["scores"][0, 0, 16, 16], raw["scores"][0, 0, 12, 12] = 2, 0
    raw["extents"][0, :4, 16, 16] = np.log(10)
    scores = [lesion.score for lesion in decode(raw, MANIFEST).lesions]
    assert scores == pytest.approx([0.88, 0.35], abs=0.01)


def test_a_pack_names_its_own_site_classes():
    manifest = MANIFEST.model_copy(update={"sites": ("duodenum", "antrum", "A1", "unplaced")})
    reading = decode(outputs() | {"site": np.log([[0.4, 0.3, 0.2, 0.1]])}, manifest)
    assert reading.regions == pytest.approx({"duodenum": 0.4, "antrum": 0.5})
    assert reading.stations == pytest.approx({"A1": 0.2})
