"""The model card's plots."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve

from appliance.clinical.anatomy import REGIONS
from engines.evaluation.results import Results


def plot(results: Results, path: Path) -> None:
    figure = Figure(figsize=(15, 4.8), layout="constrained")
    confusion, roc, calibration = figure.subplots(1, 3)
    _confusion(confusion, results)
    two_sided = {n: t for n, t in results.tests.items() if 0 < t.truth.sum() < len(t.truth)}
    for name, test in two_sided.items():
        false_alarms, hits, _ = roc_curve(test.truth, test.scores)
        style = "--" if name in REGIONS else "-"
        roc.plot(false_alarms, hits, style, label=f"{name} (n={test.truth.sum()})")
    pooled = {"regions": [test for name, test in two_sided.items() if name in REGIONS]}
    pooled |= {name: [test] for name, test in two_sided.items() if name not in REGIONS}
    for name, tests in pooled.items():
        if tests:
            truth = np.concatenate([test.truth for test in tests])
            scores = np.concatenate([test.scores for test in tests]).clip(0, 1)
            observed, claimed = calibration_curve(truth, scores, n_bins=5, strategy="uniform")
            calibration.plot(claimed, observed, "o-", label=name)
    roc.set(title="ROC, per frame", xlabel="1 - specificity", ylabel="sensitivity")
    calibration.set(title="Calibration, per frame", xlabel="score", ylabel="share truly positive")
    for axes in (roc, calibration):
        axes.plot((0, 1), (0, 1), ":", color="grey")
        if two_sided:
            axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=90, bbox_inches="tight")


def _confusion(axes: Axes, results: Results) -> None:
    regions = [name for name in REGIONS if any(name in pair for pair in results.confusion)]
    regions = regions or list(REGIONS)
    given = (*regions, "none")
    counts = np.array([[results.confusion[true, call] for call in given] for true in regions])
    shares = counts / counts.sum(1, keepdims=True).clip(min=1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        shade = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(count or ""), ha="center", va="center", color=shade)
    axes.set_xticks(range(len(given)), given, rotation=30, ha="right")
    axes.set_yticks(range(len(regions)), regions)
    axes.set(title="Regions at the shipped threshold", xlabel="given", ylabel="true")
