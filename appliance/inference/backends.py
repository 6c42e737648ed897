"""Starts a graph on the backend that the settings name."""

from pathlib import Path

from appliance.inference.backend import Backend, BackendError, CpuBackend, blaming
from appliance.settings import InferenceSettings


def start_backend(graph: bytes, settings: InferenceSettings, plan_dir: Path) -> Backend:
    """Any graph of fixed shapes, at the graph's own precision. Close it when done.

    It is `settings.backend` or a BackendError: falling back is the caller's decision.
    """
    with blaming(settings.backend):
        if settings.backend == "cpu":
            return CpuBackend(graph, settings.threads)
        raise BackendError(
            f"this release has no {settings.backend} backend", 'set inference.backend = "cpu"'
        )
