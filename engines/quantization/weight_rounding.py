"""Rounds each convolution's weights so that the errors cancel on real pictures.

Neighbouring pixels and channels move together, so what one weight loses, those not yet rounded can
make up (Frantar et al., GPTQ, 2022). The shift that is left in the mean comes out of the bias.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import numpy_helper

from appliance.geometry import Array
from engines.quantization.activations import inner_maps

_LEVELS = 127
_PLACES_A_PICTURE = 48
_DAMPING = 0.01


def rounded_weights(
    model: onnx.ModelProto, feeds: Sequence[Mapping[str, Array]]
) -> dict[str, dict[str, Array]]:
    """By layer, new weights that INT8 holds exactly, and the bias that goes with them."""
    tensors = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    uses = Counter(name for node in model.graph.node for name in node.input)
    layers = [
        node
        for node in model.graph.node
        if node.op_type == "Conv"
        and len(node.input) == 3
        and all(name in tensors and uses[name] == 1 for name in node.input[1:])
    ]
    moments, rng = {node.name: _Moments() for node in layers}, np.random.default_rng(0)
    for maps in inner_maps(model, {node.input[0] for node in layers}, feeds):
        for node in layers:
            shape = tensors[node.input[1]].shape
            moments[node.name].add(_patches(maps[node.input[0]], shape, rng))
    found = {}
    for node in layers:
        weights, bias = (tensors[name] for name in node.input[1:])
        mean, covariance = moments[node.name].result()
        exact = weights.reshape(len(mean), -1, mean.shape[1]).astype(np.float64)
        rounded = _round_in_turn(exact, covariance)
        new = rounded.reshape(weights.shape), bias - ((rounded - exact) @ mean).ravel()
        pairs = zip(node.input[1:], new, strict=True)
        found[node.name] = {name: values.astype(np.float32) for name, values in pairs}
    return found


class _Moments:
    def __init__(self) -> None:
        self._count = 0
        self._sum = self._products = np.zeros(())

    def add(self, patches: Array) -> None:
        self._count += patches.shape[-1]
        self._sum = self._sum + patches.sum(-1, keepdims=True)
        self._products = self._products + patches @ patches.swapaxes(1, 2)

    def result(self) -> tuple[Array, Array]:
        mean = self._sum / self._count
        return mean, self._products / self._count - mean @ mean.swapaxes(1, 2)


def _patches(maps: Array, weights: tuple[int, ...], rng: np.random.Generator) -> Array:
    """What the kernel reads at some places, by group of channels, weight and place."""
    _, depth, height, width = weights
    padded = np.pad(maps, ((0, 0), (0, 0), (height // 2,) * 2, (width // 2,) * 2))
    windows = sliding_window_view(padded, (height, width), (2, 3))
    picture, y, x = (
        rng.integers(windows.shape[axis], size=_PLACES_A_PICTURE) for axis in (0, 2, 3)
    )
    chosen = windows[picture, :, y, x].reshape(_PLACES_A_PICTURE, -1, depth * height * width)
    return np.ascontiguousarray(chosen.transpose(1, 2, 0), np.float64)


def _round_in_turn(exact: Array, covariance: Array) -> Array:
    """`exact` is by group, output channel and weight."""
    count = exact.shape[-1]
    damping = _DAMPING * np.trace(covariance, axis1=1, axis2=2) / count + 1e-9
    inverse = np.linalg.inv(covariance + damping[:, None, None] * np.eye(count))
    spread = np.linalg.cholesky(inverse).swapaxes(1, 2)
    step = np.abs(exact).max(-1, keepdims=True).clip(min=1e-20) / _LEVELS
    levels, largest = exact / step, np.abs(exact).argmax(-1)
    for turn in range(count):
        level = levels[..., turn].round().clip(-_LEVELS, _LEVELS)
        # The largest weight sets the step when the graph is quantized, so it must not move.
        level = np.where(largest == turn, np.sign(exact[..., turn]) * _LEVELS, level)
        error = (levels[..., turn] - level) / spread[:, turn, turn, None]
        levels[..., turn:] -= error[..., None] * spread[:, None, turn, turn:]
        levels[..., turn] = level
    return np.asarray(levels * step)
