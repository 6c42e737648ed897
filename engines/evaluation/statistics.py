"""Figures with 95% intervals, bootstrapped by group.

Each statistic takes a matrix of weights, one row for each resample, and gives a value for each row.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import binomtest

from appliance.geometry import Array

_RESAMPLES = 2000
_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Figure:
    """NaN where the frames cannot give it."""

    value: float
    low: float
    high: float
    n: int
    groups: int


def estimate(statistic: Callable[[Array], Array], groups: Sequence[str]) -> Figure:
    if not len(groups):
        return Figure(np.nan, np.nan, np.nan, 0, 0)
    names, members = np.unique(groups, return_inverse=True)
    draws = np.random.default_rng(0).multinomial(
        len(names), [1 / len(names)] * len(names), _RESAMPLES
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        value, *resampled = statistic(np.vstack([np.ones(len(names)), draws])[:, members])
    defined = [x for x in resampled if not np.isnan(x)] or [np.nan]
    low, high = np.quantile(defined, (0.025, 0.975), method="nearest")
    return Figure(float(value), float(low), float(high), len(groups), len(names))


def proportion(hits: Sequence[bool] | Array, groups: Sequence[str]) -> Figure:
    """Never narrower than Wilson's interval: a bootstrap of all hits has no width at all."""
    found = estimate(lambda weights: weights @ np.asarray(hits, float) / weights.sum(1), groups)
    if not found.n:
        return found
    wilson = binomtest(int(np.sum(hits)), found.n).proportion_ci(method="wilson")
    low, high = min(found.low, float(wilson.low)), max(found.high, float(wilson.high))
    return Figure(found.value, low, high, found.n, found.groups)


def diagnostic_figures(
    truth: Array, scores: Array, called: Array, groups: Sequence[str], prevalence: float
) -> dict[str, Figure]:
    """A yes-or-no test's figures. Predictive values and accuracy are at the given prevalence."""
    names = np.array(groups)

    sensitivity = proportion(called[truth], names[truth].tolist())
    specificity = proportion(~called[~truth], names[~truth].tolist())

    def of_rates(formula: Callable[[Array, Array], Array]) -> Figure:
        """Widened to each rate's own interval: a perfect rate's resamples have no spread."""
        found = estimate(
            lambda w: formula(
                w @ (truth & called) / (w @ truth), w @ ~(truth | called) / (w @ ~truth)
            ),
            groups,
        )
        se, sp = sensitivity, specificity
        with np.errstate(divide="ignore", invalid="ignore"):
            ends = formula(
                np.array([se.low, se.high, se.value, se.value]),
                np.array([sp.value, sp.value, sp.low, sp.high]),
            )
        low, high = np.fmin.reduce([found.low, *ends]), np.fmax.reduce([found.high, *ends])
        return replace(found, low=float(low), high=float(high))

    ill, well = prevalence, 1 - prevalence
    return {
        "Sensitivity": sensitivity,
        "Specificity": specificity,
        "PLR": of_rates(lambda se, sp: se / (1 - sp)),
        "NLR": of_rates(lambda se, sp: (1 - se) / sp),
        "PPV": of_rates(lambda se, sp: se * ill / (se * ill + (1 - sp) * well)),
        "NPV": of_rates(lambda se, sp: sp * well / (sp * well + (1 - se) * ill)),
        "Accuracy": of_rates(lambda se, sp: se * ill + sp * well),
        "F1": estimate(lambda w: f1(w, truth, called), groups),
        "AUROC": estimate(lambda w: auroc(w, truth, scores), groups),
        "AP": estimate(lambda w: average_precision(w, truth, scores, w @ truth), groups),
        "Calibration error": estimate(lambda w: calibration_error(w, truth, scores), groups),
    }


def f1(weights: Array, truth: Array, called: Array) -> Array:
    return np.asarray(2 * (weights @ (truth & called)) / (weights @ truth + weights @ called))


def macro_f1(weights: Array, truth: Array, called: Array) -> Array:
    """The mean over the classes that a resample truly holds."""
    classes = np.unique(truth)
    present = np.stack([weights @ (truth == name) > 0 for name in classes])
    scores = np.stack([f1(weights, truth == name, called == name) for name in classes])
    return np.asarray(np.where(present, scores, 0).sum(0) / present.sum(0))


def balanced_accuracy(weights: Array, truth: Array, called: Array) -> Array:
    """The mean of the classes' recalls."""
    classes = truth[:, None] == np.unique(truth)
    return np.asarray(((weights * (truth == called)) @ classes / (weights @ classes)).mean(1))


def auroc(weights: Array, truth: Array, scores: Array) -> Array:
    wins = (np.sign(scores[truth, None] - scores[~truth]) + 1) / 2
    ill, well = weights[:, truth], weights[:, ~truth]
    return np.asarray((ill @ wins * well).sum(1) / (ill.sum(1) * well.sum(1)))


def average_precision(weights: Array, right: Array, scores: Array, to_find: Array) -> Array:
    """The area under the precision envelope, as Pascal VOC has it. Ties count against us."""
    order = np.lexsort((right, -scores))
    ranked, hits = weights[:, order], (weights * right)[:, order]
    precision = hits.cumsum(1) / ranked.cumsum(1).clip(min=1e-9)
    envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    return np.asarray((envelope * hits).sum(1) / to_find)


def calibration_error(weights: Array, truth: Array, scores: Array) -> Array:
    bins = np.minimum(scores * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    gaps = (weights * (truth - scores)) @ np.eye(_CALIBRATION_BINS)[bins]
    return np.asarray(np.abs(gaps).sum(1) / weights.sum(1))


def krippendorff_alpha(weights: Array, ratings: Sequence[Sequence[str]]) -> Array:
    """For nominal classes, given each frame's ratings (two or more)."""
    classes = sorted({name for frame in ratings for name in frame})
    votes = np.array([[tally[name] for name in classes] for tally in map(Counter, ratings)])
    raters = votes.sum(1)
    observed = weights @ ((raters**2 - (votes**2).sum(1)) / (raters - 1))
    totals, everything = weights @ votes, weights @ raters
    return np.asarray(1 - observed * (everything - 1) / (everything**2 - (totals**2).sum(1)))
