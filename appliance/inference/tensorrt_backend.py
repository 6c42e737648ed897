"""Runs a graph on TensorRT 10 or 11, from a plan built on this box, as one CUDA graph."""

import ctypes
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from appliance.inference.backend import BackendError
from appliance.inference.cuda_device import Device, DeviceBackend
from appliance.inference.tensorrt_plans import PlanFile
from appliance.terminal import console

_WORKSPACE_BYTES = 1 << 30  # unlimited, a build takes memory that a Jetson shares with the CPU


class TensorRtBackend(DeviceBackend):
    name = "tensorrt"

    def __init__(self, graph: bytes, plan_dir: Path) -> None:
        self._trt, device = _import_tensorrt(), Device()
        self._log = _log_of(self._trt)
        self._log.first_error = ""
        self._file = PlanFile(plan_dir, graph, device.name, self._trt.__version__)
        self._runtime: Any = None
        self._engine: Any = None
        self._context: Any = None
        self._captured: Any = None
        super().__init__(graph, device)

    def _load(self, graph: bytes) -> None:
        self._runtime = self._start_runtime()
        if plan := self._file.read():
            self._engine = self._runtime.deserialize_cuda_engine(plan)
        if self._engine is None:
            plan = self._build(graph)
            self._engine = self._runtime.deserialize_cuda_engine(plan)
            if self._engine is None:
                raise self._failure("load the plan that it built", "install TensorRT again")
            self._file.write(plan)
        self._context = self._engine.create_execution_context()
        if self._context is None:
            raise self._failure("make a context", "free some of the GPU's memory")
        for name, tensor in (self._inputs | self._outputs).items():
            if not self._context.set_tensor_address(name, tensor.address):
                raise self._failure(f"bind {name}", f"delete {self._file.path} to rebuild it")
        self._enqueue()  # the first run allocates, which a capture does not allow
        self._wait()
        self._capture()

    def _start_runtime(self) -> Any:
        with suppress(TypeError):  # how the bindings report that none could be made
            runtime = self._trt.Runtime(self._log)
            if not self._log.first_error:
                return runtime
            # One that was made without CUDA crashes when it is used, and when it is freed.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(runtime))
        raise self._failure("start", "install a TensorRT for the driver's CUDA")

    def _build(self, graph: bytes) -> bytes:
        """Strongly typed, so that precision comes from the graph on both versions."""
        trt, log = self._trt, self._log
        why = "The stored plan is unusable. " if self._file.path.is_file() else ""
        console.print(
            f"{why}Building a TensorRT plan for {self._device.name}; this can take minutes",
            soft_wrap=True,
        )
        log.first_error = ""
        builder = trt.Builder(log)
        network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser, other_backend = trt.OnnxParser(network, log), 'set inference.backend = "cuda"'
        if not parser.parse(graph):
            if parser.num_errors:
                log.first_error = parser.get_error(0).desc()
            raise self._failure("read the graph", other_backend)
        config = builder.create_builder_config()
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
        plan = builder.build_serialized_network(network, config)
        if plan is None:
            raise self._failure("build a plan", other_backend)
        return bytes(plan)

    def _capture(self) -> None:
        """Some graphs cannot be captured. They give the same outputs a layer at a time."""
        call, modes = self._device.call, self._device.api.cudaStreamCaptureMode
        # Thread-local, so that another thread's CUDA calls do not spoil it.
        call("cudaStreamBeginCapture", self._stream, modes.cudaStreamCaptureModeThreadLocal)
        try:
            try:
                self._enqueue()
            finally:
                recording = call("cudaStreamEndCapture", self._stream)
                self._release_later("cudaGraphDestroy", recording)
            self._captured = call("cudaGraphInstantiate", recording, 0)
        except BackendError as error:
            console.print(f"Running without a CUDA graph: {error.cause}", soft_wrap=True)
        else:
            self._release_later("cudaGraphExecDestroy", self._captured)

    def _enqueue(self) -> None:
        if self._captured is not None:
            self._device.call("cudaGraphLaunch", self._captured, self._stream)
        elif self._context.execute_async_v3(int(self._stream)):
            self._download()
        else:
            raise self._failure("run the plan", f"delete {self._file.path} to rebuild it")

    def _unload(self) -> None:
        self._captured = self._context = self._engine = self._runtime = None

    def _failure(self, doing: str, remedy: str) -> BackendError:
        said, self._log.first_error = self._log.first_error, ""
        cause = f"TensorRT {self._trt.__version__} cannot {doing}"
        return BackendError(f"{cause} ({said})" if said else cause, remedy)


def _import_tensorrt() -> Any:
    try:
        import tensorrt
    except ImportError as error:
        raise BackendError(
            f"TensorRT does not load ({error})",
            "install gastrowatch with its tensorrt extra, or JetPack's python3-libnvinfer",
        ) from error
    if int(tensorrt.__version__.split(".")[0]) < 10:
        raise BackendError(f"TensorRT {tensorrt.__version__} is too old", "install 10 or 11")
    return tensorrt


@cache
def _log_of(trt: Any) -> Any:
    """TensorRT keeps its first logger for life, and says only there why it returned None."""

    class Log(trt.ILogger):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.first_error = ""

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                self.first_error = self.first_error or message

    return Log()
