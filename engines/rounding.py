"""Rounds any graph to calibrated INT8, in the form that TensorRT accepts, or to FP16."""

import logging
import math
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import onnx
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

from appliance.geometry import Array
from engines.activations import per_channel
from engines.bias import with_corrected_biases

Feeds = Sequence[Mapping[str, Array]]
"""A graph's inputs for each calibration picture."""
Converter = Callable[[Sequence[str]], bytes]

_INTEGER_OPERATORS = ["Conv", "MatMul", "Add", "Resize"]


def half_precision(model: onnx.ModelProto) -> bytes:
    copy = onnx.load_from_string(model.SerializeToString())
    graph: bytes = convert_float_to_float16(copy, keep_io_types=True).SerializeToString()
    return graph


def whole_int8(model: onnx.ModelProto, feeds: Feeds, in_float: str = "") -> bytes:
    """Every layer that can be, but for those of the operator `in_float`."""
    with converter(model, feeds) as convert:
        return convert([node.name for node in model.graph.node if node.op_type == in_float])


class _Feed(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Feeds) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Mapping[str, Array] | None:
        return next(self._feeds, None)


def integer_layers(model: onnx.ModelProto) -> dict[str, int]:
    """Layers that may be integer, each with the size of what it reads and writes.

    A transformer's attention and its running sum of tokens span too wide a range for 8 bits.
    """
    graph = model.graph
    weights = {tensor.name for tensor in graph.initializer}
    shapes = {
        value.name: [side.dim_value for side in value.type.tensor_type.shape.dim]
        for value in (*graph.value_info, *graph.output)
    }

    def suits(node: onnx.NodeProto) -> bool:
        rank = len(shapes.get(node.output[0], ()))
        if node.op_type == "MatMul":
            return rank > 2 and node.input[1] in weights
        return rank == 4 and node.op_type in _INTEGER_OPERATORS

    return {
        node.name: sum(math.prod(shapes.get(name, ())) for name in (node.input[0], node.output[0]))
        for node in graph.node
        if suits(node)
    }


@contextmanager
def converter(model: onnx.ModelProto, feeds: Feeds) -> Iterator[Converter]:
    """Calibrates once, then makes a graph for any choice of layers to leave in float."""
    logging.getLogger().setLevel(logging.ERROR)
    inputs = {node.input[0] for node in model.graph.node if node.op_type == "Conv"}
    found = per_channel(model, inputs, feeds, lambda x: x.mean(1))
    means, suitable = {name: rows.mean(0) for name, rows in found.items()}, integer_layers(model)

    def convert(scratch: Path, float_layers: Sequence[str]) -> bytes:
        source, target = scratch / "fp32.onnx", scratch / "int8.onnx"
        layers = suitable.keys() - float_layers
        onnx.save(with_corrected_biases(model, means, layers), source)
        quantization.quantize_static(
            source,
            target,
            _Feed(feeds),
            op_types_to_quantize=_INTEGER_OPERATORS,
            nodes_to_exclude=[node.name for node in model.graph.node if node.name not in layers],
            per_channel=True,
            calibration_cache_path=scratch / "ranges.json",
            extra_options={
                "ActivationSymmetric": True,
                "WeightSymmetric": True,
                "QuantizeBias": False,
                "ForceQuantizeNoInputCheck": True,
                # Outputs are left to their readers, so the heads give float scores.
                "OpTypesToExcludeOutputQuantization": ["Conv", "MatMul", "Add"],
            },
        )
        return target.read_bytes()

    with tempfile.TemporaryDirectory() as scratch:
        yield partial(convert, Path(scratch))
