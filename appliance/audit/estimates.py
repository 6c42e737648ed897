"""Figures with their n and 95% interval."""

from typing import TypedDict

import numpy as np

from appliance.geometry import Array

_Z = 1.96


class Estimate(TypedDict):
    value: float | None
    low: float | None
    high: float | None
    n: int


_NONE = Estimate(value=None, low=None, high=None, n=0)


def rate(hits: Array, chances: Array) -> Estimate:
    """Wilson's interval over exams' counts, widened for one exam's sites going together."""
    hits, chances = hits[chances > 0], chances[chances > 0]
    if not (total := int(chances.sum())):
        return _NONE
    share, exams, worth = hits.sum() / total, len(chances), float(len(chances))
    if 0 < share < 1 and exams > 1:
        variance = np.square(hits - share * chances).sum() / total**2 * exams / (exams - 1)
        worth = float(np.clip(share * (1 - share) / max(variance, 1e-12), exams, total))
    middle = (share + _Z**2 / (2 * worth)) / (1 + _Z**2 / worth)
    reach = _Z * np.sqrt(share * (1 - share) / worth + _Z**2 / (4 * worth**2)) / (1 + _Z**2 / worth)
    return _estimate(share, max(0, middle - reach), min(1, middle + reach), total)


def median(values: Array) -> Estimate:
    """Its interval lies between two of the values, and needs six of them."""
    values = np.sort(values[~np.isnan(values)])
    if not (count := len(values)):
        return _NONE
    if count < 6:
        return Estimate(value=float(np.median(values)), low=None, high=None, n=count)
    rank = max(0, int((count + 1) / 2 - _Z * count**0.5 / 2) - 1)
    return _estimate(float(np.median(values)), values[rank], values[-1 - rank], count)


def _estimate(value: float, low: float, high: float, n: int) -> Estimate:
    return Estimate(
        value=round(float(value), 4), low=round(float(low), 4), high=round(float(high), 4), n=n
    )
