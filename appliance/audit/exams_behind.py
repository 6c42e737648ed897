"""The exams behind one of the audit's figures, each with what it added."""

from collections.abc import Mapping, Sequence

import numpy as np

from appliance.audit.figures import groups_of
from appliance.audit.measures import MEASURES, MEDIANS, OF_SITES, counts_of, number
from appliance.errors import UserError
from appliance.records.tables import Row

_YES = {True: "Yes", False: "No"}


def exams_behind(cohort: Sequence[Row], figure: Mapping[str, str]) -> dict[str, str]:
    """By id. `figure` has a `measure`, and may have an endoscopist, month, site or caller."""
    if caller := figure.get("caller"):
        calls = ((t["id"], [call for call in t["calls"] if call[0] == caller]) for t in cohort)
        return {n: "; ".join(f"{c[2]}, proved {c[3]}" for c in own) for n, own in calls if own}
    if (measure := figure.get("measure", "")) not in MEASURES:
        raise UserError(f"the audit has no such measure; use one of {', '.join(MEASURES)}")
    counts, places = counts_of(measure, cohort), np.arange(len(cohort))
    titles = cohort[0]["titles"].split("\t")
    one_site = measure in OF_SITES and figure.get("site") in titles
    counts = counts.of_site(titles.index(figure["site"])) if one_site else counts.of_all_sites()
    for key in figure.keys() & {"endoscopist", "month"}:
        places = places[np.isin(places, groups_of(cohort, key).get(figure[key], []))]

    def added(hits: float, chances: int) -> str:
        if measure in MEDIANS:
            return number(measure, hits)
        return f"{hits} of {chances}" if measure in OF_SITES and not one_site else _YES[bool(hits)]

    found = zip(
        *(a.tolist() for a in (places, counts.hits[places], counts.chances[places])), strict=True
    )
    return {cohort[place]["id"]: added(hits, chances) for place, hits, chances in found if chances}
