"""Compares single frames, smoothing and attention on the videos of folds 1 to 4.

    python -m tests.benchmarks.over_time DATA RUNS

The starter pack trained on those videos, so two shorter runs of its recipe stand in for it. Each
holds out two folds. Their work is kept in RUNS, and a stopped benchmark carries on from there.
"""

import sys
from collections import defaultdict
from pathlib import Path

from appliance.inference.heads import INPUT, graph_input
from appliance.inference.manifest import ATTENTION_GRAPH, LIVE_GRAPH
from engines.data.catalogue import catalogue
from engines.data.prepare import prepare, sampling_weights
from engines.data.rendered import RENDERERS
from engines.equalize import equalized
from engines.evaluation.cases import picture_of
from engines.export import live_graph
from engines.recipe import RECIPES
from engines.rounding import whole_int8
from engines.temporal.ablation import Graphs, ablation_report, play
from engines.temporal.graphs import FLOAT_GRAPH, attention_graphs
from engines.temporal.training import lessons_from, train_attention
from engines.training import Training, choose_device
from engines.workshop import Workshop
from tests.benchmarks.levers import HELD_OUT, SETS, STARTER, changed

# Half the steps at twice the share, so that they see as many colon polyps as the starter does.
COLON = ("kvasir-seg", "polypgen")
SHORTER = changed(
    STARTER,
    {
        "training": {"steps": 2000},
        "data": [
            data | {"share": data["share"] * (1 + (data["name"] in COLON))}
            for data in SETS
            if data["layout"] not in RENDERERS
        ],
    },
)
FLOAT_LIVE = "live.fp32.onnx"


def build(taught, folder):
    folder.mkdir(parents=True, exist_ok=True)
    data, weights = prepare(taught, SHORTER), sampling_weights(taught, SHORTER)
    network = Training(SHORTER, data, weights, choose_device("auto")).run(folder / "checkpoint.pt")
    model, side = live_graph(network, SHORTER.network.input_size), SHORTER.network.input_size
    feeds = [{INPUT: graph_input(picture_of(e, side).pixels)} for e in taught[::12]]
    lessons = lessons_from(network, SHORTER, taught)
    graphs = attention_graphs(train_attention(network, SHORTER, lessons), lessons)
    graphs[FLOAT_LIVE] = model.SerializeToString()
    graphs[LIVE_GRAPH] = whole_int8(equalized(model, feeds), feeds)
    for name, graph in graphs.items():
        (folder / name).write_bytes(graph)


def main(data_folder, runs):
    examples, played = catalogue(SHORTER, RECIPES, data_folder), defaultdict(list)
    files = dict.fromkeys((LIVE_GRAPH, ATTENTION_GRAPH), b"")
    manifest = Workshop(SHORTER, RECIPES, data_folder, runs).manifest(files)
    for folds in HELD_OUT:
        folder = runs / "".join(map(str, folds))
        if not (folder / LIVE_GRAPH).exists():
            # Kvasir-SEG is from another hospital and holds no video, so both runs learn from it.
            unscored = (e for e in examples if e.fold not in folds or e.data_set == "kvasir-seg")
            build([example for example in unscored if example.fold != 0], folder)
        pairs = {"FP32": (FLOAT_LIVE, FLOAT_GRAPH), "INT8": (LIVE_GRAPH, ATTENTION_GRAPH)}
        graphs = {p: Graphs(*((folder / n).read_bytes() for n in ns)) for p, ns in pairs.items()}
        held_out = [example for example in examples if example.fold in folds]
        for key, cases in play(held_out, SHORTER, manifest, graphs).items():
            played[key] += cases
    print(ablation_report(played, manifest))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
