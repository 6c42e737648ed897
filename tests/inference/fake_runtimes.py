"""TensorRT and ONNX Runtime's CUDA provider on a `FakeCuda`. Both really run the graph."""

import sys
import weakref
from enum import IntEnum
from functools import cache
from types import ModuleType, SimpleNamespace

import numpy as np
import onnx
import onnxruntime

from appliance.inference.backend import precision_of
from appliance.system.onnx_runtime import cpu_session
from tests.inference.fake_cuda import require
from tests.inference.tensorrt_rules import breaches

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


class Kernels:
    """Runs a graph over the fake device's addresses, through ONNX Runtime's real IO binding."""

    def __init__(self, graph):
        model = onnx.load_from_string(graph)
        self.session, self.precision = cpu_session(graph, 1), precision_of(model)
        self.outputs = [value.name for value in model.graph.output]
        self.forms = {
            value.name: (
                onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type),
                [side.dim_value for side in value.type.tensor_type.shape.dim],
            )
            for value in (*model.graph.input, *model.graph.output)
        }

    def run(self, gpu, addresses, forms):
        binding, outputs = self.session.io_binding(), {}
        for name, (dtype, shape) in forms.items():
            memory = gpu.bytes_at(addresses[name], int(np.prod(shape)) * np.dtype(dtype).itemsize)
            bind = binding.bind_output if name in self.outputs else binding.bind_input
            bind(name, "cpu", 0, dtype, shape, addresses[name])
            if name in self.outputs:
                outputs[name] = memory.view(dtype).reshape(shape)
        self.session.run_with_iobinding(binding)
        gpu.spoil(self.precision, outputs)


kernels_of = cache(Kernels)
breaches_of = cache(breaches)


def install_tensorrt(monkeypatch, gpu, version):
    trt = ModuleType("tensorrt")
    trt.__version__, trt.built, trt.refuses = version, 0, set()
    # Its bit differs between the versions, and 11 ignores it.
    typed = 1 if version.startswith("10.") else 0
    trt.NetworkDefinitionCreationFlag = IntEnum("Flag", {"STRONGLY_TYPED": typed})
    trt.MemoryPoolType = IntEnum("MemoryPoolType", {"WORKSPACE": 0})

    def stamp():
        return f"{version} {gpu.name}\n".encode()

    def refused(step, logger):
        if step in trt.refuses:
            logger.log(ILogger.Severity.WARNING, "a warning")
            logger.log(ILogger.Severity.ERROR, f"Error Code 2:\nno {step}")
        return step in trt.refuses

    class ILogger:
        Severity = IntEnum("Severity", {"INTERNAL_ERROR": 0, "ERROR": 1, "WARNING": 2})

        def __init__(self):
            self._ready = True

    class Builder:
        def __init__(self, logger):
            self._logger = logger

        def create_network(self, flags):
            return SimpleNamespace(flags=flags, graph=None)

        def create_builder_config(self):
            return IBuilderConfig()

        def build_serialized_network(self, network, config):
            require(network.graph, "nothing was parsed")
            require(network.flags == 1 << typed, "weakly typed, or with a flag of another meaning")
            if refused("build", self._logger):
                return None
            trt.built += 1
            return memoryview(stamp() + network.graph + b"end")

    class IBuilderConfig:
        def set_memory_pool_limit(self, pool, pool_size):
            require(isinstance(pool, trt.MemoryPoolType), "no such pool")

    class ParserError(str):
        def desc(self):
            return str(self)

    class OnnxParser:
        num_errors = 0

        def __init__(self, network, logger):
            self._network = network

        def parse(self, model):
            self._errors = breaches_of(model)
            self.num_errors = len(self._errors)
            self._network.graph = None if self._errors else model
            return not self._errors

        def get_error(self, index):
            return ParserError(self._errors[index])

    class Runtime:
        def __init__(self, logger):
            require(isinstance(logger, ILogger) and logger._ready, "the logger's base is not made")
            if refused("runtime", logger):
                raise TypeError("pybind11::init(): factory function returned nullptr")
            self._logger, self._unsound = weakref.ref(logger), refused("cuda", logger)
            if not self._unsound:
                gpu.owners.add(self)

        def deserialize_cuda_engine(self, plan):
            require(plan.startswith(stamp()) and plan.endswith(b"end"), "a foreign or cut plan")
            require(self._logger(), "the logger has gone")
            require(not self._unsound, "a runtime that was made without CUDA")
            if refused("load", self._logger()) or ("old" in trt.refuses and not trt.built):
                return None
            return ICudaEngine(self, kernels_of(plan[len(stamp()) : -3]))

    class ICudaEngine:
        def __init__(self, runtime, kernels):
            self._runtime, self._kernels = runtime, kernels
            gpu.owners.add(self)

        def create_execution_context(self):
            return None if refused("context", self._runtime._logger()) else IExecutionContext(self)

    class IExecutionContext:
        def __init__(self, engine):
            self._engine, self._addresses, self._warm = engine, {}, False
            gpu.owners.add(self)

        def set_tensor_address(self, name, memory):
            require(memory % 256 == 0, "an address that is not aligned")
            self._addresses[name] = memory
            return name in self._engine._kernels.forms

        def execute_async_v3(self, stream_handle):
            require(type(stream_handle) is int, "the stream is given as a number")
            stream, kernels = gpu.stream(stream_handle), self._engine._kernels
            addresses, alive = dict(self._addresses), weakref.ref(self)
            if stream.recording is not None and (not self._warm or "capture" in trt.refuses):
                stream.spoilt = True
                return False
            if addresses.keys() != kernels.forms.keys():
                return False

            def work():
                require(alive(), "the context has gone")
                kernels.run(gpu, addresses, kernels.forms)

            stream.put(work)
            self._warm = True
            gpu.calls["execute_async_v3"] += 1
            return not refused("run", self._engine._runtime._logger())

    for kind in (
        ILogger, Builder, IBuilderConfig, OnnxParser, ParserError, Runtime, ICudaEngine,
        IExecutionContext,
    ):  # fmt: skip
        setattr(trt, kind.__name__, kind)
    monkeypatch.setitem(sys.modules, "tensorrt", trt)
    return trt


