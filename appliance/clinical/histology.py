"""What a biopsy can turn out to be, in the words that triage, the record and the audit share."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

from appliance.clinical.anatomy import ORGANS
from appliance.clinical.wording import percent

Tier = Literal["negative", "adenoma", "carcinoma"]
"""From the mildest. Negative is negative for dysplasia, which need not be normal."""
TIERS: tuple[Tier, ...] = get_args(Tier)
Diagnosis = Literal[Tier, "other_neoplasm", "inadequate"]
Benign = Literal["normal", "oesophagitis", "gastritis", "atrophy", "metaplasia", "coeliac"]
"""Each is negative for dysplasia, and counts as that in the audit."""
Category = Literal[Benign, Diagnosis]
CATEGORIES = get_args(Category)
_TITLES = {
    "negative": "negative for dysplasia",
    "metaplasia": "intestinal metaplasia",
    "coeliac": "coeliac disease",
}
SUBMUCOSAL = "marked submucosal, so the model was bypassed"
UNKNOWN_SITE = "unknown"
"""The region of a jar that was filled where the box could not place the scope."""


def unanswerable(pack_organ: str, region: str | None, submucosal: bool) -> str | None:
    """Why no slide from this jar may get an answer from such a pack.

    The mucosa over a submucosal tumour looks normal.
    """
    if submucosal:
        return SUBMUCOSAL
    if region == UNKNOWN_SITE:
        return "the jar's site has not been entered"
    if region and ORGANS[region] != pack_organ:
        return f"the pack knows the {pack_organ}, and this jar is from the {ORGANS[region]}"
    return None


def diagnosis_title(name: str) -> str:
    return _TITLES.get(name, name.replace("_", " "))


def diagnosis_of(category: str | None) -> str | None:
    return "negative" if category in get_args(Benign) else category


def chance(probability: float) -> str:
    """Never 0%, which would rule a cancer out."""
    return percent(max(probability, 0.01))


def triage_words(result: Mapping[str, Any]) -> str:
    chances = result["probabilities"] or {}
    scores = ", ".join(f"{tier} {chance(chances[tier])}" for tier in TIERS[::-1] if chances)
    status = result["status"].replace("_", " ")
    return "; ".join(filter(None, [status, scores or "no answer", result["reason"]]))
