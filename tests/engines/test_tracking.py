import numpy as np
import pytest

pytest.importorskip("torch", reason="the train extra is not installed")

from appliance.settings.reading import load_settings
from engines.tracking.comparison import SHIPPED, compare, plot, report
from engines.tracking.exams import PARTS, read_looks, simulate


def test_the_parts_share_no_still_and_the_exams_are_seeded(data):
    looks = [read_looks(data, part) for part in PARTS]
    assert sum(len(stills) for part in looks for stills in part.values()) == 1145  # all labelled
    first, again = (simulate(looks[1], "tune", 20) for _ in range(2))
    assert np.array_equal(first.chances, again.chances)
    assert 0.7 < first.visited.mean() < 0.85


def test_errors_are_as_frequent_as_the_classifiers_and_last_longer_when_asked(data):
    exams = simulate(read_looks(data, "tune"), "tune", 100)
    visiting = exams.truth < 22
    wrong = (exams.chances.argmax(axis=2) != exams.truth) & visiting
    assert wrong.sum() / visiting.sum() == pytest.approx(0.23, abs=0.05)
    spells = [wrong[exams.error_s == error_s] for error_s in (0.1, 1.0)]
    lengths_s = [w.sum() / (np.diff(w.astype(int)) > 0).sum() / 10 for w in spells]
    # A visit's end cuts a look short, and jitter splits a close call.
    assert lengths_s == pytest.approx([0.13, 0.75], rel=0.2)


def test_the_shipped_tracker_beats_the_single_frame(data, tmp_path):
    comparison = compare(data, 40)
    false = {name: found.tuned.false_at(0.88) for name, found in comparison.results.items()}
    assert false[SHIPPED] < false["Single frame"]
    assert max(false.values()) < 0.2
    assert report(comparison, load_settings().exam).startswith("SIMULATED: 40 exams")
    plot(comparison, tmp_path / "curves.png")
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
