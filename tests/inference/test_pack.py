import codecs
import json
import os
from collections import Counter

import numpy as np
import onnx
import pytest

from appliance.commissioning.doctor import check_pack
from appliance.errors import UserError
from appliance.files import sha256
from appliance.inference.backend import CpuBackend
from appliance.inference.cpu_rewrite import unsign_activations
from appliance.inference.golden import GOLDEN, TOLERANCE
from appliance.inference.installing import install_pack
from appliance.inference.manifest import LIVE_GRAPH, ClassEvidence, Evidence
from appliance.inference.networks import start_networks
from appliance.inference.pack import load_pack, read_pack
from appliance.settings.documents import Document
from appliance.settings.reading import load_settings
from appliance.system.onnx_runtime import cpu_session
from tests.fakes import FORMAT_1_PACK, ListSource, exams, gastrowatch, golden_error, run, small
from tests.inference.packs import STARTER, edit, forge


def evidence(lower=0.95, recall=0.9, groups=60, patients=60, **classes):
    return Evidence(
        frames=99, groups=groups, patients=patients, precision=0.99, precision_interval=(lower, 1),
        recall=recall, recall_interval=(0, 1),
        classes={n: ClassEvidence(frames=f, right=r, wrong=w) for n, (f, r, w) in classes.items()},
    )  # fmt: skip


@pytest.mark.parametrize(
    ("figures", "grade"),
    [
        ({"lower": 0.9, "recall": 0.85, "patients": 50}, "validated"),
        ({"lower": 0.899}, "experimental"),
        ({"recall": 0.849}, "experimental"),
        ({"patients": 49}, "experimental"),
        ({"lower": 0.7, "recall": 0.5, "groups": 20}, "experimental"),
        ({"lower": 0.699}, "off"),
        ({"recall": 0.499}, "off"),
        ({"groups": 19, "patients": 19}, "off"),
    ],
)
def test_grades(figures, grade):
    assert evidence(**figures).grade == grade


def test_a_class_that_is_mostly_wrong_or_never_held_out_is_off():
    found = evidence(body=(9, 8, 1), fundus=(9, 2, 3), antrum=(0, 0, 0), incisura=(3, 1, 1))
    assert found.classes_on == ["body", "incisura"]


def test_the_cpu_runs_it_as_integer_kernels(tmp_path):
    model = onnx.load_from_string(STARTER.graphs[LIVE_GRAPH])
    convolutions = sum(node.op_type == "Conv" for node in model.graph.node)
    unsign_activations(model)
    cpu_session(model.SerializeToString(), 1, optimised=tmp_path / "run.onnx")
    kernels = Counter(node.op_type for node in onnx.load(tmp_path / "run.onnx").graph.node)
    assert kernels["QLinearConv"] >= 0.8 * convolutions


@pytest.mark.parametrize("name", [LIVE_GRAPH, "live.fp16.onnx"])
def test_each_graph_gives_the_golden_outputs(name):
    backend = CpuBackend((STARTER.folder / name).read_bytes())
    assert golden_error(backend, (STARTER.folder / GOLDEN).read_bytes()) < TOLERANCE


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda pack: (pack / LIVE_GRAPH).write_bytes(STARTER.graphs[LIVE_GRAPH][:-9]), "hash"),
        (lambda pack: (pack / LIVE_GRAPH).unlink(), LIVE_GRAPH),
        (lambda pack: (pack / "manifest.json").write_text("{"), "manifest.json"),
        (lambda pack: edit(pack, format=3), "format"),
        (lambda pack: edit(pack, sites=["antrum", "bulb"]), "site class bulb"),
        (lambda pack: edit(pack, sites=["antrum", "other"]), "damaged.*site classes"),
        (lambda pack: edit(pack, thresholds={}), "no threshold"),
        (lambda pack: edit(pack, files={"../secret": ""}), "files"),
        (lambda pack: edit(pack, input_size=128), "damaged.*input_size"),
        (lambda pack: forge(pack, LIVE_GRAPH, b"not a graph"), "install the pack again"),
    ],
)
def test_damage_is_named(copy, settings, damage, cause):
    damage(copy)
    with pytest.raises(UserError, match=cause):
        start_networks(load_pack(copy), settings)


