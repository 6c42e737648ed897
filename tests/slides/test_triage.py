import json
import threading
from contextlib import closing
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from appliance.bundled import SLIDE_PACK, STARTER_PACK
from appliance.clinical.histology import TIERS
from appliance.control.messages import Status
from appliance.errors import UserError
from appliance.exam.view import Phase
from appliance.records.writer import RecordWriter
from appliance.slides import wait_for_idle
from appliance.slides.model import (
    FEATURES,
    WINDOW,
    load_slide_pack,
    read_tile,
    region_scores,
    start_model,
)
from appliance.slides.sections import open_section
from appliance.slides.tiling import Grid
from appliance.slides.triage import Triage, hot_spots
from tests.archives import PLANTED, read_csv, read_json
from tests.fakes import PROVENANCE, gastrowatch, until
from tests.slides.drawn import (
    invoke,
    lines_of,
    section,
    tier_of,
    tile,
    trusting_pack,
    write_field,
    write_slide,
)

CLEARANCE = {
    "negative_calls": {
        "frames": 200, "groups": 200, "patients": 200, "precision": 1, "recall": 0.9,
        "precision_interval": [0.98, 1], "recall_interval": [0.85, 0.94], "classes": {},
    },
    "sensitivity": {"value": 1, "interval": [0.96, 1], "n": 100, "groups": 100},
}  # fmt: skip


@pytest.fixture
def trusting(tmp_path):
    return "--pack", trusting_pack(tmp_path / "trusting")


def test_a_bad_file_gets_one_line_and_the_batch_goes_on(tmp_path, trusting):
    good = write_slide(tmp_path / "good.tif", section("nc"))
    field = write_field(tmp_path / "field.png", tile("adenoma"))
    contents = {"empty.svs": b"", "text.jpg": b"text", "cut.tif": good.read_bytes()[:9000]}
    for name, content in (contents | {"cut.png": field.read_bytes()[:500]}).items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "folder").mkdir()
    bad = [tmp_path / name for name in (*contents, "cut.png", "folder", "missing.ndpi")]
    result = gastrowatch("slide", good, *bad, field, *trusting, "--json", "--out", tmp_path / "out")
    assert result.returncode == 1
    for path, line in zip(bad, result.stderr.splitlines(), strict=True):
        assert str(path) in line
    lines = list(map(json.loads, result.stdout.splitlines()))
    assert [line["file"] for line in lines] == [str(good), str(field)]
    for line in lines:
        assert tuple(line["probabilities"]) == TIERS
        assert sum(line["probabilities"].values()) == pytest.approx(1, abs=1e-4)
        assert (line["status"], line["precision"]) == ("needs_review", "int8")
        assert "COLON PACK" in line["notice"]
    assert (tmp_path / "out" / "index.html").read_text().count("Not read:") == len(bad)


def test_the_pages_and_the_overlay(tmp_path, trusting):
    rows = {
        f"<b>{PLANTED}.tif": ("..a", "..a"),
        "b.tif": ("n",),
        "c.tif": ("c",),
        "glass.tif": (".",),
    }
    files = [
        write_slide(tmp_path / name, section(*row).repeat(2, 0).repeat(2, 1), mpp=0.5)
        for name, row in rows.items()
    ]
    *lines, glass = lines_of(*files, *trusting, "--out", out := tmp_path / "out")
    assert (glass["probabilities"], glass["status"]) == (None, "needs_review")
    index = (out / "index.html").read_text()
    lines.sort(key=lambda line: index.index(line["page"].split("/")[-1]))
    grades = [np.dot(list(line["probabilities"].values()), range(3)) for line in lines]
    assert grades == sorted(grades, reverse=True)
    assert index.index("glass.tif") < index.index("b.tif")

    overlay = read_json(out / "slide-001.geojson")["features"]
    tiles = [found for found in overlay if found["properties"]["objectType"] == "tile"]
    assert [found["geometry"]["coordinates"][0][::2][:2] for found in tiles] == [
        [[896, 0], [1344, 448]],
        [[896, 448], [1344, 896]],
    ]
    spot = cv2.imread(str(out / "slide-001-spot-1.jpg"))[..., ::-1]
    full = section("..a", "..a").repeat(2, 0).repeat(2, 1)[:, -1120:]
    assert np.abs(spot - full.astype(float)).mean() < 3
    for path in [*out.glob("*.html"), *out.glob("*.geojson")]:
        assert "COLON PACK" in path.read_text()
        assert f"<b>{PLANTED}" not in path.read_text()
    assert not list(out.glob(f"*{PLANTED}*"))
    with pytest.raises(UserError, match="not empty"):
        lines_of(files[0], "--out", out)


