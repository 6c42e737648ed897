"""Rounds any graph to calibrated INT8, in the form that TensorRT accepts, or to FP16."""

import logging
import math
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Protocol

import numpy as np
import onnx

from appliance.geometry import Array
from appliance.system.onnx_runtime import onnx_runtime
from engines.quantization.activations import channel_peaks
from engines.quantization.weight_rounding import rounded_weights

Feeds = Sequence[Mapping[str, Array]]
"""A graph's inputs for each calibration picture."""

_INTEGER_OPERATORS = ["Conv", "MatMul", "Add", "Resize"]


class Converter(Protocol):
    def __call__(self, float_layers: Sequence[str], unclipped: float = 1.0) -> bytes:
        """Each activation's range holds the peaks of this share of the pictures."""


def half_precision(model: onnx.ModelProto) -> bytes:
    onnx_runtime()  # the train extra has none, and training alone needs none
    from onnxruntime.transformers.float16 import convert_float_to_float16

    copy = onnx.load_from_string(model.SerializeToString())
    graph: bytes = convert_float_to_float16(copy, keep_io_types=True).SerializeToString()
    return graph


def whole_int8(model: onnx.ModelProto, feeds: Feeds, in_float: str = "") -> bytes:
    """Every layer that can be, but for those of the operator `in_float`."""
    with converter(model, feeds) as convert:
        return convert([node.name for node in model.graph.node if node.op_type == in_float])


class _Feed:
    """A CalibrationDataReader."""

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
    onnx_runtime()
    from onnxruntime import quantization

    logging.getLogger().setLevel(logging.ERROR)
    rounded, suitable = rounded_weights(model, feeds), integer_layers(model)

    @cache
    def peaks() -> dict[str, Array]:
        made = {name for node in model.graph.node for name in node.output}
        read = {name for node in model.graph.node if node.name in suitable for name in node.input}
        return {name: x.max(1) for name, x in channel_peaks(model, made & read, feeds).items()}

    def convert(scratch: Path, float_layers: Sequence[str], unclipped: float = 1.0) -> bytes:
        source, target = scratch / "fp32.onnx", scratch / "int8.onnx"
        layers = suitable.keys() - float_layers
        new = {k: v for layer in layers for k, v in rounded.get(layer, {}).items()}
        prepared = onnx.load_from_string(model.SerializeToString())
        for tensor in prepared.graph.initializer:
            if tensor.name in new:
                tensor.CopyFrom(onnx.numpy_helper.from_array(new[tensor.name], tensor.name))
        onnx.save(prepared, source)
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
        return target.read_bytes() if unclipped == 1 else _clipped(target, peaks(), unclipped)

    with tempfile.TemporaryDirectory() as scratch:
        yield partial(convert, Path(scratch))


def _clipped(path: Path, peaks: Mapping[str, Array], unclipped: float) -> bytes:
    """A few pictures' peaks would otherwise make the steps coarse for all the rest."""
    model = onnx.load(path)
    scales = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        # A resized map shares its source's scale, so the first use decides.
        if node.op_type == "QuantizeLinear" and node.input[0] in peaks and node.input[1] in scales:
            step = np.array(
                max(np.quantile(peaks[node.input[0]], unclipped), 1e-6) / 127, np.float32
            )
            scales.pop(node.input[1]).CopyFrom(onnx.numpy_helper.from_array(step, node.input[1]))
    content: bytes = model.SerializeToString()
    return content
