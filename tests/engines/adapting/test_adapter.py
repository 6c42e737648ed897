import shutil

import cv2
import numpy as np
import onnx.parser
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("torch", reason="the train extra is not installed")

from appliance import bundled
from appliance.errors import UserError
from appliance.inference.backend import CpuBackend
from appliance.inference.class_agreement import key_frames
from appliance.inference.heads import decode, decode_lesions, softmax
from appliance.inference.installing import install_pack, return_to_previous, return_to_starter
from appliance.inference.manifest import LIVE_GRAPH, Adaptation, Comparison
from appliance.inference.networks import start_networks
from appliance.inference.pack import load_pack
from appliance.settings.reading import load_settings
from engines.adapting import new_graphs
from engines.adapting.adapted_card import summary
from engines.adapting.adapter import Adapter, Options
from engines.adapting.detector import as_part, read_detector
from engines.adapting.joining import JoinedGraph
from engines.training.runs import write_manifest
from tests.engines.adapting.test_labelled import named, put
from tests.fakes import mucosa

STARTER = load_pack(bundled.STARTER_PACK)
UNTOUCHED = ("view", "light", "familiarity", "embedding")


@pytest.fixture(autouse=True)
def _few_pictures(monkeypatch):
    monkeypatch.setattr(new_graphs, "_FEWEST_COMPARED", 8)
    monkeypatch.setattr(new_graphs, "key_frames", lambda side: key_frames(side)[:2])


def outputs(pack):
    backend = CpuBackend(pack.graphs[LIVE_GRAPH])
    return [backend.run(picture=batch) for batch in key_frames(256)]


def spotted(root, patient, rng):
    """A green square on mucosa, with its box."""
    picture, (x, y) = cv2.resize(mucosa(rng.uniform(3, 19)), (256, 256)), rng.integers(1, 6, 2) * 32
    picture[y : y + 32, x : x + 32] = 40, 220, 40
    put(root, f"boxes/{patient}_1.png", pixels=picture)
    (root / f"boxes/{patient}_1.txt").write_text(f"0 {(x + 16) / 256} {(y + 16) / 256} .125 .125")


def detector(path, listed=False, **about):
    """A real detector of green, in the form of Ultralytics' export. Its class 1 never fires."""
    steps = np.arange(8) * 16 + 8
    places = np.float32([np.tile(steps, 8), steps.repeat(8), [16] * 64, [16] * 64])[None]
    if listed:
        places = np.concatenate([places[:, :2] - 8, places[:, :2] + 8], 1)
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        detector (float[batch, 3, height, width] images) => (float[a, b, c] output0)
        <float[1, 3, 1, 1] green = {{-12, 12, 0}}, float[1] bias = {{-4}},
            int64[3] row = {{1, 1, 64}}>
        {{
            cells = AveragePool<kernel_shape = [16, 16], strides = [16, 16]>(images)
            logits = Conv(cells, green, bias)
            chances = Sigmoid(logits)
            scores = Reshape(chances, row)
            zeros = Sub(scores, scores)
            columns = Concat<axis = 1>(places, scores, zeros)
            output0 = Transpose<perm = {[0, 2, 1] if listed else [0, 1, 2]}>(columns)
        }}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(places, "places"))
    usual = {"names": "{0: 'Spot', 1: 'bubble'}", "imgsz": "[128, 128]", "license": "AGPL-3.0"}
    onnx.helper.set_model_props(model, usual | about)
    onnx.save(model, path)
    return path


