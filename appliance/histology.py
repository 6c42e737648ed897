"""What a biopsy can turn out to be, in the words that triage, the record and the audit share."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

from appliance.wording import percent

Tier = Literal["negative", "adenoma", "carcinoma"]
"""From the mildest. Negative is negative for dysplasia, which need not be normal."""
TIERS: tuple[Tier, ...] = get_args(Tier)
Diagnosis = Literal[Tier, "other_neoplasm", "inadequate"]
DIAGNOSES = get_args(Diagnosis)
SUBMUCOSAL = "marked submucosal, so the model was bypassed"


def diagnosis_title(name: str) -> str:
    return "negative for dysplasia" if name == "negative" else name.replace("_", " ")


def chance(probability: float) -> str:
    """Never 0%, which would rule a cancer out."""
    return percent(max(probability, 0.01))


def triage_words(result: Mapping[str, Any]) -> str:
    chances = result["probabilities"] or {}
    scores = ", ".join(f"{tier} {chance(chances[tier])}" for tier in TIERS[::-1] if chances)
    return "; ".join(filter(None, [result["status"].replace("_", " "), scores, result["reason"]]))
