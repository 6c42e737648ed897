"""Calibrated INT8 in the form that TensorRT accepts, held to the FP32 graph's decisions."""

import logging
import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

from appliance.capture.screen import Picture
from appliance.errors import UserError
from appliance.exam.observation import Abilities, Observation
from appliance.geometry import Array, overlap
from appliance.inference.backend import CpuBackend
from appliance.inference.engine import Engine
from appliance.inference.heads import INPUT, graph_input
from appliance.inference.manifest import Manifest
from appliance.terminal import console, track
from engines.activations import per_channel
from engines.bias import with_corrected_biases
from engines.equalize import equalized

LEAST_AGREEMENT = 0.98
FEWEST_FRAMES = 500
_CALIBRATION_FRAMES = 256
_INTEGER_OPERATORS = ["Conv", "MatMul", "Add", "Resize"]
_FLOAT_LAYER_STEPS = (0, 3, 6, 9, 12, 20, 30)


@dataclass(frozen=True)
class Quantized:
    graph: bytes
    agreement: float
    frames: int
    float_layers: int


def quantize(model: onnx.ModelProto, manifest: Manifest, pictures: Sequence[Picture]) -> Quantized:
    """All layers in INT8 if that decides as FP32 does; otherwise the touchiest stay in float."""
    if len(pictures) < FEWEST_FRAMES:
        raise UserError(
            f"checking INT8 needs {FEWEST_FRAMES} real frames outside fold 0 and the recipe has "
            f"{len(pictures)}; add data, labelled or not"
        )
    spread = pictures[:: len(pictures) // _CALIBRATION_FRAMES][:_CALIBRATION_FRAMES]
    batches = [graph_input(picture.pixels) for picture in spread]
    reference = _observe(model.SerializeToString(), manifest, pictures)
    ranked: list[str] = []
    with tempfile.TemporaryDirectory() as scratch:
        convert = _converter(equalized(model, batches), batches, Path(scratch))
        for float_layers in _FLOAT_LAYER_STEPS:
            if float_layers and not ranked:
                ranked = _touchiest_first(model, convert, batches[::8])
            graph = convert(ranked[:float_layers])
            pairs = zip(reference, _observe(graph, manifest, pictures), strict=True)
            agreement = float(
                np.mean([decide_alike(a, b, manifest.as_if_graded) for a, b in pairs])
            )
            console.print(f"{float_layers} float layers: {agreement:.1%} agree with FP32")
            if agreement >= LEAST_AGREEMENT:
                return Quantized(graph, agreement, len(pictures), float_layers)
    raise UserError(
        f"INT8 agrees with FP32 on only {agreement:.1%} of frames, under {LEAST_AGREEMENT:.0%}; "
        "train for longer, or choose another backbone"
    )


def half_precision(model: onnx.ModelProto) -> bytes:
    copy = onnx.load_from_string(model.SerializeToString())
    graph: bytes = convert_float_to_float16(copy, keep_io_types=True).SerializeToString()
    return graph


def decide_alike(first: Observation, second: Observation, abilities: Abilities) -> bool:
    """The same view, the same region, and a mark for each of the other's marks."""
    if (first.clear, abilities.region_of(first)) != (second.clear, abilities.region_of(second)):
        return False
    ours, theirs = ([x for x in o.lesions if abilities.shows(x, o)] for o in (first, second))
    return all(
        any(a.label == b.label and overlap(a.box, b.box) >= 0.5 for b in others)
        for marks, others in ((ours, theirs), (theirs, ours))
        for a in marks
    )


def _observe(graph: bytes, manifest: Manifest, pictures: Sequence[Picture]) -> list[Observation]:
    engine = Engine(manifest, CpuBackend(graph))
    return [engine.observe(p, 0) for p in track(pictures, "Comparing")]


class _Feed(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, batches: list[Array]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> dict[str, Array] | None:
        return next(({INPUT: batch} for batch in self._batches), None)


def _integer_layers(model: onnx.ModelProto) -> dict[str, int]:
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


def _converter(
    model: onnx.ModelProto, batches: list[Array], scratch: Path
) -> Callable[[Sequence[str]], bytes]:
    """Calibrates once, then makes a graph for any choice of layers to leave in float."""
    logging.getLogger().setLevel(logging.ERROR)
    source, target = scratch / "fp32.onnx", scratch / "int8.onnx"
    inputs = {node.input[0] for node in model.graph.node if node.op_type == "Conv"}
    found = per_channel(model, inputs, batches, lambda x: x.mean(1))
    means, suitable = {name: rows.mean(0) for name, rows in found.items()}, _integer_layers(model)

    def convert(float_layers: Sequence[str]) -> bytes:
        layers = suitable.keys() - float_layers
        onnx.save(with_corrected_biases(model, means, layers), source)
        quantization.quantize_static(
            source,
            target,
            _Feed(batches),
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

    return convert


def _touchiest_first(
    model: onnx.ModelProto, convert: Callable[[Sequence[str]], bytes], batches: list[Array]
) -> list[str]:
    """Ranks the layers by how far the outputs move when that layer alone is quantized.

    A large layer is slow in float, so it has to do more harm to be chosen.
    """

    def outputs(graph: bytes) -> list[Array]:
        backend = CpuBackend(graph)
        results = [backend.run(batch) for batch in batches]
        return [np.stack([result[name] for result in results]) for name in ("site", "scores")]

    exact = outputs(model.SerializeToString())
    layers = _integer_layers(model)
    harm = {}
    for layer in track(layers, "Ranking layers"):
        rounded = outputs(convert([other for other in layers if other != layer]))
        harm[layer] = sum(np.var(a - b) / np.var(a) for a, b in zip(exact, rounded, strict=True))
    return sorted(layers, key=lambda layer: -harm[layer] / layers[layer])
