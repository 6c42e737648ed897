"""Trackers that need no training. Each scores, for every exam and site, its claim to a credit."""

import numpy as np

from appliance.clinical.anatomy import REGIONS, STATION_REGIONS, STATIONS
from appliance.exam.coverage import Coverage
from appliance.exam.events import Level
from appliance.geometry import Array
from engines.tracking.exams import RATE_HZ, Exams

_DING_FRAMES = 5


def single_frame(exams: Exams) -> Array:
    return np.asarray(exams.chances.max(axis=1))


def decayed_window(exams: Exams, every_s: float, decay: float) -> Array:
    """Ding's: the last five frames, each weighing `decay` times the next."""
    frames = exams.chances[:, :: round(every_s * RATE_HZ)]
    windows = np.lib.stride_tricks.sliding_window_view(frames, _DING_FRAMES, axis=1)
    weights = decay ** np.arange(_DING_FRAMES, dtype=np.float32)[::-1]
    return np.asarray((windows @ (weights / weights.sum())).max(axis=1))


def order_filter(exams: Exams, threshold: float, level: Level = "station") -> Array:
    """The appliance's own tracker. The score is the longest dwell that a site would have passed."""
    names = STATIONS if level == "station" else REGIONS
    coverage = Coverage(level, dict.fromkeys(names, threshold), np.inf)
    longest_s = np.zeros((len(exams.chances), len(names)))
    for number, frames in enumerate(exams.chances[..., : len(STATIONS)]):
        coverage.reset()
        clear = exams.chances[number].any(axis=1)
        rows = (frames if level == "station" else by_region(frames)).tolist()
        for frame in range(np.flatnonzero(clear)[-1] + 1):
            chances = dict(zip(names, rows[frame], strict=True)) if clear[frame] else {}
            coverage.step(frame / RATE_HZ, 1 / RATE_HZ, chances)
            if coverage.current:
                site = number, names.index(coverage.current)
                longest_s[site] = max(longest_s[site], coverage.held_s)
    return longest_s.round(3)


def by_region(of_stations: Array) -> Array:
    within = [[STATION_REGIONS[station] == region for region in REGIONS] for station in STATIONS]
    return np.asarray(of_stations @ np.array(within, of_stations.dtype))
