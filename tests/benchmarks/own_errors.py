"""The site tracker on SIMULATED exams made of our own network's errors, on folds 1 to 4.

    python -m tests.benchmarks.own_errors DATA 12=A.onnx 34=B.onnx

Each graph is from a run of the starter recipe that held out the folds named before it.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from appliance.anatomy import STATIONS
from appliance.inference.backend import CpuBackend
from appliance.inference.engine import Engine
from appliance.inference.manifest import LIVE_GRAPH
from engines.data.catalogue import catalogue
from engines.evaluation.cases import observe_all
from engines.recipe import RECIPES
from engines.tracking.comparison import scored_by_region
from engines.tracking.exams import simulate
from engines.workshop import Workshop
from tests.benchmarks.levers import STARTER

SETS = ("gastrohun-sample", "gastric-polyps", "simula-upper", "kvasir-seg", "polypgen")


def main(data_folder, runs):
    examples, cases = catalogue(STARTER, RECIPES, data_folder), []
    manifest = Workshop(STARTER, RECIPES, data_folder, Path()).manifest({LIVE_GRAPH: b""})
    for folds, path in (run.split("=") for run in runs):
        held_out = [e for e in examples if str(e.fold) in folds and e.data_set in SETS]
        cases += observe_all(
            held_out, STARTER, Engine(manifest, CpuBackend(Path(path).read_bytes()))
        )
    for name in SETS:
        foreign = [c.seen.foreign > 0.5 for c in cases if c.data.name == name and c.seen.clear]
        print(f"{name}: {np.mean(foreign):.1%} of {len(foreign)} clear frames look foreign")

    looks = defaultdict(list)
    for case in (case for case in cases if case.data.name == SETS[0]):
        label = next((n for n, name in enumerate(STATIONS) if case.true_sites == {name}), 22)
        chances = list(case.seen.stations.values())
        looks[label].append(np.log(np.maximum([*chances, 1 - sum(chances)], 1e-6)))
    scored = scored_by_region(simulate(looks, "tune", 500), STARTER.thresholds.regions)
    for dwell_s in (1, 2, 3):
        print(
            "Dwell {} s: {:.1%} of visited regions, {:.1%} of skipped".format(
                dwell_s, *scored.rates(dwell_s)
            )
        )
    print(f"{(~scored.visited).sum()} regions were skipped")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
