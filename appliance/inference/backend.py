"""Runs a pack's graph."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np
import onnx
from onnx import numpy_helper

from appliance.geometry import Array
from appliance.runtime import cpu_session


class Backend(Protocol):
    name: str
    precision: str
    shapes: Mapping[str, tuple[int, ...]]
    """Of the graph's inputs."""

    def run(self, **inputs: Array) -> Mapping[str, Array]: ...


class CpuBackend:
    name = "cpu"

    def __init__(self, graph: bytes, threads: int = 1) -> None:
        model = onnx.load_from_string(graph)
        self.precision = "int8" if unsign_activations(model) else "fp32"
        self._session = cpu_session(model.SerializeToString(), threads)
        self._outputs = [output.name for output in model.graph.output]
        self.shapes: Mapping[str, tuple[int, ...]] = {
            given.name: tuple(given.shape) for given in self._session.get_inputs()
        }

    def run(self, **inputs: Array) -> Mapping[str, Array]:
        return dict(zip(self._outputs, self._session.run(self._outputs, inputs), strict=True))


def unsign_activations(model: onnx.ModelProto) -> int:
    """Rewrite every int8 activation as uint8 over the same range. Returns how many there were.

    TensorRT takes only int8 about 0, and x86 has quick kernels only for uint8. Zero moves to 128,
    except after a ReLU. There it stays at 0, which lets the runtime fold the ReLU away, and the
    bit that held the sign halves the step.
    """
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    rectified = {node.output[0] for node in graph.node if node.op_type == "Relu"}
    # A resized map shares its source's scale and zero point, so their first use decides.
    sources: dict[tuple[str, str], str] = {}
    for node in graph.node:
        if node.op_type == "QuantizeLinear" and node.input[0] not in constants:
            sources.setdefault((node.input[1], node.input[2]), node.input[0])
    for (scale, zero_point), source in sources.items():
        share, zero = (0.5, 0) if source in rectified else (1, 128)
        step = np.array(share * numpy_helper.to_array(constants[scale]), np.float32)
        for name, value in ((scale, step), (zero_point, np.array(zero, np.uint8))):
            constants[name].CopyFrom(numpy_helper.from_array(value, name))
    del graph.value_info[:]  # it names the old type
    return len(sources)
