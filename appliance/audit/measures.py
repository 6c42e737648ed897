"""The audit's measures: their names, their targets, and what each exam adds to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from appliance.audit.estimates import Estimate, median, rate
from appliance.audit.tallies import MISSED, SEEN, UNKNOWN
from appliance.clinical.wording import SHORTEST_EXAM_S, clock
from appliance.geometry import Array
from appliance.records.tables import Row

MEASURES = {
    "duration_s": "Median time inside",
    "seven_minutes": "7 minutes or more",
    "timed": "Time recorded without doubt",
    "photo_documented": "Photo of each assessable site and finding",
    "visibility_scored": "Visibility scored",
    "reviewed_blind_spots": "Blind spots, after review",
    "machine_blind_spots": "Blind spots, by the pack alone",
    "automatic_photos": "Sites with an automatic photo",
    "doctor_photos": "Sites the doctor froze, as the pack placed them",
    "freezes": "Median pictures frozen",
}
OF_SITES = {
    "reviewed_blind_spots": ("reviewed", MISSED),
    "machine_blind_spots": ("machine", MISSED),
    "automatic_photos": ("automatic", SEEN),
    "doctor_photos": ("frozen", SEEN),
}
MEDIANS = "duration_s", "freezes"
Verdict = Literal["met", "not met", "too few to say"]


@dataclass(frozen=True)
class Counts:
    """One measure's, with a row for each exam. Those of sites have a column for each site."""

    hits: Array
    """For a median, the values."""
    chances: Array

    def of_site(self, place: int) -> "Counts":
        return Counts(self.hits[:, place], self.chances[:, place])

    def of_all_sites(self) -> "Counts":
        return Counts(self.hits.sum(1), self.chances.sum(1)) if self.hits.ndim > 1 else self

    def estimate(self, measure: str, exams: Array) -> Estimate:
        hits = self.hits[exams]
        return median(hits) if measure in MEDIANS else rate(hits, self.chances[exams])


def counts_of(measure: str, tallies: Sequence[Row]) -> Counts:
    """The exams share a protocol."""
    if measure in OF_SITES:
        (key, letter), unknown = OF_SITES[measure], UNKNOWN * len(tallies[0]["machine"])
        letters = "".join([tally[key] or unknown for tally in tallies]).encode()
        grid = np.frombuffer(letters, np.uint8).reshape(len(tallies), len(unknown))
        return Counts(grid == ord(letter), grid != ord(UNKNOWN))
    keys = {
        "freezes": "freezes",
        "photo_documented": "documented",
        "visibility_scored": "visibility",
    }
    key = keys.get(measure, "inside_s")
    values = np.array([tally[key] for tally in tallies], float)
    known = ~np.isnan(values)
    if measure == "timed":
        return Counts(known, np.ones_like(known))
    least = SHORTEST_EXAM_S if measure == "seven_minutes" else 1
    return Counts(values if measure in MEDIANS else values >= least, known)


def is_an_upper_limit(measure: str) -> bool:
    return measure.endswith("blind_spots")


def verdict_of(measure: str, found: Estimate, target: float) -> Verdict:
    """By the whole interval, so that a few exams can neither pass nor fail a doctor."""
    low, high = found["low"], found["high"]
    if low is None or high is None:
        return "too few to say"
    if is_an_upper_limit(measure):
        low, high, target = -high, -low, -target
    return "met" if low >= target else "not met" if high < target else "too few to say"


def number(measure: str, value: float) -> str:
    if measure == "duration_s":
        return clock(value)
    return f"{value:g}" if measure == "freezes" else f"{value:.0%}"


def interval(measure: str, found: Estimate) -> str:
    low, high, count = found["low"], found["high"], f"n={found['n']}"
    if low is None or high is None:
        return count
    return f"{number(measure, low)} to {number(measure, high)}, {count}"


def target_words(measure: str, target: float | None) -> str:
    way = "at most" if is_an_upper_limit(measure) else "at least"
    return f"{way} {number(measure, target)}" if target else ""
