"""The exams behind one of the audit's figures, each with what it added."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from appliance.audit.figures import groups_of
from appliance.audit.measures import MEASURES, MEDIANS, OF_SITES, Counts, counts_of, number
from appliance.errors import UserError
from appliance.records.tables import Row

_YES = {True: "Yes", False: "No"}


def exams_behind(
    cohort: Sequence[Row], figure: Mapping[str, str]
) -> tuple[list[Row], Callable[[Row], str]]:
    """Also returns what puts one's share in words.

    `figure` has a `measure`, and may have an endoscopist, month, site or caller.
    """
    if caller := figure.get("caller"):

        def called(tally: Row) -> str:
            return "; ".join(f"{c[2]}, proved {c[3]}" for c in tally["calls"] if c[0] == caller)

        return list(filter(called, cohort)), called
    if (measure := figure.get("measure", "")) not in MEASURES:
        raise UserError(f"the audit has no such measure; use one of {', '.join(MEASURES)}")
    titles = cohort[0]["titles"].split("\t")
    one_site = measure in OF_SITES and figure.get("site") in titles

    def counted(tallies: Sequence[Row]) -> Counts:
        counts = counts_of(measure, tallies)
        return counts.of_site(titles.index(figure["site"])) if one_site else counts.of_all_sites()

    def added(tally: Row) -> str:
        counts = counted([tally])
        hits, chances = counts.hits[0], counts.chances[0]
        if measure in MEDIANS:
            return number(measure, hits)
        return f"{hits} of {chances}" if measure in OF_SITES and not one_site else _YES[bool(hits)]

    places = np.flatnonzero(counted(cohort).chances)
    for key in figure.keys() & {"endoscopist", "month"}:
        places = places[np.isin(places, groups_of(cohort, key).get(figure[key], []))]
    return [cohort[place] for place in places.tolist()], added