def install_cuda_provider(monkeypatch, gpu):
    """`provider.failure` is None, "raises", or "hides" for a release that falls back regardless."""
    provider, real = SimpleNamespace(failure=None), onnxruntime.InferenceSession

    class IOBinding:
        def __init__(self):
            self.addresses, self.forms = {}, {}

        def bind_input(self, name, device_type, device_id, element_type, shape, buffer_ptr):
            require((device_type, device_id) == ("cuda", 0), "bound to the host")
            self.addresses[name], self.forms[name] = buffer_ptr, (element_type, shape)

        bind_output = bind_input

    class Session:
        def __init__(self, graph, stream):
            self._kernels, self._stream = kernels_of(graph), stream
            gpu.owners.add(self)

        def get_providers(self):
            return [CUDA, CPU]

        def io_binding(self):
            return IOBinding()

        def run_with_iobinding(self, binding):
            if gpu.fault:
                raise RuntimeError(f"CUDA failure {int(gpu.fault)}")
            if self._stream:  # on a stream of its own, it would not wait for ours
                gpu.stream(self._stream).drain()
            self._kernels.run(gpu, binding.addresses, binding.forms)

    def session(graph, options, providers, enable_fallback=1):
        if providers == [CPU]:
            return real(graph, options, providers, enable_fallback=enable_fallback)
        ((name, given),) = providers
        require(name == CUDA, "another provider")
        if not provider.failure:
            return Session(graph, given.get("user_compute_stream"))
        strict = options.get_session_config_entry("session.disable_cpu_ep_fallback") == "1"
        if provider.failure == "raises" and strict and not enable_fallback:
            raise RuntimeError("This session contains graph nodes that are assigned to the CPU")
        return real(graph, providers=[CPU])

    monkeypatch.setattr(onnxruntime, "InferenceSession", session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(onnxruntime, "cuda_version", "13.0", raising=False)
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Loaded"), raising=False)
    return provider
