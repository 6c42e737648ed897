"""Rewrites a pack's INT8 graph, as it loads, into the form that x86 has quick kernels for."""

import numpy as np
import onnx
from onnx import numpy_helper

_BY_ELEMENT = ("Cast", "Sub", "Mul", "Transpose", "QuantizeLinear", "DequantizeLinear")


def unsign_activations(model: onnx.ModelProto) -> None:
    """Rewrite every int8 activation as uint8 over the same range.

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


def add_fourth_colour(model: onnx.ModelProto) -> str | None:
    """Give a picture a fourth channel, which has no weight. Returns that input's name, if any.

    The quick kernel takes channels in fours. With three, the first layer costs a fifth of the pass.
    """
    graph, picture = model.graph, model.graph.input[0]
    constants = {tensor.name: tensor for tensor in graph.initializer}
    tensor = picture.type.tensor_type
    if tensor.elem_type != onnx.TensorProto.UINT8 or tensor.shape.dim[-1].dim_value != 3:
        return None
    # Nothing is changed until every way from the picture is known to end in such a layer.
    names, kernels, sizes = [picture.name], [], []
    makers = {name: node for node in graph.node for name in node.output}
    for name in names:
        for node in (node for node in graph.node if name in node.input):
            others = [constants.get(given) for given in node.input[1:] if given]
            if node.op_type == "Conv":
                scaling = makers.get(node.input[1])
                if not (scaling and (weights := constants.get(scaling.input[0]))):
                    return None
                kernels.append(weights)
            elif node.op_type == "Resize" and len(node.input) == 4 and all(others):
                sizes.append(constants[node.input[3]])
                names += node.output
            elif node.op_type in _BY_ELEMENT and all(c and np.prod(c.dims) == 1 for c in others):
                names += node.output
            else:
                return None
    if not kernels or any(weights.dims[1] != 3 for weights in kernels):
        return None
    for weights in kernels:
        padded = np.pad(numpy_helper.to_array(weights), ((0, 0), (0, 1), (0, 0), (0, 0)))
        weights.CopyFrom(numpy_helper.from_array(padded, weights.name))
    for size in sizes:
        widened = numpy_helper.to_array(size).copy()
        widened[1] = 4
        size.CopyFrom(numpy_helper.from_array(widened, size.name))
    tensor.shape.dim[-1].dim_value = 4
    return str(picture.name)
