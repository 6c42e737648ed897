"""Golden outputs: what a pack's graph gave for two phantom pictures when it was made."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from appliance.geometry import Array
from appliance.inference.backend import Backend
from appliance.inference.heads import INPUT, OUTPUTS
from appliance.inference.manifest import GOLDEN as GOLDEN

TOLERANCE = 0.08  # integer kernels round differently from one processor to another
_MOST_BYTES = 10**8

Outputs = Sequence[Mapping[str, Array]]
"""A graph's outputs for each of several pictures."""


def record_golden(backend: Backend, batches: Sequence[Array]) -> bytes:
    buffer, results = io.BytesIO(), [backend.run(picture=batch) for batch in batches]
    arrays: dict[str, Any] = {INPUT: np.stack(batches), **{n: _stack(results, n) for n in OUTPUTS}}
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def read_golden(golden: bytes) -> tuple[list[Array], Outputs]:
    """The pictures, and the outputs that each should give."""
    with np.load(io.BytesIO(golden)) as stored:
        if sum(member.file_size for member in stored.zip.infolist()) > _MOST_BYTES:
            raise ValueError(f"it unpacks to over {_MOST_BYTES // 10**6} MB")
        batches, arrays = list(stored[INPUT]), {name: stored[name] for name in OUTPUTS}
    return batches, [{name: arrays[name][n] for name in OUTPUTS} for n in range(len(batches))]


def distance(found: Outputs, expected: Outputs) -> float:
    """The worst output's distance from its expected values, as a share of their size."""
    pairs = ((_stack(found, name), _stack(expected, name)) for name in expected[0])
    # An imported detector's boxes are all zeros where it finds nothing.
    errors = [
        np.linalg.norm(ours - theirs) / (np.linalg.norm(theirs) or 1) for ours, theirs in pairs
    ]
    return float(np.nan_to_num(errors, nan=np.inf).max())


def _stack(results: Outputs, name: str) -> Array:
    return np.stack([result[name] for result in results])
