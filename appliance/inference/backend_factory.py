"""Starts a graph on the backend that the settings name."""

from pathlib import Path

from appliance.inference.backend import Backend, CpuBackend, as_backend_error
from appliance.inference.cuda_backend import CudaBackend
from appliance.inference.tensorrt_backend import TensorRtBackend
from appliance.settings.model import InferenceSettings

_REMEDIES = {
    "cpu": "copy or install the pack again",
    "cuda": 'install an onnxruntime-gpu for this CUDA and cuDNN, or set inference.backend = "cpu"',
    "tensorrt": 'install TensorRT again, or set inference.backend = "cpu"',
}


def start_backend(graph: bytes, settings: InferenceSettings, plan_dir: Path) -> Backend:
    """Any graph of fixed shapes, at the graph's own precision. Close it when done.

    It is `settings.backend` or a BackendError: falling back is the caller's decision.
    """
    with as_backend_error(settings.backend, _REMEDIES[settings.backend]):
        if settings.backend == "tensorrt":
            return TensorRtBackend(graph, plan_dir)
        if settings.backend == "cuda":
            return CudaBackend(graph)
        return CpuBackend(graph, settings.threads)
