"""The site tracker on SIMULATED exams made of the starter pack's own errors on fold 0.

python -m tests.benchmarks.own_errors DATA
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from appliance import bundled
from appliance.clinical.anatomy import STATIONS
from appliance.inference.backend import CpuBackend
from appliance.inference.engine import Engine
from appliance.inference.manifest import LIVE_GRAPH
from appliance.inference.pack import load_pack
from engines.data.catalogue import catalogue
from engines.data.recipe import RECIPES, find_recipe, read_recipe
from engines.evaluation.cases import observe_all
from engines.tracking.comparison import WANTED_RECALL, scored_by_region
from engines.tracking.exams import simulate


def main(data_folder):
    pack, recipe = load_pack(bundled.STARTER_PACK), read_recipe(find_recipe("starter"))
    examples = catalogue(recipe, RECIPES, data_folder)
    stills = [e for e in examples if e.fold == 0 and e.data_set == "gastrohun-sample"]
    engine, looks = Engine(pack.manifest, CpuBackend(pack.graphs[LIVE_GRAPH])), defaultdict(list)
    for case in observe_all(stills, recipe, engine):
        label = next((n for n, name in enumerate(STATIONS) if case.true_sites == {name}), 22)
        chances = list(case.seen.in_upper_gi().stations.values())
        looks[label].append(np.log(np.maximum([*chances, 1 - sum(chances)], 1e-6)))
    scored = scored_by_region(simulate(looks, "tune", 500), pack.manifest.thresholds["regions"])
    print(f"{len(stills)} stills; {(~scored.visited).sum()} regions were skipped")
    for dwell_s in (1, 2, 3, scored.cut_for(WANTED_RECALL)):
        visited, skipped = scored.rates(dwell_s)
        print(f"Dwell {dwell_s:.1f} s: {visited:.1%} of visited regions, {skipped:.1%} of skipped")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
