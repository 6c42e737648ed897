"""What TensorRT's documents ask of a graph, above all of its Q/DQ nodes."""

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

# Those that our graphs use, each listed as supported in onnx-tensorrt's table of operators.
OPERATORS = {
    "Add", "AveragePool", "Cast", "Clip", "Concat", "Conv", "DequantizeLinear", "Div", "Exp",
    "Expand", "Gather", "Gemm", "GridSample", "Less", "LessOrEqual", "Log", "MatMul", "Min", "Mul",
    "Neg", "Pad", "Pow", "QuantizeLinear", "ReduceL2", "ReduceMax", "ReduceMean", "ReduceSum",
    "Relu", "Reshape", "Resize", "Sigmoid", "Slice", "Softmax", "Split", "Sqrt", "Sub", "Tanh",
    "Tile", "TopK", "Transpose", "Unsqueeze", "Where", "Identity", "Max",
}  # fmt: skip
_CONSTANT_INPUT = {"TopK": 1, "Slice": 3, "Unsqueeze": 1}


def breaches(content):
    graph = onnx.load_from_string(content).graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    unsigned = {v.name for v in graph.input if v.type.tensor_type.elem_type == TensorProto.UINT8}
    found = []
    for node in graph.node:
        readers = [other for other in graph.node if node.output[0] in other.input]
        given = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        to_float = given.get("to") in (TensorProto.FLOAT, TensorProto.FLOAT16)
        fixed = node.input[_CONSTANT_INPUT.get(node.op_type, len(node.input)) :][:1]
        rules = {
            "is not supported": node.op_type in OPERATORS and not node.domain,
            "reads uint8, which may only be cast to float": to_float
            or unsigned.isdisjoint(node.input),
            "needs a constant": all(name in constants for name in fixed),
        }
        if node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            rules |= _quantization_rules(node, given.get("axis", 1), constants, readers)
        found += [f"{node.op_type} {rule}" for rule, kept in rules.items() if not kept]
    return found


def _quantization_rules(node, axis, constants, readers):
    weights, scale, zero = (constants.get(name) for name in node.input)
    if scale is None or zero is None:
        return {"needs a constant scale and zero point": False}
    rules = {
        "needs a positive scale": scale.dtype.kind == "f" and (scale > 0).all(),
        "needs an int8 zero point": zero.dtype == np.int8 and zero.size == scale.size,
        "needs a zero point of 0": not zero.any(),
    }
    if node.op_type == "QuantizeLinear":
        rules["must feed only DequantizeLinear"] = all(
            reader.op_type == "DequantizeLinear" for reader in readers
        )
    if weights is None:
        rules["must scale an activation per tensor"] = scale.size == 1
    elif scale.size > 1:
        outputs = {0 if reader.op_type == "Conv" else weights.ndim - 1 for reader in readers}
        rules["must scale weights by output channel"] = outputs == {axis} and scale.shape == (
            weights.shape[axis],
        )
    return rules
