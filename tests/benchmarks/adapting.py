"""How accuracy grows with a unit's labelled stills, from a starter that lacks one region.

    python -m tests.benchmarks.adapting HOSPITAL FOLDER [STILLS_A_REGION...] [--folds 1 2 3 4]

It trains the starter's scene branch again without that hospital's stills and without one region,
adapts it on stills drawn from folds 1 to 4, and scores `analyse`'s raw regions on fold 0. To choose
settings, score the stills of other folds that were not drawn.
"""

import argparse
import json
import shutil
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from unittest import mock

import numpy as np

from appliance.clinical.anatomy import SITE_REGIONS
from engines.data import vocabulary
from engines.data.recipe import RECIPES, Architecture, OverTime, read_recipe
from engines.evaluation.statistics import proportion
from engines.pack_builder import PackBuilder
from engines.training.network import LesionBranch
from engines.training.weights import starting_pack
from tests.conftest import DATA
from tests.fakes import gastrowatch, json_of

# Each hospital's sets, and the region that its starter has never seen.
HOSPITALS = {
    "baerum": (("simula-upper", "hyperkvasir-more"), "antrum"),
    "bogota": (("gastrohun-sample",), "incisura"),
}


def regions_of(example):
    return {SITE_REGIONS.get(site) for site in example.allowed("site")}


@dataclass
class StarterWithout(PackBuilder):
    sets: tuple = ()
    region: str = ""

    @cached_property
    def _training_examples(self):
        def is_unseen(example):
            regions = regions_of(example)
            theirs = example.data_set in self.sets and regions != {None}
            return theirs or (self.region in regions and len(regions) <= 3)

        return [e for e in self._examples if e.fold and not is_unseen(e)]

    def lesions(self):
        """The starter's own, which has no say in regions."""
        branch = LesionBranch(self.recipe.network, len(self.recipe.lesions))
        starting_pack(Architecture(start_from="starter")).fill_lesions(branch, self.recipe.lesions)
        return branch.eval()

    def make(self):
        sites = tuple(s for s in vocabulary.site_classes([]) if SITE_REGIONS.get(s) != self.region)
        with mock.patch("engines.training.branches.site_classes", return_value=sites):
            self.train("cpu", "scene")
            self.quantize()

    @cached_property
    def stills(self):
        """The hospital's, by class. HyperKvasir does not tell the fundus from the body."""
        found = {}
        for example in (e for e in self._examples if e.data_set in self.sets):
            regions = regions_of(example)
            if self.region == "antrum" and regions & {"fundus", "body-retroflexed"}:
                regions = {"fundus", "body-retroflexed"} if len(regions) <= 2 else regions
            if None not in regions and len(regions) <= 1 + (self.region == "antrum"):
                found.setdefault("+".join(sorted(regions)), []).append(example)
        return {name: own for name, own in found.items() if len(own) >= 10}


def score(pack, stills):
    files = [example.source for _, example in stills]
    lines = gastrowatch("analyse", *files, "--pack", pack, "--json").stdout.splitlines()
    answers = [max((r := json.loads(line)["regions"]), key=r.get, default="") for line in lines]
    right = np.array([a in name.split("+") for a, (name, _) in zip(answers, stills, strict=True)])
    classes = np.array([name for name, _ in stills])
    pooled = proportion(right, [example.group for _, example in stills])
    by_class = {str(name): round(float(right[classes == name].mean()), 2) for name in set(classes)}
    figures = {"right": pooled.value, "low": pooled.low, "high": pooled.high}
    figures["mean of classes"] = np.mean(list(by_class.values()))
    return {k: round(float(v), 3) for k, v in figures.items()} | {"n": pooled.n, **by_class}


def point(builder, count, seed, folds):
    rng, folder = np.random.default_rng(seed), builder.folder / f"{count}-{seed}"
    shutil.rmtree(folder, ignore_errors=True)
    drawn = set()
    for name, own in builder.stills.items():
        (folder / "labelled" / name).mkdir(parents=True)
        pool = [example for example in own if example.fold]
        for number in rng.permutation(len(pool))[:count]:
            drawn.add(pool[number].group)
            # As one patient's, so that `adapt` holds none of them out.
            shutil.copy(pool[number].source, folder / "labelled" / name / f"a_{number}.jpg")
    began_s, pack = time.monotonic(), builder.pack_folder
    if count:
        json_of("engines", "adapt", folder / "labelled", "--pack", pack, "--out", folder / "pack")
    took = {"stills": count, "seed": seed, "seconds": round(time.monotonic() - began_s)}
    stills = [(name, e) for name, own in builder.stills.items() for e in own]
    stills = [(name, e) for name, e in stills if e.fold in folds and e.group not in drawn]
    return took | score(folder / "pack" if count else pack, stills)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("hospital", choices=HOSPITALS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("counts", type=int, nargs="*", default=[0, 2, 5, 10, 20])
    parser.add_argument("--folds", type=int, nargs="+", default=[0])
    parser.add_argument("--seeds", type=int, default=1)
    given = parser.parse_args()
    changes = {"name": given.hospital, "attention": None, "over_time": OverTime()}
    recipe = read_recipe(RECIPES / "starter.toml").model_copy(update=changes)
    starter = StarterWithout(recipe, RECIPES, DATA, given.folder, (), *HOSPITALS[given.hospital])
    if not starter.pack_folder.exists():
        starter.make()
    for count in given.counts:
        for seed in range(given.seeds if count else 1):
            print(json.dumps(point(starter, count, seed, given.folds)), flush=True)
