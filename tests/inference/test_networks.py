"""The starter pack through `start_networks`: its proof, the fallback list, and failing in use."""

import io
import json
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from appliance.capture.frame import Frame
from appliance.capture.screen import Screen
from appliance.capture.stills import ImageFolder
from appliance.cli.stills import analyse
from appliance.errors import UserError
from appliance.exam.observation import Signal
from appliance.inference.backend import BackendError, CpuBackend
from appliance.inference.backend_checks import BackendChecks
from appliance.inference.class_agreement import changed_class
from appliance.inference.golden import TOLERANCE, record_golden
from appliance.inference.heads import decode
from appliance.inference.installing import install_pack
from appliance.inference.manifest import GOLDEN, LIVE_GRAPH
from appliance.inference.networks import start_networks
from appliance.inference.pack import load_pack
from tests.fakes import exams, gastrowatch, golden_error, run
from tests.inference.packs import PICTURES, STARTER, configured, forge, miscalibrated

POLYP = cv2.copyMakeBorder(PICTURES[1][0, ..., ::-1], 20, 20, 90, 20, cv2.BORDER_CONSTANT)
PICTURE = Screen(None, 256).read_still(Frame(0, 0, POLYP, 0))


@pytest.fixture
def brief(monkeypatch):
    """The comparison of classes on a polyp's picture twice, which is the least that can fail."""
    monkeypatch.setattr(
        "appliance.inference.backend_checks.trial_pictures", lambda g, side: [g[1]] * 2
    )


@pytest.fixture
def still(tmp_path):
    cv2.imwrite(str(tmp_path / "polyp.png"), POLYP)
    return tmp_path / "polyp.png"


def polyps(networks, frames):
    seen = [networks.engine.observe(PICTURE, n / 10, networks.history) for n in frames]
    return [next(x.score for x in o.lesions if x.label == "polyp") for o in seen]


@pytest.mark.parametrize(("name", "precision"), [("tensorrt", "int8"), ("cuda", "fp16")])
def test_a_correct_gpu_passes_the_whole_proof_and_sees_what_the_cpu_does(
    gpu, settings, name, precision
):
    settings = configured(settings, over_time="attention")
    on_gpu = configured(settings, backend=name, precision=precision)
    with closing(start_networks(STARTER, on_gpu)) as networks:
        backend = networks.engine.backend
        assert (backend.name, backend.precision, networks.fault) == (name, precision, None)
        assert golden_error(backend, STARTER.golden) < TOLERANCE
        expected = polyps(start_networks(STARTER, settings), range(8))
        assert polyps(networks, range(8)) == pytest.approx(expected, abs=0.03)
        assert expected[0] > STARTER.manifest.thresholds["polyp"]


