"""Prompts on scripted routes: python -m tests.benchmarks.routes [FIRST_SEED]. All SIMULATED."""

import sys
from collections import Counter
from multiprocessing import Pool

from appliance.signals.boards import Lamp
from tests.exam.routes import lamps_of_a_list, outcome

if __name__ == "__main__":
    first = int((*sys.argv[1:], 0)[0])
    with Pool() as pool:
        outcomes = pool.map(outcome, range(first, first + 500))
        lists = pool.map(lamps_of_a_list, range(first, first + 10))
    skipping = [found for found in outcomes if found.skipped]
    late = Counter((found.kind, found.skipped) for found in skipping if not found.told_in_stomach)
    print(f"SIMULATED. {len(skipping)} routes skip a gastric region")
    print(f"Told in the stomach: {len(skipping) - late.total()}; the rest: {dict(late)}")
    print(f"Told before the scope is out: {sum(found.told for found in skipping)}")
    sounds = Counter(found.sounds for found in outcomes if not found.skipped)
    print(f"Complete routes, by their sounds: {dict(sorted(sounds.items()))}")
    print(f"Lists of ten exams that show red: {sum(Lamp.RED in lamps for lamps in lists)} of 10")
