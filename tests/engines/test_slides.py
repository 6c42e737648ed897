import json
import re

import numpy as np
import pytest

pytest.importorskip("torch", reason="the train extra is not installed")

from sklearn.ensemble import RandomForestClassifier

from appliance.clinical.histology import TIERS
from appliance.errors import UserError
from appliance.inference.backend import CpuBackend
from appliance.slides.model import FEATURES, load_slide_pack
from appliance.slides.qupath import read_annotations
from appliance.slides.tiling import TILE
from engines.evaluation.statistics import balanced_accuracy
from engines.slides.aggregation import forest_graph
from engines.slides.maps import FeatureMap, random_mosaics
from engines.slides.recipe import SlideRecipe
from engines.slides.specimens import list_specimens
from tests.slides.drawn import invoke, lines_of, section, tier_of, tile, write_field, write_slide

SLIDES = {"name": "scans", "layout": "slides", "makers": "drawn", "licence": "CC0"}
RECIPE = """
name = "drawn"
licence = "CC0"
organ = "stomach"
patches = { pretrained = false, stage = 1, crop = 48, steps = 40, batch = 12 }
regions = { steps = 40, mosaics = 60, trees = 10, leaf = 2 }
data = [
    { name = "scans", layout = "slides", makers = "drawn", licence = "CC0" },
    { name = "fields", layout = "folders", makers = "drawn", licence = "CC0" },
]
"""


def ring(left, top, right, bottom):
    corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
    return [[TILE * x, TILE * y] for x, y in corners]


def area(name, *rings, kind="annotation"):
    return {
        "type": "Feature",
        "geometry": {"type": "Polygon", "coordinates": rings},
        "properties": {"objectType": kind, "classification": {"name": name}},
    }


def test_a_pack_from_annotated_slides_and_fields_finds_the_annotated_place(tmp_path):
    scans, fields = tmp_path / "scans", tmp_path / "fields"
    scans.mkdir()
    slide_rows, field_rows = ["file,label,group,fold"], ["file,group,fold"]
    for fold, tier in ((fold, tier) for fold in range(4) for tier in TIERS):
        name = f"{tier}{fold}"
        write_slide(scans / f"{name}.tif", section(f"n.{tier[0]}", "n.."))
        marked = [area("Negative", ring(0, 0, 1, 2)), area(tier, ring(2, 0, 3, 1))]
        (scans / f"{name}.geojson").write_text(json.dumps(marked))
        slide_rows.append(f"{name}.tif,{tier},{name},{fold}")
        (fields / tier).mkdir(parents=True, exist_ok=True)
        write_field(fields / tier / f"{fold}.png", tile(tier, fold))
        field_rows.append(f"{tier}/{fold}.png,{name},{fold}")
    (scans / "index.csv").write_text("\n".join(slide_rows))
    (fields / "index.csv").write_text("\n".join(field_rows))
    (recipe := tmp_path / "drawn.toml").write_text(RECIPE)
    command = "engines", "slides", recipe, "--data", tmp_path, "--run", tmp_path / "run"
    assert re.search(r"This pack . Slides . 1.000[^|]+. 1.000", invoke(*command).stdout)

    manifest = load_slide_pack(pack := tmp_path / "run" / "pack").manifest
    assert [credit.frames for credit in manifest.training_data] == [9, 9]
    assert (manifest.clearance.sensitivity.n, manifest.validated) == (2, False)
    (line,) = lines_of(write_slide(tmp_path / "new.tif", section("n.n", "c.n")), "--pack", pack)
    assert tier_of(line) == "carcinoma"
    assert line["hot_spots"][0]["box"] == [0, TILE, TILE, 2 * TILE]
    noise = np.random.default_rng(0).integers(256, size=(TILE, TILE, 3), dtype=np.uint8)
    assert not tier_of(*lines_of(write_field(tmp_path / "noise.png", noise), "--pack", pack))
    with pytest.raises(UserError, match="trained with other pictures"):
        invoke(*command, "--hold-out", 1)


