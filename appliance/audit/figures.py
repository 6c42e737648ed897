"""The audit. Exams are pooled only if the same pack judged them, by the same protocol and mode."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import date

import numpy as np

from appliance.audit.agreement import agreement_of
from appliance.audit.estimates import Estimate, median, rate
from appliance.audit.tallies import MISSED, SEEN, UNKNOWN
from appliance.clinical.wording import SHORTEST_EXAM_S
from appliance.records.tables import Row

MEASURES = {
    "duration_s": "Median time inside",
    "seven_minutes": "7 minutes or more",
    "machine_blind_spots": "Blind spots, by the pack alone",
    "reviewed_blind_spots": "Blind spots, after review",
    "automatic_photos": "Sites with an automatic photo",
    "doctor_photos": "Sites the doctor froze, as the pack placed them",
    "freezes": "Median pictures frozen",
}
_OF_SITES = {
    "machine_blind_spots": ("machine", MISSED),
    "reviewed_blind_spots": ("reviewed", MISSED),
    "automatic_photos": ("automatic", SEEN),
    "doctor_photos": ("frozen", SEEN),
}
_COHORT = ("pack", "protocol", "mode", "titles")


def audit_of(tallies: Iterable[Row], first_day: date | None, last_day: date | None) -> Row:
    newest = {t["id"]: t for t in sorted(tallies, key=lambda tally: tally["version"])}
    replaced = {source for tally in newest.values() for source in tally["derived_from"]}
    first, last = (first_day or date.min).isoformat(), (last_day or date.max).isoformat()
    excluded: Counter[str] = Counter()
    cohorts = defaultdict(list)
    for tally in newest.values():
        if not first <= tally["day"] <= last:
            continue
        if reason := tally["excluded"] or ("replaced" if tally["id"] in replaced else None):
            excluded[reason] += 1
        else:
            cohorts[tuple(tally[key] for key in _COHORT)].append(tally)
    return {
        "from": first_day and first,
        "to": last_day and last,
        "counted": sum(map(len, cohorts.values())),
        "excluded": dict(excluded.most_common()),
        "cohorts": [
            _cohort(members) for members in sorted(cohorts.values(), key=len, reverse=True)
        ],
    }


def _cohort(tallies: Sequence[Row]) -> Row:
    titles = tallies[0]["titles"].split("\t")
    hits, chances = {}, {}
    for measure, (key, letter) in _OF_SITES.items():
        letters = "".join(tally[key] or UNKNOWN * len(titles) for tally in tallies).encode()
        grid = np.frombuffer(letters, np.uint8).reshape(len(tallies), len(titles))
        hits[measure], chances[measure] = grid == ord(letter), grid != ord(UNKNOWN)
    inside_s = np.array([tally["inside_s"] for tally in tallies], float)
    freezes = np.array([tally["freezes"] for tally in tallies], float)

    def of_sites(exams: Sequence[int] | slice, sites: slice) -> dict[str, Estimate]:
        return {
            m: rate(hits[m][exams, sites].sum(1), chances[m][exams, sites].sum(1))
            for m in _OF_SITES
        }

    def of_exams(name: str, exams: Sequence[int]) -> Row:
        times_s = inside_s[exams]
        return {
            "name": name,
            "exams": len(exams),
            "duration_s": median(times_s),
            "seven_minutes": rate(times_s >= SHORTEST_EXAM_S, ~np.isnan(times_s)),
            **of_sites(exams, np.s_[:]),
            "freezes": median(freezes[exams]),
        }

    def grouped(key: str) -> list[Row]:
        groups, names = defaultdict(list), dict[str, str]()
        for number, tally in enumerate(tallies):
            name = tally[key] or "unassigned"
            groups[names.setdefault(name.casefold(), name)].append(number)
        return [of_exams(name, groups[name]) for name in sorted(groups)]

    return {
        **{key: tallies[0][key] for key in ("pack", "protocol", "mode")},
        "all": [of_exams("All exams", list(range(len(tallies))))],
        "endoscopist": grouped("endoscopist"),
        "month": grouped("month"),
        "histology": agreement_of(tallies),
        "site": [
            {"name": name, "exams": len(tallies), **of_sites(np.s_[:], np.s_[place : place + 1])}
            for place, name in enumerate(titles)
        ],
    }
