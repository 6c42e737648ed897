"""Joins newly trained parts to a pack's live graph.

The pack's own layers are kept as they are, so an output that is not replaced cannot drift.
"""

from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter

import numpy as np
import onnx
from onnx import helper, numpy_helper

from appliance.clinical.anatomy import SITE_REGIONS
from appliance.geometry import Array
from appliance.inference.heads import EXTRA_OUTPUTS, INPUT, OUTPUTS

FIRST_SITE = "site:first"
"""The site head of the pack that was first adapted."""
_LESION_HEADS = {"scores": 1, "extents": 4, "outlines": 1}  # and each label's channels
_LEAST_CHANCE = 1e-4


class JoinedGraph:
    def __init__(self, graph: bytes, prefix: str) -> None:
        """`prefix` keeps new names apart from those that the graph has."""
        self._model, self._prefix = onnx.load_from_string(graph), prefix
        self._graph = self._model.graph
        self._outputs = {output.name: output for output in self._graph.output}

    def replace_sites(
        self,
        part: bytes,
        old: Sequence[str],
        taught: Sequence[str],
        sites: Sequence[str],
        from_first: bool,
        discount: float,
    ) -> None:
        """The part shares out among the `taught` classes what the old head leaves to them.

        Regions that were not taught keep their old odds, times `discount`. Unknown anatomy keeps
        its chance, but yields to a new class, since the duodenum was unknown anatomy until now.
        """
        has_first = any(FIRST_SITE in node.output for node in self._graph.node)
        before = self._set_aside("site", None if has_first else FIRST_SITE)
        was = self._node("Softmax", [FIRST_SITE if from_first else before], axis=1)
        now = self._node("Softmax", [self._add_part(part, "sites")["site"]], axis=1)

        def spread(chances: str, names: Sequence[str], chosen: set[str]) -> str:
            places = [[name == site and name in chosen for site in sites] for name in names]
            return self._node("MatMul", [chances, self._constant(np.float32(places))])

        def rest_of(chances: str) -> str:
            total = self._node("ReduceSum", [chances, self._constant(np.array([1]))])
            return self._node("Sub", [self._constant(np.float32(1)), total])

        kept = {site for site in old if site not in taught}
        untaught = spread(was, old, kept & {*SITE_REGIONS})
        given_up = self._node("Mul", [untaught, self._constant(np.float32(1 - discount))])
        regions = self._node("Div", [self._node("Sub", [untaught, given_up]), rest_of(given_up)])
        not_new = rest_of(spread(now, taught, {*taught} - {*old}))
        unknown = self._node("Mul", [spread(was, old, kept - {*SITE_REGIONS}), not_new])
        unchanged = self._node("Add", [regions, unknown])
        shared = self._node("Mul", [spread(now, taught, {*taught}), rest_of(unchanged)])
        chances = self._node("Add", [unchanged, shared])
        least = self._constant(np.float32(_LEAST_CHANCE / len(sites)))
        self._output("site", self._node("Log", [self._node("Max", [chances, least])]), len(sites))

    def replace_lesions(
        self,
        part: bytes,
        old: Sequence[str],
        taught: Sequence[str],
        labels: Sequence[str],
        keep_features: bool,
    ) -> None:
        """Each of `labels` comes from the part if it was taught, and else from the old branch."""
        given = self._add_part(part, "lesions")
        for head, width in _LESION_HEADS.items():
            sources = self._by_label(self._set_aside(head), old, width)
            sources |= self._by_label(given[head], taught, width)
            joined = self._node("Concat", [sources[label] for label in labels], axis=1)
            self._output(head, joined, width * len(labels))
        if not keep_features:  # only attention reads them, and they would keep the old branch
            self._set_aside("features")
            self._outputs["features"].type.CopyFrom(self._outputs["scores"].type)
            self._output("features", "scores", len(labels))

    def finished(self) -> bytes:
        """Without the layers that no output needs any more."""
        graph, needed, nodes = self._graph, {*OUTPUTS, *EXTRA_OUTPUTS}, []
        for node in reversed(_in_running_order(graph.node)):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        weights = [tensor for tensor in graph.initializer if tensor.name in needed]
        pruned = helper.make_graph(nodes[::-1], graph.name, graph.input, graph.output, weights)
        model = helper.make_model(
            pruned, ir_version=self._model.ir_version, opset_imports=self._model.opset_import
        )
        content: bytes = onnx.shape_inference.infer_shapes(model).SerializeToString()
        return content

    def _add_part(self, part: bytes, name: str) -> dict[str, str]:
        """Returns what its outputs are now called."""
        graph = onnx.load_from_string(part).graph
        outputs = [output.name for output in graph.output]
        prefix = f"{self._prefix}/{name}/"
        graph = onnx.compose.add_prefix_graph(graph, prefix)
        _rename(graph, {prefix + INPUT: INPUT})
        self._graph.node.extend(graph.node)
        self._graph.initializer.extend(graph.initializer)
        return {output: prefix + output for output in outputs}

    def _by_label(self, maps: str, labels: Sequence[str], width: int) -> dict[str, str]:
        makers = {name: node for node in self._graph.node for name in node.output}
        if (maker := makers[maps]).op_type == "Identity":
            maker = makers[maker.input[0]]
        if maker.op_type == "Concat" and len(maker.input) == len(
            labels
        ):  # as an earlier join left it
            return dict(zip(labels, maker.input, strict=True))
        return {
            label: self._node(
                "Slice",
                [maps, *(self._constant(np.array([n])) for n in (at * width, (at + 1) * width, 1))],
            )
            for at, label in enumerate(labels)
        }

    def _set_aside(self, output: str, name: str | None = None) -> str:
        _rename(self._graph, {output: (name := name or f"{self._prefix}/old/{output}")})
        return name

    def _output(self, name: str, value: str, channels: int) -> None:
        self._graph.node.append(helper.make_node("Identity", [value], [name], f"{value}:{name}"))
        self._outputs[name].type.tensor_type.shape.dim[1].dim_value = channels

    def _node(self, operator: str, inputs: Sequence[str], **attributes: int) -> str:
        name = f"{self._prefix}/{operator}{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, inputs, [name], name, **attributes))  # type: ignore[arg-type]
        return name

    def _constant(self, values: Array | np.float32) -> str:
        name = f"{self._prefix}/constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
        return name


def _in_running_order(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """The conversion to FP16 puts its casts last, after the layers that read them."""
    makers = {name: number for number, node in enumerate(nodes) for name in node.output if name}
    sources = {n: [makers[i] for i in node.input if i in makers] for n, node in enumerate(nodes)}
    return [nodes[number] for number in TopologicalSorter(sources).static_order()]


def _rename(graph: onnx.GraphProto, names: Mapping[str, str]) -> None:
    for node in graph.node:
        for ends in (node.input, node.output):
            ends[:] = [names.get(name, name) for name in ends]
