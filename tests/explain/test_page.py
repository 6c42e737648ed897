import json
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from appliance import bundled
from appliance.explain.maps import activation_map, occlusion_map
from appliance.inference.networks import start_networks
from appliance.inference.pack import load_pack
from tests.fakes import TRUTH, gastrowatch, json_of, pack_with_task, phantom, small, write_clip


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    """The options for a box that has seen the same polyp in two exams, and those exams."""
    folder = tmp_path_factory.mktemp("box")
    screens = small(11, 17.5) + small(17.5, 17.54) * 20 + small(17.6, 20)
    clip, pack = write_clip(folder / "a.mp4", screens), pack_with_task(folder / "pack")
    options = "--data-dir", folder / "record", "--pack", pack
    return options, [json_of("replay", clip, *options)["exams"][0] for _ in range(2)], clip


def test_an_exam_is_explained_by_maps_traces_and_earlier_findings(box, tmp_path):
    options, (first, second), _ = box
    earlier, later = (
        json_of("explain", e["id"][:8], "--out", tmp_path, *options) for e in (first, second)
    )
    (finding,), page = later["findings"], Path(later["page"])
    assert earlier["findings"][0]["similar"] == []
    assert [(s["exam"], s["likeness"] > 0.99) for s in finding["similar"]] == [(first["id"], True)]
    assert [credit["name"] for credit in later["credits"]] == ["body", "antrum"]
    files = [finding[kind] for kind in ("photo", "activation", "occlusion", "clip")]
    for file in (*files, finding["similar"][0]["photo"], later["characterisations"][0]["heat_map"]):
        assert page.with_name(file).stat().st_size > 3000
        assert f'src="{file}"' in page.read_text()
    assert "&lt;red&gt;" in page.read_text()
    assert "<red>" not in page.read_text()


def test_another_packs_maps_are_not_passed_off_as_the_exams(box, tmp_path):
    options, (exam, _), _ = box
    (finding,) = json_of("explain", exam["id"], "--out", tmp_path, *options[:2])["findings"]
    assert (bool(finding["photo"]), finding["activation"], finding["occlusion"]) == (
        True,
        None,
        None,
    )
    assert "another pack" in (tmp_path / exam["id"] / "explanation.html").read_text()


def test_both_maps_are_hottest_on_the_lesion(settings):
    engine = start_networks(load_pack(bundled.STARTER_PACK), settings).engine
    photo = phantom(18, 18.04)[0][10:710, 400:1224]
    left, top, right, bottom = (np.subtract(TRUTH["polyp_boxes"]["540"], (400, 10) * 2)) / (
        (824, 700) * 2
    )
    for heat in (
        activation_map(engine, photo, "polyp"),
        occlusion_map(engine, photo, "polyp", (left, top, right, bottom)),
    ):
        x, y = (np.array(cv2.minMaxLoc(heat)[3]) + 0.5) / len(heat)
        assert (left < x < right, top < y < bottom, heat.max() > 0.3) == (True, True, True)
        assert np.median(heat) < 0.1
    assert occlusion_map(engine, photo, "polyp", (0, 0, 0.02, 0.02)) is None


def test_an_export_holds_the_clip_and_the_heat_map(box, tmp_path):
    options, (exam, _), _ = box
    (path,) = map(Path, json_of("export", exam["id"], "--out", tmp_path, *options))
    document = json.loads(path.read_text())
    assert path.with_name(document["characterisations"][0]["heat_map"]).exists()
    (finding,) = document["findings"]
    (clip,) = (row for row in document["attachments"] if row["file"] == finding["clip"])
    assert clip["time_s"] < finding["time_s"] - 0.5 < clip["time_s"] + clip["duration_s"] - 1
    with av.open(str(path.with_name(finding["clip"]))) as video:
        assert 1.5 < video.duration / av.time_base < 3


def test_a_replayed_biopsy_is_logged(box, tmp_path):
    *_, clip = box
    (exam,) = json_of("replay", clip, "--data-dir", tmp_path, "--suspend", 3, 9.5)["exams"]
    assert (exam["findings"], [pause["cause"] for pause in exam["pauses"]]) == ([], ["suspended"])
    assert "suspended for 6 s" in gastrowatch("exams", exam["id"], "--data-dir", tmp_path).stdout
    assert "must end after" in gastrowatch("replay", clip, "--suspend", 7, 0).stderr
