"""How often the endoscopist, the pack and slide triage agreed with the pathologist, by jar."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from appliance.audit.estimates import Estimate, rate
from appliance.clinical.histology import TIERS, Tier
from appliance.geometry import Array
from appliance.records.exam_model import RecordedExam
from appliance.records.tables import Row

AGREEMENTS = {
    "same_tier": "Same of three tiers",
    "same_side": "Agrees on neoplasia",
    "sensitivity": "Neoplasia found",
    "specificity": "Negatives called so",
}
_PACK = "Pack, optical"


def calls_of(exam: RecordedExam) -> list[list[str]]:
    """For each call on a jar: whose it was, their pack's notice, the call and the diagnosis."""
    calls = []
    for jar in exam.review.jars:
        if not jar.diagnosis or (truth := jar.diagnosis.diagnosis) == "inadequate":
            continue
        optical = {"Endoscopist, optical": jar.optical, _PACK: jar.pack_optical}
        calls += [[who, "", call, truth] for who, call in optical.items() if call]
        worst: dict[tuple[str, str], Tier] = {}  # a jar is as bad as its worst slide
        for slide in jar.slides:
            if chances := slide.probabilities:
                caller = f"Slide triage, {slide.pack}", slide.notice
                tiers = max(TIERS, key=chances.__getitem__), worst.get(caller, TIERS[0])
                worst[caller] = max(tiers, key=TIERS.index)
        calls += [[*caller, call, truth] for caller, call in worst.items()]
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
