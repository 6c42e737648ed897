"""The attention graph in each precision."""

import torch

from appliance.inference.attention import OUTPUTS
from appliance.inference.manifest import ATTENTION_GRAPH
from engines.quantization.export import to_onnx
from engines.quantization.rounding import half_precision, whole_int8
from engines.temporal.network import TemporalAttention
from engines.temporal.training import TrainingClips, graph_inputs

FLOAT_GRAPH = "attention.fp32.onnx"
HALF_GRAPH = "attention.fp16.onnx"
_CALIBRATION_CLIPS = 32


def attention_graphs(attention: TemporalAttention, samples: TrainingClips) -> dict[str, bytes]:
    with torch.no_grad():
        inputs = graph_inputs(
            attention, samples.rows(torch.arange(len(samples.scores))[:_CALIBRATION_CLIPS])
        )
    feeds = [
        {name: values[row : row + 1].numpy() for name, values in inputs.items()}
        for row in range(len(inputs["scores"]))
    ]
    model = to_onnx(attention, {name: torch.tensor(v) for name, v in feeds[0].items()}, OUTPUTS)
    return {
        FLOAT_GRAPH: model.SerializeToString(),
        HALF_GRAPH: half_precision(model),
        ATTENTION_GRAPH: whole_int8(model, feeds, in_float="Add"),
    }
