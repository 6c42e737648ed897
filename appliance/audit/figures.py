"""The audit. Exams are pooled only if the same pack judged them, by the same protocol and mode."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from operator import itemgetter

import numpy as np

from appliance.audit.agreement import agreement_of
from appliance.audit.measures import MEASURES, OF_SITES, Counts, counts_of, verdict_of
from appliance.files import sha256
from appliance.geometry import Array
from appliance.records.keys import canonical
from appliance.records.tables import Row, day_bounds
from appliance.settings.model import Targets

UNASSIGNED = "unassigned"
_COHORT = itemgetter("pack", "protocol", "mode", "titles")


def audit_of(
    tallies: Iterable[Row],
    first_day: date | None,
    last_day: date | None,
    targets: Targets | None = None,
    trends: Collection[str] = MEASURES,
    recordings: bool = False,
) -> Row:
    """`trends` are the measures to give for each endoscopist's months."""
    cohorts, excluded = cohorts_of(tallies, first_day, last_day, recordings)
    aims = {name: aim for name, aim in vars(targets).items() if aim} if targets else {}
    largest_first = sorted(cohorts.items(), key=lambda cohort: len(cohort[1]), reverse=True)
    return {
        "from": first_day and first_day.isoformat(),
        "to": last_day and last_day.isoformat(),
        "recordings": recordings,
        "counted": sum(map(len, cohorts.values())),
        "excluded": dict(excluded.most_common()),
        "targets": aims,
        "cohorts": [{"id": key} | _cohort(own, aims, trends) for key, own in largest_first],
    }


def cohorts_of(
    tallies: Iterable[Row], first_day: date | None, last_day: date | None, recordings: bool = False
) -> tuple[dict[str, list[Row]], Counter[str]]:
    """The exams that count, by their cohort's id; and why the others do not."""
    newest = {t["id"]: t for t in sorted(tallies, key=itemgetter("version"))}
    replaced = {source for tally in newest.values() for source in tally["derived_from"]}
    first, last = day_bounds(first_day, last_day)
    imported = [tally for tally in newest.values() if tally["recordings"]]
    repeats = _repeats([t for t in imported if t["id"] not in replaced]) if recordings else set()
    excluded: Counter[str] = Counter()
    cohorts = defaultdict(list)
    for tally in imported if recordings else newest.values():
        if not first <= tally["day"] <= last:
            continue
        if tally["recordings"] and not recordings:
            excluded["from recordings"] += 1
        elif tally["id"] in repeats:
            excluded["imported twice"] += 1
        elif reason := tally["excluded"] or ("replaced" if tally["id"] in replaced else None):
            excluded[reason] += 1
        else:
            cohorts[_COHORT(tally)].append(tally)
    return {sha256(canonical(key))[:8]: own for key, own in cohorts.items()}, excluded


def _repeats(tallies: Sequence[Row]) -> set[str]:
    """Where two machines imported one recording, the fuller exam stands, or else the earlier."""

    def rank(tally: Row) -> tuple[bool, int, str]:
        return not tally["import"], -len(tally["recordings"]), tally["import"] or ""

    standing, repeats = dict[str, str | None](), set[str]()
    for tally in sorted(tallies, key=rank):
        if any(
            standing.get(name, tally["import"]) != tally["import"] for name in tally["recordings"]
        ):
            repeats.add(tally["id"])
        else:
            standing |= dict.fromkeys(tally["recordings"], tally["import"])
    return repeats


def groups_of(tallies: Sequence[Row], key: str) -> dict[str, Array]:
    """The places of the exams that share it, however it was capitalised."""
    spelt, groups, names = defaultdict(list), defaultdict[str, list[int]](list), dict[str, str]()
    for place, tally in enumerate(tallies):
        spelt[tally[key] or UNASSIGNED].append(place)
    for name in sorted(spelt):
        groups[names.setdefault(name.casefold(), name)] += spelt[name]
    return {name: np.array(places) for name, places in groups.items()}


def _cohort(tallies: Sequence[Row], targets: Mapping[str, float], trends: Collection[str]) -> Row:
    by_site = {measure: counts_of(measure, tallies) for measure in MEASURES}
    counts = {measure: found.of_all_sites() for measure, found in by_site.items()}
    everyone, trended = np.arange(len(tallies)), {m: counts[m] for m in trends}
    doctors, months = groups_of(tallies, "endoscopist"), groups_of(tallies, "month")

    def row(name: str, exams: Array, measured: Mapping[str, Counts] = counts) -> Row:
        found: Row = {m: own.estimate(m, exams) for m, own in measured.items()}
        for measure in targets.keys() & found.keys():
            found[measure]["verdict"] = verdict_of(measure, found[measure], targets[measure])
        return {"name": name, "exams": len(exams), **found}

    def months_of(doctor: str) -> Iterable[Row]:
        theirs = np.isin(everyone, doctors[doctor])
        for month, exams in months.items():
            if len(own := exams[theirs[exams]]):
                yield row(month, own, trended) | {"endoscopist": doctor}

    return {
        **{key: tallies[0][key] for key in ("pack", "protocol", "mode")},
        "all": [row("All exams", everyone)],
        "endoscopist": [row(*group) for group in doctors.items()],
        "month": [row(*group) for group in months.items()],
        "endoscopist_month": [found for doctor in doctors for found in months_of(doctor)],
        "histology": agreement_of(tallies),
        "site": [
            row(name, everyone, {m: by_site[m].of_site(place) for m in OF_SITES})
            for place, name in enumerate(tallies[0]["titles"].split("\t"))
        ],
    }