def test_annotations_label_only_what_they_cover(tmp_path):
    (scans := tmp_path / "scans").mkdir()
    write_slide(scans / "a.tif", section("nnnn", "nnnn", "nnnn"))
    marked = [
        area("Tumor", ring(0, 0, 1.2, 1)),
        area("adenoma", ring(0, 0, 3, 3), ring(1, 1, 2, 2)),
        area("carcinoma", ring(3, 0, 4, 1), kind="tile"),
        area("Stroma", ring(3, 1, 4, 2)),
    ]
    (scans / "a.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": marked}))

    def listed(rows, **rename):
        (scans / "index.csv").write_text(f"file,label,group,fold\n{rows}")
        recipe = SlideRecipe(name="a", licence="", organ="a", data=[SLIDES | {"rename": rename}])
        return list_specimens(recipe, tmp_path)

    names = {"tumor": "carcinoma", "stroma": ""}
    (specimen,) = listed("a.tif,carcinoma,1,1", **names)
    with specimen.open() as grid:
        assert specimen.labels(grid).tolist() == [[2, 1, 1, -1], [1, -1, 1, -1], [1, 1, 1, -1]]
    for rows, rename, cause in [
        ("a.tif,carcinoma,1,1", {}, "class 'Tumor'"),
        ("a.tif,adenoma,1,1", names, "worse than its label"),
        ("a.tif,carcinoma,1,1\nb.tif,negative,1,2", names, "in two folds"),
        ("a.tif,carcinoma,1,7", names, "fold from 0 to 4"),
    ]:
        with pytest.raises(UserError, match=cause):
            listed(rows, **rename)


@pytest.mark.parametrize("text", ["", "{}", "3", "[3]", json.dumps(area("a", [1, 2]))])
def test_what_is_not_geojson_is_named(tmp_path, text):
    (path := tmp_path / "a.geojson").write_text(text)
    with pytest.raises(UserError, match="not QuPath's GeoJSON"):
        read_annotations(path)


def test_the_onnx_forest_is_the_fitted_forest():
    random = np.random.default_rng(0)
    sums = random.random((300, 9)).astype(np.float32)
    forest = RandomForestClassifier(7, min_samples_leaf=3, class_weight="balanced", random_state=0)
    forest.fit(sums, random.integers(3, size=300))
    edges = np.float32(forest.estimators_[0].tree_.threshold)[:, None].repeat(9, 1)
    asked, backend = np.vstack([sums, edges]), CpuBackend(forest_graph(forest))
    found = [backend.run(sums=row[None])["probabilities"][0] for row in asked]
    np.testing.assert_allclose(found, forest.predict_proba(asked), atol=1e-6)


def test_a_mosaic_is_of_one_case_or_has_a_graft_and_is_named_by_its_worst():
    fields = [
        FeatureMap(
            np.full((1, 1, FEATURES), case), np.ones((1, 1)), np.array([[tier]]), tier, str(case)
        )
        for case in range(1, 4)
        for tier in range(case)
    ]
    mosaics = random_mosaics(fields, 200, 0, np.random.default_rng(0))
    for found in mosaics:
        assert (found.features[found.tissue > 0] == int(found.group)).all()
        assert found.labels.max() == found.tier
    grafted = random_mosaics(fields, 200, 1, np.random.default_rng(0))
    assert all(found.labels.max() == found.tier for found in grafted)
    assert any(0 < (found.labels == 2).mean() < 0.03 for found in grafted)


def test_balanced_accuracy_weighs_classes_alike():
    truth, called = np.array([0, 0, 0, 0, 1, 2]), np.array([0, 0, 0, 1, 1, 0])
    assert balanced_accuracy(np.ones((1, 6)), truth, called) == pytest.approx([1.75 / 3])
