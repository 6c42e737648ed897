"""Trains the starter recipe at a small scale with one lever pulled at a time, on folds 1 to 4.

python -m tests.benchmarks.levers DATA [LEVER...]
"""

import sys
import tempfile
from pathlib import Path

from appliance.inference.backend import CpuBackend
from appliance.inference.engine import Engine
from appliance.inference.manifest import LIVE_GRAPH
from engines.data.catalogue import catalogue
from engines.data.prepare import prepare, sampling_weights
from engines.data.rendered import render
from engines.evaluation.cases import observe_all
from engines.evaluation.judging import judge
from engines.export import live_graph
from engines.recipe import RECIPES, Recipe, find_recipe, read_recipe
from engines.training import Training, choose_device
from engines.workshop import Workshop

STARTER = read_recipe(find_recipe("starter"))
SETS = [data.model_dump() for data in STARTER.data]
HELD_OUT = ((1, 2), (3, 4))
SMALL = {"network": {"input_size": 128}, "training": {"steps": 600, "batch": 32}}
LEVERS = {
    "nothing": {},
    "another seed": {"seed": 1},
    "no mirroring": {"training": {"mirror": False}},
    "no other processors": {"training": {"other_processors": False}},
    "stations not factorised": {"network": {"factorised_stations": False}},
    "no phantom": {"data": [s for s in SETS if s["name"] != "phantom"]},
    "no model labels": {"data": [s | {"model_labels": None} for s in SETS]},
    "EDD2020 three times as often": {
        "data": [s | {"share": 3 * s["share"]} if s["name"] == "edd2020" else s for s in SETS]
    },
}
FIGURES = (
    "Regions: accuracy",
    "Regions: accuracy in the stomach",
    "Stations: macro-F1",
    "Polyp: AP50 on gastric-polyps",
    "Neoplasia: AP50 on edd2020",
)


def changed(recipe, changes):
    plan = recipe.model_dump()
    for key, value in changes.items():
        plan[key] = plan[key] | value if isinstance(value, dict) else value
    return Recipe(**plan)


def held_out_cases(recipe, data_folder, examples, folds, scratch):
    taught = [example for example in examples if example.fold not in (0, *folds)]
    weights, device = sampling_weights(taught, recipe), choose_device("auto")
    network = Training(recipe, prepare(taught, recipe), weights, device).run(scratch / "run.pt")
    graph = live_graph(network, recipe.network.input_size).SerializeToString()
    manifest = Workshop(recipe, RECIPES, data_folder, scratch).manifest({LIVE_GRAPH: graph})
    graded = {data.name for data in recipe.data if {"regions", "polyp"} & set(data.grades)}
    scored = [e for e in examples if e.fold in folds and e.data_set in graded]
    return observe_all(scored, recipe, Engine(manifest, CpuBackend(graph))), manifest


def main(data_folder, levers):
    small = changed(STARTER, SMALL)
    rendered = render(small)
    print("| Change |", " | ".join(FIGURES), "|\n" + "|---" * (len(FIGURES) + 1) + "|")
    for lever in levers:
        recipe, cases = changed(small, LEVERS[lever]), []
        names = {data.name for data in recipe.data}
        examples = catalogue(recipe, RECIPES, data_folder)
        examples += [example for example in rendered if example.data_set in names]
        for folds in HELD_OUT:
            with tempfile.TemporaryDirectory() as scratch:
                found, manifest = held_out_cases(
                    recipe, data_folder, examples, folds, Path(scratch)
                )
            cases += found
        figures = judge(cases, manifest.as_if_graded).figures
        cells = ("{0.value:.2f} [{0.low:.2f}, {0.high:.2f}]".format(figures[f]) for f in FIGURES)
        print(f"| {lever} |", " | ".join(cells), "|", flush=True)
    print("| n |", " | ".join(str(figures[name].n) for name in FIGURES), "|")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or LEVERS)