def test_only_a_validated_gastric_pack_calls_a_whole_gastric_slide_negative(tmp_path, settings):
    slide = write_slide(tmp_path / "a.tif", section("nn"))
    field = write_field(tmp_path / "a.png", tile("negative"))
    sound = {"organ": "stomach", "clearance": CLEARANCE, "negative_from": 0}
    with start_model(load_slide_pack(trusting_pack(tmp_path / "pack")), settings) as model:

        def status(path=slide, submucosal=False, region=None, tiles=(1, 0, 0), **changes):
            """Drawn tiles mean nothing to the pack, so every tile is given these scores."""
            scores = np.tile(np.float32(tiles), (1, WINDOW, WINDOW, 1))
            model.regions.run = lambda **_: {"scores": scores}
            pack = load_slide_pack(trusting_pack(tmp_path / "pack", **sound | changes))
            with open_section(path, 1) as found:
                triage = Triage(pack, model, lambda: None, submucosal, region)
                return triage.read(path, found).line["status"]

        assert status() == status(region="antrum") == "negative"
        misses = CLEARANCE["sensitivity"] | {"interval": [0.94, 1]}
        few = CLEARANCE["negative_calls"] | {"patients": 49}
        for change in [
            {"organ": "colon"},
            {"clearance": None},
            {"clearance": CLEARANCE | {"sensitivity": misses}},
            {"clearance": CLEARANCE | {"negative_calls": few}},
            {"negative_from": 1},
            {"tiles": (0.3, 0.3, 0.4)},
            {"path": field},
            {"path": write_slide(tmp_path / "glass.tif", section("."))},
            {"submucosal": True},
            {"region": "duodenum"},
        ]:
            assert status(**change) == "needs_review", change


def test_a_wrong_or_damaged_pack_is_refused(tmp_path, monkeypatch):
    field = write_field(tmp_path / "a.png", tile("negative"))
    with pytest.raises(UserError, match="not a slide pack"):
        lines_of(field, "--pack", STARTER_PACK)
    (trusting_pack(tmp_path / "pack") / "forest.onnx").write_bytes(b"")
    with pytest.raises(UserError, match="does not match its hash"):
        lines_of(field, "--pack", tmp_path / "pack")
    monkeypatch.setattr("appliance.slides.model.read_tile", lambda *a: read_tile(*a) * 2)
    with pytest.raises(UserError, match="off its golden outputs"):
        lines_of(field)


def test_the_racnn_reads_neighbours_and_has_no_seams(settings):
    random = np.random.default_rng(0)
    features = random.normal(0, 0.3, (19, 21, FEATURES)).astype(np.float32)
    tissue = (random.random((19, 21)) < 0.8).astype(np.float32)
    with start_model(load_slide_pack(SLIDE_PACK), settings) as model:
        scores = region_scores(model.regions, features, tissue)
        moved = region_scores(
            model.regions,
            np.pad(features, [(3, 0), (5, 0), (0, 0)]),
            np.pad(tissue, [(3, 0), (5, 0)]),
        )
        alone = tissue * (np.indices(tissue.shape) % 3 == 0).all(0)
        lonely = region_scores(model.regions, features, alone)
    np.testing.assert_allclose(moved[3:, 5:], scores, atol=1e-5)
    np.testing.assert_allclose(scores.sum(-1), tissue, atol=1e-5)
    assert np.abs(lonely - scores)[alone > 0].max() > 0.05


def test_hot_spots_are_the_worst_and_lie_apart():
    regions = np.tile([1.0, 0, 0], (3, 9, 1))
    regions[0, 0] = 0
    assert hot_spots(regions) == [(0, 1)]
    regions[1, 1], regions[1, 6], regions[1, 7] = (0, 1, 0), (0, 0.1, 0.9), (0, 0, 1)
    assert hot_spots(regions) == [(1, 7), (1, 1)]


