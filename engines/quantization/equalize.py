"""Evens out a graph's channels before quantizing, without changing what it computes.

One scale serves all channels of an activation, so a few large channels leave the small ones only a
level or two. Dividing a channel where it is made, and multiplying where it is read, cures that.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import numpy_helper
from scipy.cluster.hierarchy import DisjointSet

from appliance.geometry import Array
from engines.quantization.activations import channel_peaks

_SCALE_PASSES_THROUGH = {"Relu": 1, "Resize": 1, "Add": 2}  # and for how many of its inputs
_SHARE = 0.6
_MOST_GAIN = 32  # a channel near zero has nothing worth amplifying


def equalized(original: onnx.ModelProto, feeds: Sequence[Mapping[str, Array]]) -> onnx.ModelProto:
    model = onnx.load_from_string(original.SerializeToString())
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    streams = _streams(model.graph)
    inputs = {reader.input[0] for _, readers in streams for reader in readers}
    largest = channel_peaks(original, inputs, feeds)
    peaks = {name: np.quantile(rows, 0.98, axis=0) for name, rows in largest.items()}

    def rescale(name: str, factors: Array, axis: int) -> None:
        values = numpy_helper.to_array(tensors[name])
        shape = [-1 if dimension == axis else 1 for dimension in range(values.ndim)]
        scaled = (values * factors.reshape(shape)).astype(np.float32)
        tensors[name].CopyFrom(numpy_helper.from_array(scaled, name))

    for makers, readers in streams:
        peak = np.max([peaks[reader.input[0]] for reader in readers], axis=0)
        loudness = (peak / (peak.max() + 1e-9)).clip(min=1 / _MOST_GAIN)
        depthwise = [tensors[reader.input[1]].dims[1] == 1 for reader in readers]
        # A depthwise reader has a weight scale for each channel, so any factor is safe. Others
        # move some of the trouble into their weights, and take only a share.
        factors = loudness if all(depthwise) else loudness**_SHARE
        for name in (name for maker in makers for name in maker.input[1:]):
            rescale(name, 1 / factors, axis=0)
        for reader, own_channel in zip(readers, depthwise, strict=True):
            rescale(reader.input[1], factors, axis=0 if own_channel else 1)
    return model


def _streams(graph: onnx.GraphProto) -> list[tuple[list[onnx.NodeProto], list[onnx.NodeProto]]]:
    """Sets of activations that must scale together, which convolutions alone make and read."""
    joined = DisjointSet({name for node in graph.node for name in (*node.input, *node.output)})
    for node in graph.node:
        for name in node.input[: _SCALE_PASSES_THROUGH.get(node.op_type, 0)]:
            joined.merge(name, node.output[0])
    uses = Counter(name for node in graph.node for name in node.input)
    shapes = {tensor.name: tensor.dims for tensor in graph.initializer}
    closed = {joined[value.name] for value in (*graph.input, *graph.output, *graph.initializer)}
    makers, readers = defaultdict(list), defaultdict(list)
    for node in graph.node:
        if node.op_type == "Conv" and all(uses[n] == 1 and n in shapes for n in node.input[1:]):
            groups = next((a.i for a in node.attribute if a.name == "group"), 1)
            if groups == 1 or tuple(shapes[node.input[1]][:2]) == (groups, 1):
                makers[joined[node.output[0]]].append(node)
                readers[joined[node.input[0]]].append(node)
                continue
        if node.op_type not in _SCALE_PASSES_THROUGH:
            closed.update(joined[name] for name in (*node.input, *node.output))
    return [(makers[key], readers[key]) for key in makers if key not in closed and readers[key]]
