"""The site tracker on SIMULATED exams made of our own network's errors.

    python -m tests.benchmarks.own_errors DATA RUNS

Fold 0 is read by the starter pack. Folds 1 to 4 are read by two runs of its scene branch that each
hold out two of them. Those are trained in RUNS, and a stopped benchmark carries on from there.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from appliance import bundled
from appliance.anatomy import STATIONS
from appliance.inference.backend import CpuBackend
from appliance.inference.engine import Engine
from appliance.inference.manifest import LIVE_GRAPH
from appliance.inference.pack import load_pack
from engines.evaluation.cases import observe_all
from engines.export import live_graph
from engines.network import LesionBranch, Network
from engines.recipe import RECIPES, find_recipe, read_recipe
from engines.tracking.comparison import WANTED_RECALL, scored_by_region
from engines.tracking.exams import simulate
from engines.workshop import Workshop

STARTER = read_recipe(find_recipe("starter"))


def read(workshop, manifest, graph):
    stills = [example for example in workshop.held_out if example.data_set == "gastrohun-sample"]
    return observe_all(stills, STARTER, Engine(manifest.on_trial(), CpuBackend(graph)))


def report(name, cases):
    looks = defaultdict(list)
    for case in cases:
        label = next((n for n, name in enumerate(STATIONS) if case.true_sites == {name}), 22)
        chances = list(case.seen.in_upper_gi().stations.values())
        looks[label].append(np.log(np.maximum([*chances, 1 - sum(chances)], 1e-6)))
    scored = scored_by_region(simulate(looks, "tune", 500), STARTER.thresholds.regions)
    print(f"{name}: {len(cases)} stills, {(~scored.visited).sum()} regions skipped")
    for dwell_s in (1, 2, 3, scored.cut_for(WANTED_RECALL)):
        visited, skipped = scored.rates(dwell_s)
        print(f"  Dwell {dwell_s:.1f} s: {visited:.1%} of visited, {skipped:.1%} of skipped")


def main(data_folder, runs):
    pack, cases = load_pack(bundled.STARTER_PACK), []
    reported = Workshop(STARTER, RECIPES, data_folder, runs)
    report("Fold 0", read(reported, pack.manifest, pack.graphs[LIVE_GRAPH]))
    for folds in ((1, 2), (3, 4)):
        workshop = Workshop(STARTER, RECIPES, data_folder, runs / "".join(map(str, folds)), folds)
        workshop.train(only="scene")
        network = Network(workshop.scene(), LesionBranch(STARTER.network, len(STARTER.lesions)))
        graph = live_graph(network, STARTER.network.input_size).SerializeToString()
        cases += read(workshop, pack.manifest, graph)
    report("Folds 1 to 4", cases)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