def test_two_stills_a_class_train_with_a_warning_and_nothing_else_drifts(tmp_path, settings):
    for number, patient in enumerate(named(0, 2)):
        for region, time_s in (("oesophagus", 4), ("duodenum", 19)):
            put(
                tmp_path / "labels", f"{region}/{patient}_1.jpg", pixels=mucosa(time_s + number / 2)
            )
        spotted(tmp_path / "labels", patient, np.random.default_rng(number))
    (tmp_path / "labels/boxes/classes.txt").write_text("neoplasia")
    adapted = Adapter(
        tmp_path / "labels", STARTER.folder, tmp_path / "unit", Options(steps=2)
    ).adapt()
    pack, words = load_pack(tmp_path / "unit"), " ".join(summary(adapted))
    assert "duodenum has only 2 stills" in " ".join(adapted.warnings)
    assert "earns no grade for regions, neoplasia" in words
    assert "experimental needs 20 more held-out patients (label about 100)" in words
    assert (pack.manifest.lesions, len(pack.manifest.adaptation.learnt_from)) == (
        ("polyp", "neoplasia"), 2
    )  # fmt: skip
    assert pack.manifest.evidence == {
        n: STARTER.manifest.evidence[n] for n in ("polyp", "presence")
    }
    for old, new in zip(outputs(STARTER), outputs(pack), strict=True):
        assert all(np.array_equal(old[name], new[name]) for name in UNTOUCHED)
        assert np.array_equal(old["scores"][0, 0], new["scores"][0, 0])
        assert np.array_equal(old["extents"][0, :4], new["extents"][0, :4])
    seen = cv2.cvtColor(cv2.resize(mucosa(19), (256, 256)), cv2.COLOR_BGR2RGB)[None]
    assert (
        "duodenum"
        in decode(CpuBackend(pack.graphs[LIVE_GRAPH]).run(picture=seen), pack.manifest).regions
    )
    with pytest.raises(UserError, match="regions would go from experimental to off"):
        install_pack(pack.folder, settings)
    install_pack(pack.folder, settings, force=True)
    half = settings.inference.model_copy(update={"precision": "fp16"})
    start_networks(pack, settings.model_copy(update={"inference": half})).close()


def test_an_imported_detector_is_graded_on_the_units_patients_like_any_other(tmp_path, settings):
    rng = np.random.default_rng(0)
    for patient in [*named(0, 27), *named(1, 3), *named(2, 2)]:
        spotted(tmp_path / "labels", patient, rng)
    (tmp_path / "labels/boxes/classes.txt").write_text("spot")
    options = Options({"spot": "polyp", "bubble": ""}, detector(tmp_path / "best.onnx"))
    Adapter(tmp_path / "labels", STARTER.folder, tmp_path / "unit", options).adapt()
    pack = install_pack(tmp_path / "unit", settings)
    compared, evidence = pack.manifest.adaptation.comparison["polyp"], pack.manifest.evidence
    assert (compared.new, compared.old < 0.5, evidence["polyp"].precision) == (1, True, 1)
    assert (evidence["regions"], pack.manifest.grades["polyp"]) == (
        STARTER.manifest.evidence["regions"], "experimental"
    )  # fmt: skip
    assert "AGPL-3.0" in pack.manifest.licence
    assert len(pack.graphs[LIVE_GRAPH]) < 0.7 * len(
        STARTER.graphs[LIVE_GRAPH]
    )  # the old branch went


def test_an_end_to_end_detector_gives_the_same_box(tmp_path):
    path = detector(tmp_path / "best.onnx", listed=True, end2end="True")
    part = as_part(read_detector(path, {"spot": "polyp", "bubble": "neoplasia"}), 256)
    picture = np.zeros((1, 256, 256, 3), np.uint8)
    picture[0, 64:96, 160:192, 1] = 255
    found = CpuBackend(part.graph.SerializeToString()).run(picture=picture)
    (lesion,) = decode_lesions(found, part.classes)
    assert (lesion.label, np.multiply(lesion.box, 256).round().tolist()) == (
        "polyp",
        [160, 64, 192, 96],
    )


@pytest.mark.parametrize(
    ("about", "cause"),
    [
        ({}, "the class 'Spot'.*--rename"),
        ({"task": "pose"}, "a model for pose"),
        ({"names": "__import__('os')"}, "not Ultralytics' ONNX export"),
        ({"names": "{0: 'polyp', 1: 'neoplasia', 2: 'barretts'}"}, "not boxes of its classes"),
    ],
)
def test_a_detector_that_does_not_fit_is_named(tmp_path, about, cause):
    with pytest.raises(UserError, match=cause):
        read_detector(detector(tmp_path / "best.onnx", **about), {})