def test_it_does_not_start_during_an_exam_and_stops_for_one(tmp_path, settings, monkeypatch):
    slide, live = write_slide(tmp_path / "a.tif", section("nnn")), SimpleNamespace(tiles=0, asked=0)

    def answer(_):
        live.asked += 1
        return Status(phase=live.phase.value)

    def read(grid, cell, real=Grid.tile):
        live.tiles += 1
        live.phase = Phase.RUNNING if live.tiles == 1 else live.phase
        return real(grid, cell)

    with (
        closing(RecordWriter(settings.data_dir, PROVENANCE)),
        pytest.raises(UserError, match="wait"),
    ):
        invoke("slide", slide, "--data-dir", settings.data_dir)  # it records, and does not answer
    monkeypatch.setattr(wait_for_idle.client, "ask", answer)
    monkeypatch.setattr(
        "appliance.system.priority.lower_process", lambda: None
    )  # it would outlast us
    monkeypatch.setattr(wait_for_idle, "_EVERY_S", 0)
    monkeypatch.setattr(Grid, "tile", read)
    for live.phase in set(Phase) - {Phase.READY, Phase.ENDED}:
        with pytest.raises(UserError, match="an exam is running"):
            invoke("slide", slide)
    live.phase = Phase.READY
    batch = threading.Thread(target=invoke, args=("slide", slide), daemon=True)
    batch.start()
    try:
        until(lambda: live.tiles and live.asked > 200)
        assert live.tiles == 1
    finally:
        live.phase = Phase.ENDED
        batch.join(60)
    assert live.tiles == 3


def test_real_formats_and_no_label_or_macro_is_read(data, tmp_path, monkeypatch):
    monkeypatch.setattr("openslide.lowlevel.read_associated_image", None)
    folder = data / "slides" / "formats"
    files = [folder / name for name in ("cmu-1-small-region.svs", "sm_image_jpegls", "sm_image")]
    result = invoke("slide", *files, "--json", "--out", tmp_path)
    aperio, dicom = map(json.loads, result.stdout.splitlines())
    assert (aperio["mpp"], dicom["mpp"], dicom["size"]) == (0.499, 0.499, [50, 50])
    assert 0.5 < aperio["tissue_mm2"] < 1
    assert "Unsupported transfer syntax" in result.stderr


def test_one_cancerous_tile_in_a_large_slide_is_found(data, tmp_path):
    def fields(kind):
        rows = read_csv(data / "colon-histology" / "index.csv")
        files = [row["file"] for row in rows if row["fold"] == "1" and row["file"].startswith(kind)]
        return [cv2.imread(str(data / "colon-histology" / file))[..., ::-1] for file in files[:20]]

    tiles, slides = fields("normal") * 4, []
    for number, cancer in enumerate(fields("adenocarcinoma")[:3]):
        tiles[43] = cancer
        pixels = np.vstack([np.hstack(tiles[row : row + 10]) for row in range(0, 80, 10)])
        slides.append(write_slide(tmp_path / f"{number}.tif", pixels))
    lines = lines_of(*slides)
    for line in lines:
        assert line["probabilities"]["negative"] < 0.5
        assert line["hot_spots"][0]["box"][:2] == [3 * 224, 4 * 224]
    assert sum(line["probabilities"]["carcinoma"] > 0.5 for line in lines) >= 2


def test_the_command_gives_the_figures_on_the_card(data):
    folder = data / "colon-histology"
    rows = [row for row in read_csv(folder / "index.csv") if row["fold"] == "0"]
    lines = lines_of(*(folder / row["file"] for row in rows))
    answered = np.array([bool(line["probabilities"]) for line in lines])
    called = np.array(list(map(tier_of, lines)))[answered]
    truth = np.array([row["label"] for row in rows])[answered]
    figures = load_slide_pack(SLIDE_PACK).manifest.figures
    assert answered.mean() == pytest.approx(figures["Fields: answered"].value, abs=0.015)
    assert answered.mean() >= 0.9
    assert figures["Fields: two-tier AUROC"].value >= 0.98
    stated = figures["Fields: three-tier balanced accuracy"]
    found = np.mean([(called[truth == tier] == tier).mean() for tier in TIERS])
    assert found == pytest.approx(stated.value, abs=0.015)
