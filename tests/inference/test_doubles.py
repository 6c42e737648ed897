"""Holds the stand-in GPU to the real bindings, and the pack's graphs to TensorRT's rules."""

import inspect
import os
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from appliance.inference.cpu_rewrite import unsign_activations
from appliance.inference.manifest import ATTENTION_GRAPH
from tests.inference.packs import STARTER
from tests.inference.tensorrt_rules import breaches

RUNNING = ("ILogger", "Runtime", "ICudaEngine", "IExecutionContext", "MemoryPoolType")
BUILDING = (
    "Builder", "IBuilderConfig", "OnnxParser", "ParserError", "NetworkDefinitionCreationFlag",
)  # fmt: skip


def arities(function):
    """How many arguments each overload may be given, by the signatures in its docstring."""
    counts = set()
    for listed in re.findall(
        rf"^(?:\d\. )?{function.__name__}\(([^*].*?|)\)", function.__doc__, re.M
    ):
        given = [argument for argument in listed.split(", ") if argument]
        counts |= set(range(sum("=" not in argument for argument in given), len(given) + 1))
    return counts


def assert_alike(double, real, classes):
    for name in classes:
        ours, theirs = getattr(double, name), getattr(real, name)
        for member, value in getattr(ours, "__members__", vars(ours)).items():
            if member == "__init__" and name in ("ICudaEngine", "IExecutionContext"):
                continue  # only TensorRT makes these
            if inspect.isfunction(value):
                count = len(inspect.signature(value).parameters)
                assert count in arities(getattr(theirs, member)), (name, member)
            elif not member.startswith("_"):
                assert hasattr(theirs, member), (name, member)
    for severity in double.ILogger.Severity:
        assert int(getattr(real.ILogger.Severity, severity.name)) == severity


def test_the_double_has_the_lean_bindings_names(gpu):
    lean = pytest.importorskip(
        "tensorrt_lean_bindings", reason="TensorRT's lean bindings are absent"
    )
    assert_alike(gpu.trt, lean, RUNNING)


def test_a_real_runtime_that_cannot_reach_cuda_is_a_line_and_no_crash():
    """The stand-in device is there, but the real library finds none."""
    pytest.importorskip("tensorrt_lean_bindings", reason="TensorRT's lean bindings are absent")
    program = """if True:
        import pathlib, sys, pytest, tensorrt_lean_bindings
        from appliance.inference.tensorrt_backend import BackendError, TensorRtBackend
        from tests.inference.fake_cuda import FakeCuda
        sys.modules["tensorrt"] = tensorrt_lean_bindings
        FakeCuda().install(pytest.MonkeyPatch())
        try:
            TensorRtBackend(sys.stdin.buffer.read(), pathlib.Path("unused"))
        except BackendError as error:
            print(error)
    """
    said = subprocess.check_output(
        [sys.executable, "-c", program],
        input=STARTER.graphs[ATTENTION_GRAPH],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
    )
    assert re.search(r"cannot start \(.*CUDA.*; install a TensorRT", said.decode())


@pytest.mark.gpu
def test_the_double_has_the_builders_names(monkeypatch):
    real = pytest.importorskip("tensorrt", reason="the full TensorRT is not installed")
    from tests.inference.fake_runtimes import install_tensorrt

    double = install_tensorrt(monkeypatch, None, real.__version__)
    assert_alike(double, real, RUNNING + BUILDING)
    flags = (trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED for trt in (double, real))
    assert len(set(map(int, flags))) == 1


def test_the_double_has_cudas_calls():
    runtime = pytest.importorskip("cuda.bindings.runtime", reason="cuda-bindings is not installed")
    from tests.inference.fake_cuda import FakeCuda

    calls = {name: call for name, call in inspect.getmembers(FakeCuda()) if name.startswith("cuda")}
    assert len(calls) > 15
    for name, call in calls.items():
        assert len(inspect.signature(call).parameters) in arities(getattr(runtime, name)), name
    assert vars(FakeCuda().cudaGetDeviceProperties(0)).keys() <= set(dir(runtime.cudaDeviceProp))


@pytest.mark.parametrize("name", STARTER.graphs)
def test_each_graph_keeps_tensorrts_rules(name):
    assert breaches(STARTER.graphs[name]) == []


def with_constant(role, change):
    def spoil(model):
        node = next(n for n in model.graph.node if n.op_type == "QuantizeLinear")
        tensor = next(t for t in model.graph.initializer if t.name == node.input[role])
        value = np.array(change(numpy_helper.to_array(tensor)))
        tensor.CopyFrom(numpy_helper.from_array(value, tensor.name))

    return spoil


def on_another_axis(model):
    for node in model.graph.node:
        if node.op_type == "DequantizeLinear" and node.attribute:
            node.attribute[0].i ^= 1


@pytest.mark.parametrize(
    ("spoil", "rule"),
    [
        (unsign_activations, "an int8 zero point"),
        (with_constant(2, lambda zero: zero + np.int8(1)), "a zero point of 0"),
        (with_constant(1, np.negative), "a positive scale"),
        (with_constant(1, lambda scale: np.tile(scale, 4)), "per tensor"),
        (on_another_axis, "by output channel"),
    ],
)
def test_the_rules_catch_what_tensorrt_would(spoil, rule):
    spoil(model := onnx.load_from_string(STARTER.graphs[ATTENTION_GRAPH]))
    assert rule in " ".join(breaches(model.SerializeToString()))
