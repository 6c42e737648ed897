"""One graph on each backend. The GPU is a stand-in; test_hardware.py has the real one."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx.parser
import onnxruntime
import pytest
from hypothesis import HealthCheck, given, strategies
from hypothesis import settings as searching

from appliance.inference.backend import BackendError
from appliance.inference.backend_factory import start_backend
from appliance.settings.documents import read_toml
from tests.inference.packs import configured

ON_GPU = ["tensorrt", "cuda"]
STEP = np.arange(3, dtype=np.float32)[None]


def graph_of(factor=2, rows="1", operator="Mul"):
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 18]>
        ring (float[{rows}, 3] step, float[1, 4, 3] past)
        => (float[1, 3] memory, float[1, 4, 3] seen)
        <float factor = {{{factor}}}> {{
            memory = {operator}(step, factor)
            seen = Neg(past)
        }}""")
    return model.SerializeToString()


@pytest.fixture
def start(settings):
    def start(backend, graph=None):
        inference = configured(settings, backend=backend).inference
        started = start_backend(graph or graph_of(), inference, settings.plan_dir)
        started.clear("past")
        return started

    return start


def doubles(backend):
    memory = backend.run(step=STEP)["memory"]
    backend.close()
    return memory.tolist() == [[0, 2, 4]]


@pytest.mark.parametrize("name", ["cpu", *ON_GPU])
@searching(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(moves=strategies.lists(strategies.sampled_from([0, 1, 2, 3, "run", "clear"]), max_size=12))
def test_a_ring_holds_what_was_kept_and_outputs_outlive_their_run(gpu, start, name, moves):
    backend, ring, runs = start(name), np.zeros((1, 4, 3)), []
    for number, move in enumerate([*moves, "run"]):
        runs.append((backend.run(step=STEP + number), 2 * (STEP + number), -ring))
        if move == "clear":
            backend.clear("past")
            ring[:] = 0
        elif move != "run":
            backend.keep("memory", "past", move)
            ring[0, move] = 2 * (STEP + number)
    backend.close()
    for outputs, memory, seen in runs:
        assert np.array_equal(outputs["memory"], memory)
        assert np.array_equal(outputs["seen"], seen)


@pytest.mark.parametrize("version", ["10.3.0", "11.4.0.106"])
def test_a_frame_is_one_launch_and_one_wait_and_the_ring_stays_on_the_device(
    gpu, start, monkeypatch, version
):
    from tests.inference.fake_runtimes import install_tensorrt

    install_tensorrt(monkeypatch, gpu, version)
    backend = start("tensorrt")
    gpu.calls.clear(), gpu.copied.clear()
    backend.run(step=STEP)
    assert gpu.calls == {"cudaMemcpyAsync": 1, "cudaGraphLaunch": 1, "cudaStreamSynchronize": 1}
    backend.keep("memory", "past", 1)
    assert doubles(backend)
    assert (gpu.copied["HostToDevice"], gpu.copied["DeviceToDevice"]) == (24, 12)


def test_a_graph_that_cannot_be_captured_still_runs(gpu, start, capsys):
    gpu.trt.refuses = {"capture"}
    assert doubles(start("tensorrt"))
    assert "without a CUDA graph" in capsys.readouterr().err


@pytest.mark.parametrize("name", ON_GPU)
def test_misuse_is_an_error_and_never_a_stray_write(gpu, start, name):
    backend = start(name)
    for inputs in ({}, {"step": STEP[0]}, {"step": STEP.astype(float)}, {"step": STEP, "x": STEP}):
        with pytest.raises(ValueError, match="step"):
            backend.run(**inputs)
    with pytest.raises(IndexError):
        backend.keep("memory", "past", 4)
    with pytest.raises(ValueError, match="does not fit"):
        backend.keep("seen", "past", 3)
    assert doubles(backend)
    backend.close()
    with pytest.raises(BackendError, match="closed"):
        backend.run(step=STEP)
    with pytest.raises(BackendError, match="step has no fixed shape"):
        start(name, graph_of(rows="N"))


@pytest.mark.parametrize("name", ON_GPU)
def test_a_refusal_of_any_one_call_leaves_nothing_on_the_device(gpu, settings, name):
    inference, refused = configured(settings, backend=name).inference, 0
    while (gpu.calls_until_refusal or 0) <= 0:
        gpu.calls_until_refusal, refused = refused, refused + 1
        try:
            start_backend(graph_of(), inference, settings.plan_dir).close()
        except BackendError as error:
            assert "cudaErrorMemoryAllocation" in str(error)  # noqa: PT017
        assert not gpu.held
    assert refused > 10


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("runtime", "cannot start .*driver's CUDA"),
        ("cuda", "cannot start .*driver's CUDA"),
        ("build", "cannot build a plan"),
        ("load", "cannot load the plan"),
        ("context", "cannot make a context .*memory"),
        ("run", r"cannot run the plan .*delete .*\.plan to rebuild"),
    ],
)
def test_tensorrts_nones_become_a_line_with_its_own_reason(gpu, start, step, words):
    gpu.trt.refuses = {step}
    with pytest.raises(BackendError, match=words) as caught:
        start("tensorrt")
    assert f"(Error Code 2: no {step});" in str(caught.value)


def test_tensorrt_names_an_operator_that_it_cannot_read(gpu, start):
    with pytest.raises(BackendError, match=r"cannot read the graph \(Mean is not supported\)"):
        start("tensorrt", graph_of(operator="Mean"))


