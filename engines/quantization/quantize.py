"""Quantizes the live graph, and holds it to the FP32 graph's decisions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import onnx

from appliance.capture.screen import Picture
from appliance.exam.observation import Abilities, Observation
from appliance.geometry import Array, overlap
from appliance.inference.backend import CpuBackend
from appliance.inference.engine import Engine
from appliance.inference.heads import INPUT, graph_input
from appliance.inference.manifest import Manifest
from appliance.terminal import console, track
from engines.quantization.equalize import equalized
from engines.quantization.rounding import Converter, Feeds, converter, integer_layers

LEAST_AGREEMENT = 0.98
FEWEST_FRAMES = 500
_CALIBRATION_FRAMES = 256
_FLOAT_LAYER_STEPS = (0, 3, 6, 9, 12, 20, 30)
_UNCLIPPED_SHARES = (1.0, 0.9, 0.95, 0.85)


@dataclass(frozen=True)
class Quantized:
    graph: bytes
    agreement: float
    frames: int
    float_layers: int


def quantize(
    model: onnx.ModelProto,
    manifest: Manifest,
    pictures: Sequence[Picture],
    also_calibrate_on: Sequence[Array] = (),
    whole: Callable[[bytes], bytes] = lambda graph: graph,
    float_layer_steps: Sequence[int] | None = None,
) -> Quantized:
    """All layers in INT8 if that decides as FP32 does; else the most sensitive stay in float.

    If no try agrees enough, it gives the nearest. `whole` makes a live graph of a part of one.
    """
    manifest = manifest.with_all_outputs_on()
    spread = pictures[:: max(1, len(pictures) // _CALIBRATION_FRAMES)][:_CALIBRATION_FRAMES]
    feeds = [{INPUT: graph_input(picture.pixels)} for picture in spread]
    feeds += [{INPUT: batch} for batch in also_calibrate_on]
    reference = _observe(whole(model.SerializeToString()), manifest, pictures)
    ranked: list[str] = []
    tries, steps = list[Quantized](), float_layer_steps or _FLOAT_LAYER_STEPS
    with converter(equalized(model, feeds), feeds) as convert:
        for float_layers, unclipped in product(steps, _UNCLIPPED_SHARES):
            if float_layers and not ranked:
                ranked = _most_sensitive_first(model, convert, feeds[::8])
            graph = convert(ranked[:float_layers], unclipped)
            pairs = zip(reference, _observe(whole(graph), manifest, pictures), strict=True)
            agreement = float(np.mean([decide_alike(a, b, manifest.abilities) for a, b in pairs]))
            console.print(
                f"{float_layers} float layers, ranges that hold {unclipped:.0%} of pictures: "
                f"{agreement:.1%} agree with FP32"
            )
            tries.append(Quantized(graph, agreement, len(pictures), float_layers))
            if agreement >= LEAST_AGREEMENT:
                break
    return max(tries, key=lambda tried: tried.agreement)


def why_ungraded(quantization: Mapping[str, float]) -> str | None:
    """From a manifest's figures: why its INT8 graph cannot be trusted with a grade."""
    agreement, frames = quantization["agreement"], quantization["frames"]
    if frames < FEWEST_FRAMES:
        return (
            f"checking INT8 needs {FEWEST_FRAMES} real frames outside fold 0 and the recipe has "
            f"{frames:.0f}; add data, labelled or not"
        )
    if agreement < LEAST_AGREEMENT:
        return (
            f"INT8 agrees with FP32 on only {agreement:.1%} of frames, "
            f"under {LEAST_AGREEMENT:.0%}; train for longer, or choose another backbone"
        )
    return None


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


def _most_sensitive_first(model: onnx.ModelProto, convert: Converter, feeds: Feeds) -> list[str]:
    """Ranks the layers by how far the outputs move when that layer alone is quantized.

    A large layer is slow in float, so it has to do more harm to be chosen.
    """

    def outputs(graph: bytes) -> list[Array]:
        backend = CpuBackend(graph)
        results = [backend.run(**feed) for feed in feeds]
        names = (name for name in ("site", "scores") if name in results[0])
        return [np.stack([result[name] for result in results]) for name in names]

    exact = outputs(model.SerializeToString())
    layers = integer_layers(model)
    harm = {}
    for layer in track(layers, "Ranking layers"):
        rounded = outputs(convert([other for other in layers if other != layer]))
        harm[layer] = sum(
            np.var(a - b) / (np.var(a) + 1e-9) for a, b in zip(exact, rounded, strict=True)
        )
    return sorted(layers, key=lambda layer: -harm[layer] / layers[layer])