def test_a_correct_gpu_passes_where_signed_rounding_alone_is_past_the_tolerance():
    cpu, signed = (CpuBackend(STARTER.graphs[LIVE_GRAPH], signed=s) for s in (False, True))
    signed.name = "tensorrt"
    goldens = (record_golden(cpu, [PICTURES[0] // dimmer]) for dimmer in range(2, 12))
    golden = next(g for g in goldens if TOLERANCE < golden_error(signed, g) < 0.25)
    BackendChecks(replace(STARTER, golden=golden)).golden(signed)


def noisy(outputs):
    outputs["site"] *= 1.3


def blind(outputs):
    """Loses the polyp, yet moves the scores by too little for golden outputs to tell."""
    np.minimum(outputs["scores"], 0, out=outputs["scores"])


@pytest.mark.parametrize(
    ("harm", "words"),
    [(noisy, r"\d+% off its golden outputs"), (blind, "float graph on polyp in 2 of its 2")],
)
def test_fp16_is_offered_where_int8_misses_and_it_passes(gpu, brief, settings, harm, words):
    settings = configured(settings, backend="tensorrt")
    gpu.spoil = lambda precision, outputs: precision == "int8" and harm(outputs)
    with pytest.raises(UserError, match=f'INT8 on tensorrt.*{words}.*precision = "fp16"$'):
        start_networks(STARTER, settings)
    gpu.spoil = lambda precision, outputs: harm(outputs)
    with pytest.raises(UserError, match=r'backend = "cpu"$'):
        start_networks(STARTER, settings)


def test_attention_that_a_gpu_gets_wrong_is_refused(gpu, brief, settings):
    gpu.spoil = lambda precision, outputs: outputs.get("new_scores", np.ones(1)).fill(1)
    with pytest.raises(UserError, match=r"attention that is \d+% off"):
        start_networks(
            STARTER, configured(settings, backend="cuda", precision="fp16", over_time="attention")
        )


@pytest.mark.parametrize("factor", [0.5, 8])
def test_a_badly_calibrated_pack_is_not_installed_though_it_matches_itself(copy, settings, factor):
    forge(copy, LIVE_GRAPH, graph := miscalibrated(factor))
    forge(copy, GOLDEN, record_golden(CpuBackend(graph), PICTURES))
    with pytest.raises(UserError, match=r"departs from its float graph.*rebuild the pack"):
        install_pack(copy, settings)
    assert not settings.active_pack_link.exists()


def test_a_close_call_a_rare_change_or_a_class_that_is_off_condemns_nothing():
    read = decode(CpuBackend(STARTER.graphs[LIVE_GRAPH]).run(picture=PICTURES[1]), STARTER.manifest)

    def changed(*scores, label="polyp"):
        found, reference = (
            [replace(read, lesions=(replace(read.lesions[0], score=s, label=label),)) for s in side]
            for side in zip(*scores, strict=True)
        )
        return changed_class(STARTER.manifest, found, reference)

    assert not changed(*[(0.55, 0.65)] * 9)
    assert not changed(*[(0.1, 0.9)] * 9, label="neoplasia")
    assert not changed((0.1, 0.9), (0.1, 0.1))
    assert not changed(*[(0.1, 0.9)] * 2, *[(0.9, 0.9)] * 8)
    assert changed(*[(0.1, 0.9)] * 2, *[(0.1, 0.1)] * 99) == "polyp in 2 of its 2 pictures"
    assert changed(*[(0.9, 0.1)] * 3, *[(0.9, 0.9)] * 7) == "polyp in 3 of its 10 pictures"


def test_only_a_listed_fallback_runs_and_in_its_order(gpu, brief, settings):
    gpu.trt.refuses = {"runtime"}

    def started(*fallback):
        on_gpu = configured(settings, backend="tensorrt", fallback=fallback)
        with closing(start_networks(STARTER, on_gpu)) as networks:
            assert networks.fault == f"Running on {networks.engine.backend.name}, not tensorrt"
            assert "TensorRT 11.4.0 cannot start" in networks.cause
            return networks.engine.backend.name

    with pytest.raises(UserError, match="cannot start"):
        started()
    assert started("cuda", "cpu") == "cuda"
    gpu.provider.failure = "hides"
    assert started("cuda", "cpu") == "cpu"
    with pytest.raises(UserError, match=r"cannot start.*as a fallback, ONNX Runtime chose CPU"):
        started("cuda")


def test_an_exam_records_the_backend_that_really_ran(gpu, brief, settings, still):
    gpu.trt.refuses = {"runtime"}
    settings = configured(settings, backend="tensorrt", fallback=("cuda",), precision="fp16")
    run(settings, ImageFolder([still], None))
    (exam,) = exams(settings)
    assert (exam["backend"], exam["precision"]) == ("cuda", "fp16")


def test_a_gpu_that_is_not_there_is_one_line_and_a_failing_exit(tmp_path, still, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (config := tmp_path / "box.toml").write_text('[inference]\nbackend = "cuda"')
    result = gastrowatch("analyse", still, "--config", config, "--json")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert "cuda" in result.stderr.lower() or "NVIDIA" in result.stderr


def test_analyse_says_when_a_fallback_stands_in(gpu, tmp_path, still):
    gpu.driver = 0
    (config := tmp_path / "box.toml").write_text('inference = {backend="cuda", fallback=["cpu"]}')
    result = CliRunner().invoke(analyse, [str(still), "--config", str(config), "--json"])
    assert json.loads(result.stdout)["lesions"][0]["shown"]
    assert "Running on cpu, not cuda: there is no NVIDIA driver" in result.stderr


def test_a_failure_in_use_is_a_backend_error_and_leaves_no_trace(gpu, brief, settings):
    from tests.inference.fake_cuda import Status

    settings = configured(settings, backend="tensorrt", over_time="attention+smoothing")
    with closing(start_networks(STARTER, settings)) as networks:
        afresh, healthy = polyps(networks, range(2)), gpu.spoil
        for name in ("site", "features", "memory", "new_scores", None):
            if name:
                gpu.spoil = lambda _, outputs, n=name: outputs.get(n, np.ones(1)).fill(np.nan)
            else:
                gpu.fault = Status.cudaErrorIllegalAddress
            with pytest.raises(BackendError, match=name or "cudaErrorIllegalAddress"):
                polyps(networks, [2])
            networks.engine.observe(Signal.NONE, 0.3, networks.history)
            gpu.spoil, gpu.fault = healthy, None
            assert polyps(networks, range(2)) == afresh
        gpu.fault = Status.cudaErrorIllegalAddress  # closing must free all, even so


def test_finite_nonsense_gives_finite_boxes():
    outputs = dict(CpuBackend(STARTER.graphs[LIVE_GRAPH]).run(picture=PICTURES[1]))
    for extent in (-1e4, 1e4):
        outputs["extents"].fill(extent)
        assert np.isfinite([x.box for x in decode(outputs, STARTER.manifest).lesions]).all()


def archive(**arrays):
    np.savez_compressed(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        (GOLDEN, b"", "damaged: it has no golden.npz"),
        (GOLDEN, STARTER.golden[:-99], "damaged: golden.npz cannot be read"),
        (GOLDEN, archive(picture=PICTURES[0][:, :8]), "damaged: golden.npz cannot be read"),
        (LIVE_GRAPH, b"not a graph", "cpu backend failed.*install the pack again"),
    ],
    ids=["empty", "cut", "no outputs", "no graph"],
)
def test_a_pack_that_cannot_be_proved_is_refused(copy, settings, name, content, words):
    forge(copy, name, content)
    with pytest.raises(UserError, match=words):
        start_networks(load_pack(copy), settings)


def test_fp16_is_refused_of_a_pack_that_has_none(settings):
    pack = replace(STARTER, graphs={LIVE_GRAPH: STARTER.graphs[LIVE_GRAPH]})
    with pytest.raises(UserError, match=r'no live\.fp16\.onnx; set inference\.precision = "int8"'):
        start_networks(pack, configured(settings, precision="fp16"))
