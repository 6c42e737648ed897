"""Rounded weights shift each channel's mean. This takes the shift out of the bias beforehand."""

from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np
import onnx
from onnx import numpy_helper

from appliance.geometry import Array


def with_corrected_biases(
    original: onnx.ModelProto, means: Mapping[str, Array], layers: Collection[str]
) -> onnx.ModelProto:
    """`means` has each convolution's mean input by channel. Only `layers` are to be rounded."""
    model = onnx.load_from_string(original.SerializeToString())
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    uses = Counter(name for node in model.graph.node for name in node.input)
    for node in model.graph.node:
        own_bias = len(node.input) == 3 and uses[node.input[2]] == 1
        if node.op_type != "Conv" or node.name not in layers or not own_bias:
            continue
        weights, bias = (numpy_helper.to_array(tensors[name]) for name in node.input[1:])
        step = np.abs(weights).max((1, 2, 3), keepdims=True).clip(min=1e-20) / 127
        error = (np.round(weights / step) * step - weights).sum((2, 3))
        groups = means[node.input[0]].reshape(-1, weights.shape[1])
        shift = (error * groups.repeat(len(weights) // len(groups), axis=0)).sum(1)
        tensors[node.input[2]].CopyFrom(numpy_helper.from_array(bias - shift, node.input[2]))
    return model
