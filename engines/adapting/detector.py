"""An Ultralytics detector's ONNX export, made to take our picture and give our lesion maps."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from appliance.errors import UserError
from appliance.inference.manifest import Credit
from appliance.inference.pack import MOST_PACK_MB, refuse_over
from appliance.system.onnx_runtime import cpu_session
from engines.adapting.labelled import LESIONS
from engines.adapting.parts import LESION_OUTPUTS, Part
from engines.data.prepare import STRIDE
from engines.data.vocabulary import plain
from engines.quantization.export import OPSET, one_picture, to_onnx

_CANDIDATES = 64
_EXPORT_AGAIN = "export it again with format=onnx, and without nms, half or int8"


@dataclass(frozen=True)
class Detector:
    model: onnx.ModelProto
    size: tuple[int, int]
    """Its input's height and width."""
    classes: Mapping[str, Sequence[int]]
    """For each of our lesion labels, its own classes' numbers."""
    count: int
    listed: bool
    """It gives rows of corners, score and class, and not a column for each place."""
    credit: Credit


def read_detector(path: Path, rename: Mapping[str, str]) -> Detector:
    refuse_over(MOST_PACK_MB // 2, path, path.stat().st_size)
    try:
        model = onnx.load_from_string(path.read_bytes())
        about = {item.key: item.value for item in model.metadata_props}
        names = dict(ast.literal_eval(about["names"]))
        height, width = ast.literal_eval(about["imgsz"])
    except Exception as error:  # protobuf, literal_eval and unpacking each have their own
        raise UserError(f"{path} is not Ultralytics' ONNX export; {_EXPORT_AGAIN}") from error
    if about.get("task", "detect") not in ("detect", "segment"):
        raise UserError(f"{path} is a model for {about['task']}; give one that detects or segments")
    unfit = {"NonMaxSuppression", "QuantizeLinear", "If", "Loop"}
    given = model.graph.input[0].type.tensor_type
    if unfit & {n.op_type for n in model.graph.node} or given.elem_type != onnx.TensorProto.FLOAT:
        raise UserError(f"{path} has no plain FP32 graph; {_EXPORT_AGAIN}")
    for side, length in zip(given.shape.dim, (1, 3, height, width), strict=False):
        side.dim_value = length
    try:
        model = onnx.version_converter.convert_version(model, OPSET)
        feed = {model.graph.input[0].name: np.zeros((1, 3, height, width), np.float32)}
        shape = cpu_session(model.SerializeToString(), 1).run(None, feed)[0].shape
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        cause = " ".join(str(error).split())
        raise UserError(f"{path} does not run ({cause}); {_EXPORT_AGAIN}, with opset=18") from error
    extra = 32 * (about.get("task") == "segment")  # the weights of its masks, which go unused
    listed = about.get("end2end") == "True" or shape[1:2] != (4 + len(names) + extra,)
    if len(shape) != 3 or (listed and shape[2] != 6 + extra):
        raise UserError(f"{path} gives {shape}, which is not boxes of its classes; {_EXPORT_AGAIN}")
    del model.graph.output[1:]
    output = onnx.helper.make_tensor_value_info(model.graph.output[0].name, given.elem_type, shape)
    model.graph.output[0].CopyFrom(output)
    licence = about.get("license", "not stated")
    credit = Credit(name="imported detector", makers="this unit", licence=licence, frames=0)
    return Detector(
        model, (height, width), _classes(names, rename, path), len(names), listed, credit
    )


def _classes(
    names: Mapping[int, str], rename: Mapping[str, str], path: Path
) -> dict[str, list[int]]:
    ours = {plain(label): label for label in LESIONS}
    ours |= {plain(theirs): ours.get(plain(to), "") for theirs, to in rename.items()}
    classes: dict[str, list[int]] = {}
    for number, name in names.items():
        if plain(name) not in ours:
            raise UserError(
                f"{path} has the class {name!r}, which is none of {', '.join(LESIONS)}; "
                f"add --rename '{name}=LABEL', or '{name}=' to leave it out"
            )
        if label := ours[plain(name)]:
            classes.setdefault(label, []).append(int(number))
    if not classes:
        raise UserError(f"every class of {path} is left out; --rename one to a lesion label")
    return classes


def as_part(detector: Detector, side: int) -> Part:
    inner = onnx.compose.add_prefix(detector.model, "detector/")
    given, found = inner.graph.input[0], inner.graph.output[0]
    shape = [side.dim_value for side in found.type.tensor_type.shape.dim]
    before = to_onnx(_Scaled(detector.size), one_picture(side), [given.name])
    after = to_onnx(_AsMaps(detector, side // STRIDE), {"found": torch.rand(shape)}, LESION_OUTPUTS)
    for model, prefix in ((before, "before/"), (after, "after/")):
        model.CopyFrom(
            onnx.compose.add_prefix(model, prefix, rename_inputs=False, rename_outputs=False)
        )
    link = onnx.helper.make_node("Identity", [found.name], ["found"])
    nodes = [*before.graph.node, *inner.graph.node, link, *after.graph.node]
    for number, node in enumerate(nodes):  # the quantizer goes by their names
        node.name = f"{node.op_type}{number}"
    weights = [tensor for model in (before, inner, after) for tensor in model.graph.initializer]
    graph = onnx.helper.make_graph(
        nodes, "detector", before.graph.input, after.graph.output, weights
    )
    whole = onnx.helper.make_model(
        graph, ir_version=after.ir_version, opset_imports=after.opset_import
    )
    return Part(tuple(detector.classes), onnx.shape_inference.infer_shapes(whole))


class _Scaled(nn.Module):
    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self._size = size

    def forward(self, picture: Tensor) -> Tensor:
        images = (picture.float() * (1 / 255)).permute(0, 3, 1, 2)
        alike = images.shape[2:] == self._size
        return images if alike else F.interpolate(images, self._size, mode="bilinear")


class _AsMaps(nn.Module):
    """Each cell takes the best of the boxes whose centres lie in it."""

    def __init__(self, detector: Detector, cells: int) -> None:
        super().__init__()
        self._detector, self._cells = detector, cells
        steps, (height, width) = torch.arange(cells) + 0.5, detector.size
        self._centres = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1).view(-1, 1, 2)
        self._to_cells = torch.tensor([cells / width, cells / height] * 2)

    def forward(self, found: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        rows = found[0] if self._detector.listed else found[0].T
        boxes, scores, extents = rows[:, :4] * self._to_cells, [], []
        if not self._detector.listed:
            boxes = torch.cat([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2], 1)
        for own in self._detector.classes.values():
            if self._detector.listed:
                each = [rows[:, 4] * ((rows[:, 5] - number).abs() < 0.5) for number in own]
            else:
                each = [rows[:, 4 + number] for number in own]
            best, places = torch.stack(each).amax(0).topk(min(_CANDIDATES, len(rows)))
            edges = boxes[places].clamp(0, self._cells)
            within = ((edges[:, :2] + edges[:, 2:]) / 2 - self._centres).abs().amax(-1) <= 0.5
            chance, chosen = (best * within).max(1)
            centres = self._centres[:, 0]
            reach = torch.cat([centres - edges[chosen, :2], edges[chosen, 2:] - centres], 1)
            chance = chance.clamp(1e-3, 1 - 1e-3)
            scores.append((chance / (1 - chance)).log()[None])
            # An empty cell has no box, and must not hang on which of equals came first.
            extents.append((reach.clamp(min=0.05).log() * (chance[:, None] > 0.02)).T)
        logits, sizes = (
            torch.cat(x).view(1, -1, self._cells, self._cells) for x in (scores, extents)
        )
        return logits, sizes, logits.clamp(max=-1)  # it has no outlines
