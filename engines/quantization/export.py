"""From a trained network to an ONNX graph."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from appliance.inference.heads import EXTRA_OUTPUTS, INPUT, OUTPUTS
from engines.training.network import Network

OPSET = 18


class _LiveOutputs(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, picture: Tensor) -> tuple[Tensor, ...]:
        outputs = self.network(picture)
        return tuple(outputs[name] for name in OUTPUTS + EXTRA_OUTPUTS)


def live_graph(network: Network, side: int) -> onnx.ModelProto:
    return to_onnx(_LiveOutputs(network), one_picture(side), OUTPUTS + EXTRA_OUTPUTS)


def one_picture(side: int) -> dict[str, Tensor]:
    return {INPUT: torch.zeros(1, side, side, 3, dtype=torch.uint8)}


def to_onnx(
    module: nn.Module, inputs: Mapping[str, Tensor], outputs: Sequence[str]
) -> onnx.ModelProto:
    """A graph whose inputs have these names and, always, these shapes."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module.cpu().eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=[f"out:{name}" for name in outputs],
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    # The exporter notes a stack trace on every node, with this machine's paths in it.
    values = [*graph.value_info, *graph.input, *graph.output]
    parts: list[Any] = [model, graph, *graph.node, *graph.initializer, *values]
    for part in parts:
        part.ClearField("metadata_props")
    # It also names values after operators, such as `view`, so ours are given afterwards.
    names = {name: f"{name}:inner" for name in outputs} | {f"out:{name}": name for name in outputs}
    for node in graph.node:
        for ends in (node.input, node.output):
            ends[:] = [names.get(name, name) for name in ends]
    for value in values:
        value.name = names.get(value.name, value.name)
    _unshare_weights(graph)
    return model


def _unshare_weights(graph: onnx.GraphProto) -> None:
    """The exporter merges equal weights, such as two branches' frozen layers.

    Each layer is rounded for its own inputs, and ONNX Runtime refuses shared ones without VNNI.
    """
    weights, taken = {tensor.name: tensor for tensor in graph.initializer}, set[str]()
    for node in (node for node in graph.node if node.op_type == "Conv"):
        for slot, name in enumerate(node.input):
            if name in taken and name in weights:
                graph.initializer.append(weights[name])
                node.input[slot] = graph.initializer[-1].name = f"{name}:{node.name}"
            taken.add(name)