def test_a_plan_is_built_once_for_each_graph_gpu_and_version(gpu, start, monkeypatch, settings):
    from tests.inference.fake_runtimes import install_tensorrt

    for _ in range(2):
        for gpu.name in ("Orin", "Thor"):
            assert doubles(start("tensorrt"))
            assert not doubles(start("tensorrt", graph_of(3)))
    older = install_tensorrt(monkeypatch, gpu, "10.3.0")
    assert doubles(start("tensorrt"))
    assert (gpu.trt.built, older.built) == (4, 1)
    for factor in range(20):
        start("tensorrt", graph_of(factor)).close()
    assert len(list(settings.plan_dir.iterdir())) == 16


def recorded(**changes):
    def change(content):
        heading, plan = content.split(b"\n", 1)
        assert changes.keys() < json.loads(heading).keys()
        return json.dumps(json.loads(heading) | changes).encode() + b"\n" + plan

    return change


@pytest.mark.parametrize(
    "damage",
    [
        recorded(tensorrt="10.3.0"),
        recorded(gpu="Thor (compute 11.0)"),
        recorded(graph="0" * 64),
        lambda content: content[:-1],
        lambda content: content.replace(b"Orin\n", b"Thor\n"),
        lambda content: b"",
    ],
)
def test_a_stale_or_cut_plan_is_rebuilt_and_never_loaded(gpu, start, settings, capsys, damage):
    start("tensorrt").close()
    (plan,) = settings.plan_dir.iterdir()
    whole = plan.read_bytes()
    plan.write_bytes(damage(whole))
    assert doubles(start("tensorrt"))
    assert (gpu.trt.built, plan.read_bytes()) == (2, whole)
    assert "The stored plan is unusable. Building" in capsys.readouterr().err


def test_a_whole_plan_that_tensorrt_refuses_is_rebuilt(gpu, start):
    start("tensorrt").close()
    gpu.trt.built, gpu.trt.refuses = 0, {"old"}
    assert doubles(start("tensorrt"))
    assert gpu.trt.built == 1


def test_a_plan_that_cannot_be_kept_is_still_used(gpu, start, settings, capsys):
    settings.data_dir.mkdir()
    settings.plan_dir.touch()
    assert doubles(start("tensorrt"))
    assert "Cannot keep the plan" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("failure", "words"), [("raises", "assigned to the CPU"), ("hides", "chose CPUExecution")]
)
def test_cuda_that_is_listed_but_does_not_work_never_runs_on_the_cpu(
    gpu, start, capsys, failure, words
):
    gpu.provider.failure = failure
    with pytest.raises(BackendError, match=f"{words}.*; install an onnxruntime-gpu"):
        start("cuda")
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "versions", "words"),
    [
        ("tensorrt", {"driver": 0}, "no NVIDIA driver"),
        ("tensorrt", {"driver": 12060}, r"CUDA 13 .* has CUDA 12\.6; install 'cuda-bindings==12"),
        ("cuda", {"driver": 12060, "bindings": 12090}, r"onnxruntime-gpu is for CUDA 13 .* 12\.6"),
    ],
)
def test_a_driver_that_is_missing_or_too_old_is_named(gpu, start, name, versions, words):
    vars(gpu).update(versions)
    with pytest.raises(BackendError, match=words):
        start(name)


def test_a_runtime_that_is_missing_or_too_old_is_named(gpu, start, monkeypatch):
    gpu.trt.__version__ = "8.6.2"
    with pytest.raises(BackendError, match=r"8\.6\.2 is too old"):
        start("tensorrt")
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    with pytest.raises(BackendError, match="tensorrt extra"):
        start("tensorrt")
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    with pytest.raises(BackendError, match="cuda-bindings is missing"):
        start("cuda")
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(BackendError, match="built without CUDA"):
        start("cuda")


def test_both_onnx_runtimes_at_once_are_named(gpu, start, monkeypatch, tmp_path):
    for name in ("onnxruntime", "onnxruntime_gpu"):
        (folder := tmp_path / f"{name}-1.23.0.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: 1.23.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(BackendError, match=r"both installed.*uninstall both"):
        start("cuda")


def test_a_wheel_for_another_cudnn_is_named(gpu, start, monkeypatch, tmp_path):
    """A real library, edited to link against a cuDNN that no box has."""
    real = Path(onnxruntime.__file__).parent / "capi" / "libonnxruntime_providers_shared.so"
    (tmp_path / "capi").mkdir()
    provider = Path(shutil.copy(real, tmp_path / "capi" / "libonnxruntime_providers_cuda.so"))
    provider.write_bytes(provider.read_bytes().replace(b"libstdc++.so.6", b"libcudnn.so.2\0"))
    monkeypatch.setattr(onnxruntime, "__file__", os.fspath(tmp_path / "__init__.py"))
    monkeypatch.setattr("ctypes.util.find_library", {"cudnn": "libcudnn.so.9"}.get)
    with pytest.raises(
        BackendError, match=r"needs libcudnn\.so\.2 and this box has libcudnn\.so\.9"
    ):
        start("cuda")


def test_installing_us_never_replaces_a_vendors_runtime():
    project = read_toml(Path(__file__).parents[2] / "pyproject.toml")["project"]
    assert not [name for name in project["dependencies"] if name.startswith(("onnxr", "tensorrt"))]
    for name in project["optional-dependencies"].get("tensorrt", []):
        assert "x86_64" in name or not name.startswith(("onnxr", "tensorrt"))
