"""Runs a graph on ONNX Runtime's CUDA provider, bound to our buffers, and never on the CPU."""

import ctypes
import ctypes.util
import io
import re
import subprocess
from contextlib import redirect_stdout
from importlib import metadata
from pathlib import Path
from typing import Any

from appliance.inference.backend import BackendError
from appliance.inference.cuda_device import Device, DeviceBackend
from appliance.system.onnx_runtime import onnx_runtime, session_options

PROVIDER = "CUDAExecutionProvider"
_PROVIDER_LIBRARY = "capi/libonnxruntime_providers_cuda.so"


class CudaBackend(DeviceBackend):
    name = "cuda"

    def __init__(self, graph: bytes) -> None:
        self._ort = onnx_runtime()
        _require_gpu_build(self._ort)
        device = Device()
        if built_for := getattr(self._ort, "cuda_version", ""):
            remedy = "install a build of it for the driver's CUDA"
            device.require_cuda(int(built_for.split(".")[0]), "onnxruntime-gpu", remedy)
        if hasattr(self._ort, "preload_dlls"):  # since 1.21
            with redirect_stdout(io.StringIO()):  # it prints where --json must stand alone
                self._ort.preload_dlls()
        _require_libraries(Path(self._ort.__file__).parent / _PROVIDER_LIBRARY)
        self._session: Any = None
        self._binding: Any = None
        super().__init__(graph, device)

    def _load(self, graph: bytes) -> None:
        self._ort.set_default_logger_severity(4)  # failures arrive as exceptions
        options = session_options(threads=1)
        # Without both this and `enable_fallback`, a GPU that fails gives a working CPU session.
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        # CUDA has no integer convolution. This lets weights be dequantized once, not every run.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        provider = PROVIDER, {"device_id": "0", "user_compute_stream": str(int(self._stream))}
        self._session = self._ort.InferenceSession(graph, options, [provider], enable_fallback=0)
        if (chosen := self._session.get_providers()[0]) != PROVIDER:
            raise BackendError(
                f"ONNX Runtime chose {chosen}, not CUDA",
                "install an onnxruntime-gpu for this box's CUDA and cuDNN",
            )
        self._binding = self._session.io_binding()
        for bind, tensors in (
            (self._binding.bind_input, self._inputs),
            (self._binding.bind_output, self._outputs),
        ):
            for name, tensor in tensors.items():
                bind(name, "cuda", 0, tensor.pinned.dtype, tensor.pinned.shape, tensor.address)

    def _enqueue(self) -> None:
        self._session.run_with_iobinding(self._binding)
        self._download()

    def _unload(self) -> None:
        self._binding = self._session = None


def _require_gpu_build(ort: Any) -> None:
    if all(any(metadata.distributions(name=name)) for name in ("onnxruntime", "onnxruntime-gpu")):
        raise BackendError(
            "onnxruntime and onnxruntime-gpu are both installed, and overwrite each other",
            "uninstall both, then install onnxruntime-gpu alone",
        )
    if PROVIDER not in ort.get_available_providers():
        raise BackendError(
            f"ONNX Runtime {ort.__version__} is built without CUDA",
            'replace it with onnxruntime-gpu, or set inference.backend = "cpu"',
        )


def _require_libraries(provider: Path) -> None:
    """ONNX Runtime's own error names no library: it says only that nodes fell to the CPU."""
    listing = subprocess.run(["ldd", provider], capture_output=True, text=True).stdout
    for wanted, name in re.findall(r"(lib(\S+)\.so\S*) => not found", listing):
        try:
            ctypes.CDLL(wanted)  # ldd cannot see one that was preloaded from a wheel
        except OSError as error:
            raise BackendError(
                f"onnxruntime-gpu needs {wanted} and this box has "
                f"{ctypes.util.find_library(name) or 'none'}",
                "install that library, or an onnxruntime-gpu for this box's CUDA and cuDNN",
            ) from error