def test_an_installed_pack_is_the_active_one_and_a_bad_one_changes_nothing(copy, settings):
    edit(copy, name="ours")
    os.mkfifo(copy / "endless")
    install_pack(copy, settings)
    installed = install_pack(copy, settings)
    with np.load(copy / GOLDEN) as golden:
        np.savez(copy / GOLDEN, **{**golden, "site": -golden["site"]})
    forge(copy, GOLDEN, (copy / GOLDEN).read_bytes())
    with pytest.raises(UserError, match="golden"):
        install_pack(copy, settings)
    assert load_pack(load_settings(data_dir=settings.data_dir).pack).title == installed.title
    assert installed.manifest.name == "ours"
    assert {f.name for f in installed.folder.iterdir()} == {
        f.name for f in STARTER.folder.iterdir()
    }


def test_a_pack_that_is_all_off_needs_force_fails_doctor_and_is_undone_at_once(copy, settings):
    evidence = STARTER.manifest.model_dump(mode="json")["evidence"]
    edit(copy, evidence={name: found | {"groups": 1} for name, found in evidence.items()})

    def run_command(*arguments):
        return gastrowatch(*arguments, "--data-dir", settings.data_dir)

    assert "every output of the pack" in run_command("engines", "install", copy).stderr
    assert load_settings(data_dir=settings.data_dir).pack == STARTER.folder
    assert run_command("engines", "install", copy, "--force").returncode == 0
    checked = check_pack(load_settings(data_dir=settings.data_dir))
    assert (checked.status, checked.remedy) == (
        "failed",
        "run `gastrowatch engines install starter`",
    )
    assert run_command("engines", "install", "starter").returncode == 0
    assert check_pack(load_settings(data_dir=settings.data_dir)).status == "passed"


def test_a_pack_of_format_1_still_installs_and_runs(settings):
    with pytest.raises(UserError, match="presence would go from experimental to off"):
        install_pack(FORMAT_1_PACK, settings)
    manifest = install_pack(FORMAT_1_PACK, settings, force=True).manifest
    assert (manifest.format, manifest.grades["presence"]) == (1, "off")
    run(load_settings(data_dir=settings.data_dir), ListSource(small(1, 12)[::3], 10))
    (exam,) = exams(settings)
    assert list(exam["seen_at_s"]) == ["oesophagus", "body"]


class Listed(Document):
    files: dict[str, str]


def test_any_kind_of_pack_is_read_and_checked(tmp_path):
    (folder := tmp_path / "pack").mkdir()
    manifest = json.dumps({"files": {"tiles.onnx": sha256(b"graph")}}).encode()
    (folder / "manifest.json").write_bytes(codecs.BOM_UTF8 + manifest)
    (folder / "tiles.onnx").write_bytes(b"graph")
    assert read_pack(folder, Listed).files == {"tiles.onnx": b"graph"}
    (folder / "tiles.onnx").rename(tmp_path / "outside")
    os.mkfifo(folder / "tiles.onnx")
    with pytest.raises(UserError, match="not a plain file"):
        read_pack(folder, Listed)
    (folder / "manifest.json").write_bytes(manifest.replace(b"tiles.onnx", b"../outside"))
    with pytest.raises(UserError, match="not a file's name"):
        read_pack(folder, Listed)


@pytest.mark.parametrize(
    ("name", "limit_mb"), [(LIVE_GRAPH, 500), ("manifest.json", 1), ("README.md", 500)]
)
def test_an_oversized_pack_is_refused_before_it_is_read(copy, settings, name, limit_mb):
    os.truncate(copy / name, 10**12)  # sparse, and far more than could be read
    with pytest.raises(UserError, match=f"over the limit of {limit_mb} MB"):
        install_pack(copy, settings)
