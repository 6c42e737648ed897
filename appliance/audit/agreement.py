"""How often the endoscopist, the pack and slide triage agreed with the pathologist, by jar."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from appliance.audit.estimates import Estimate, rate
from appliance.geometry import Array
from appliance.histology import TIERS
from appliance.records.tables import Row

AGREEMENTS = {
    "same_tier": "Same of three tiers",
    "same_side": "Agrees on neoplasia",
    "sensitivity": "Neoplasia found",
    "specificity": "Negatives called so",
}
_PACK = "Pack, optical"


def calls_of(exam: Row) -> list[list[str]]:
    """For each call on a jar: whose it was, their pack's notice, the call and the diagnosis."""
    calls = []
    for jar in exam["review"]["jars"]:
        if (truth := (jar.get("diagnosis") or {}).get("diagnosis")) in (None, "inadequate"):
            continue
        said = {"Endoscopist, optical": jar["optical"], _PACK: jar["pack_optical"]}
        notices = {}
        for slide in jar["slides"]:
            if chances := slide["probabilities"]:  # a jar is as bad as its worst slide
                who = f"Slide triage, {slide['pack']}"
                tiers = max(TIERS, key=chances.get), said.get(who, TIERS[0])
                said[who], notices[who] = max(tiers, key=TIERS.index), slide["notice"]
        calls += [[who, notices.get(who, ""), call, truth] for who, call in said.items() if call]
    return calls


def agreement_of(tallies: Sequence[Row]) -> list[Row]:
    callers = defaultdict(list)
    for exam, tally in enumerate(tallies):
        for who, notice, call, truth in tally["calls"]:
            callers[who, notice].append((exam, call, truth))
    return [_caller(*key, callers[key]) for key in sorted(callers)]


def _caller(who: str, notice: str, calls: list[tuple[int, str, str]]) -> Row:
    exams, called, truth = map(np.array, zip(*calls, strict=True))
    ill, alike = truth != "negative", (called == "negative") == (truth == "negative")

    def share(hits: Array, among: Array) -> Estimate:
        return rate(np.bincount(exams, hits & among), np.bincount(exams, among))

    return {
        "name": who,
        "notice": notice,
        "exams": len(set(exams)),
        # The pack says only whether it is neoplastic.
        "same_tier": share(called == truth, np.full(len(calls), who != _PACK)),
        "same_side": share(alike, np.full(len(calls), True)),
        "sensitivity": share(alike, ill),
        "specificity": share(alike, ~ill),
        "pairs": [
            {"called": call, "diagnosis": found, "jars": count}
            for (call, found), count in sorted(Counter(call[1:] for call in calls).items())
        ],
    }