def constant_sites(logits, others=()):
    names = ", ".join(f"float[1, 1] {name}" for name in others)
    values = ", ".join(f"{logit:.3f}" for logit in logits)
    text = f"""<ir_version: 8, opset_import: ["" : 18]>
        g (uint8[1, 1] picture) => (float[1, {len(logits)}] site{", " * bool(others)}{names})
        <float[1, {len(logits)}] logits = {{{values}}}> {{
            site = Identity(logits) {" ".join(f"{n} = Cast<to = 1>(picture)" for n in others)} }}"""
    return onnx.parser.parse_model(text).SerializeToString()


LOGITS = st.lists(st.integers(-6, 6), min_size=3, max_size=3)


@given(LOGITS, LOGITS, LOGITS)
def test_classes_with_no_labels_keep_their_chances_through_any_adapting(old, new, newer):
    first, taught = ("A1", "oesophagus", "other"), ("oesophagus", "duodenum", "pharynx")
    sites = (*first, *taught[1:])
    others = (*UNTOUCHED, "scores", "extents", "outlines", "features")

    def adapted(graph, logits, name):
        joined = JoinedGraph(graph, name)
        joined.replace_sites(constant_sites(logits), first, taught, sites, True, 1.0)
        return joined.finished()

    once = adapted(constant_sites(old, others), new, "a")
    twice = adapted(once, newer, "b")
    assert len(twice) <= len(once) + 50  # the first site part has gone
    for graph, logits in ((once, new), (twice, newer)):
        found = np.exp(CpuBackend(graph).run(picture=np.zeros((1, 1), np.uint8))["site"][0])
        was, now = softmax(np.float32(old)), softmax(np.float32(logits))
        assert found.sum() == pytest.approx(1, abs=1e-3)
        assert found[[0, 2]] == pytest.approx([was[0], was[2] * now[0]], abs=1e-3)


@pytest.mark.parametrize(
    ("names", "cause"),
    [(["body/a_1.jpg", "body/b_1.jpg"], "too little to teach"), ([], "no labelled picture")],
)
def test_too_little_is_refused_before_any_training(tmp_path, names, cause):
    put(tmp_path, *names)
    with pytest.raises(UserError, match=cause):
        Adapter(tmp_path, STARTER.folder, tmp_path / "unit", Options())


def test_a_few_boxes_never_cost_the_graded_polyp_model(tmp_path):
    for number, patient in enumerate(named(2, 3)):
        spotted(tmp_path, patient, np.random.default_rng(number))
        put(tmp_path, f"body/{patient}_2.jpg", f"antrum/{patient}_3.jpg")
    (tmp_path / "boxes/classes.txt").write_text("polyp")
    warnings = Adapter(tmp_path, STARTER.folder, tmp_path / "unit", Options()).warnings
    assert warnings[0].startswith("polyp stays as it was")


def test_a_pack_that_lost_the_comparison_needs_force_and_one_command_goes_back(tmp_path, settings):
    def active():
        return load_pack(load_settings(data_dir=settings.data_dir).pack).manifest.name

    def variant(name, new):
        compared = Comparison(measure="AP50", old=0.8, new=new, frames=9, patients=9)
        about = Adaptation(
            base="", comparison={"polyp": compared}, first_sites=(), lesion_weights=()
        )
        folder = shutil.copytree(STARTER.folder, tmp_path / name)
        write_manifest(
            STARTER.manifest.model_copy(update={"name": name, "adaptation": about}), folder
        )
        return folder

    with pytest.raises(UserError, match="none came before"):
        return_to_previous(settings)
    install_pack(variant("better", 0.9), settings)
    with pytest.raises(UserError, match=r"lost to the old pack for polyp, by 0\.700 to 0\.800"):
        install_pack(worse := variant("worse", 0.7), settings)
    install_pack(worse, settings, force=True)
    steps = (return_to_previous, return_to_previous, return_to_starter, return_to_previous)
    assert [step(settings) and active() for step in steps] == [
        "better",
        "worse",
        "starter",
        "worse",
    ]
