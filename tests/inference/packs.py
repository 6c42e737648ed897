"""The starter pack, and ways to spoil a copy of it."""

import json

import numpy as np
import onnx
from onnx import numpy_helper

from appliance import bundled
from appliance.files import sha256
from appliance.inference.golden import read_golden
from appliance.inference.manifest import LIVE_GRAPH
from appliance.inference.pack import load_pack

STARTER = load_pack(bundled.STARTER_PACK)
PICTURES, _ = read_golden(STARTER.golden)


def configured(settings, **changes):
    return settings.model_copy(update={"inference": settings.inference.model_copy(update=changes)})


def edit(folder, **changes):
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | changes))


def forge(folder, name, content):
    (folder / name).write_bytes(content)
    files = json.loads((folder / "manifest.json").read_text())["files"]
    edit(folder, files=files | {name: sha256(content)})


def miscalibrated(factor):
    """The live graph, with every activation's range multiplied."""
    model = onnx.load_from_string(STARTER.graphs[LIVE_GRAPH])
    scales = {node.input[1] for node in model.graph.node if node.op_type == "QuantizeLinear"}
    for tensor in model.graph.initializer:
        if tensor.name in scales:
            scale = np.array(numpy_helper.to_array(tensor) * factor, np.float32)
            tensor.CopyFrom(numpy_helper.from_array(scale, tensor.name))
    return model.SerializeToString()
