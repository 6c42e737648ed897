"""Runs a pack's graph."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np
import onnx
from onnx import numpy_helper

from appliance.geometry import Array
from appliance.inference.heads import INPUT, OUTPUTS
from appliance.runtime import cpu_session


class Backend(Protocol):
    name: str
    precision: str

    def run(self, batch: Array) -> Mapping[str, Array]: ...


class CpuBackend:
    name = "cpu"

    def __init__(self, graph: bytes, threads: int = 1) -> None:
        model = onnx.load_from_string(graph)
        self.precision = "int8" if unsign_activations(model) else "fp32"
        self._session = cpu_session(model.SerializeToString(), threads)

    def run(self, batch: Array) -> Mapping[str, Array]:
        return dict(zip(OUTPUTS, self._session.run(OUTPUTS, {INPUT: batch}), strict=True))


def unsign_activations(model: onnx.ModelProto) -> int:
    """Rewrite every int8 activation as uint8 with the same scale. Returns how many there were.

    TensorRT takes only int8 about 0, and x86 has quick kernels only for uint8. Zero moves to 128,
    except after a ReLU: there it stays at 0, which lets the runtime fold the ReLU away.
    """
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    rectified = {node.output[0] for node in graph.node if node.op_type == "Relu"}
    activations = [
        node
        for node in graph.node
        if node.op_type == "QuantizeLinear" and node.input[0] not in constants
    ]
    for source, _, zero_point in (node.input for node in activations):
        zero = np.array(0 if source in rectified else 128, np.uint8)
        constants[zero_point].CopyFrom(numpy_helper.from_array(zero, zero_point))
    del graph.value_info[:]  # it names the old type
    return len(activations)
