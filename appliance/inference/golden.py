"""Golden outputs: what a pack's graph gave for two phantom pictures when it was made."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

from appliance.geometry import Array
from appliance.inference.backend import Backend
from appliance.inference.heads import INPUT, OUTPUTS
from appliance.inference.manifest import GOLDEN as GOLDEN

TOLERANCE = 0.08  # integer kernels round differently from one processor to another


def record_golden(backend: Backend, batches: Sequence[Array]) -> bytes:
    buffer = io.BytesIO()
    arrays: dict[str, Any] = {INPUT: np.stack(batches), **_run(backend, batches)}
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def golden_error(backend: Backend, golden: bytes) -> float:
    """The worst output's distance from its golden values, as a share of their size."""
    with np.load(io.BytesIO(golden)) as expected:
        outputs = _run(backend, list(expected[INPUT]))
        errors = [
            np.linalg.norm(outputs[n] - expected[n]) / np.linalg.norm(expected[n]) for n in OUTPUTS
        ]
    return float(np.nan_to_num(errors, nan=np.inf).max())


def _run(backend: Backend, batches: Sequence[Array]) -> dict[str, Array]:
    results = [backend.run(picture=batch) for batch in batches]
    return {name: np.stack([result[name] for result in results]) for name in OUTPUTS}
