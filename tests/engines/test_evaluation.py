from dataclasses import replace

import cv2
import numpy as np
import pytest

pytest.importorskip("torch", reason="the train extra is not installed")

from sklearn import metrics

from appliance.exam.observation import Lesion, Presence
from engines.data.example import Annotation, Example
from engines.data.mask_files import Mask
from engines.data.recipe import DataSet
from engines.evaluation import statistics
from engines.evaluation.cases import Case
from engines.evaluation.outputs import judge
from tests.fakes import ABILITIES, inside

SET = DataSet(name="s", layout="voc", makers="", licence="", grades=("regions", "polyp"))


def case(number, seen, **labels):
    example = Example(
        "s", np.zeros((100, 100, 3)), f"g{number}", 0, searched=frozenset({"polyp"}), **labels
    )
    return Case(example, SET, seen, (0, 0, 100, 100))


def test_figures_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.random(200) < 0.3
    scores = np.round((truth * 0.3 + rng.random(200)) / 1.3, 2)
    figures = statistics.diagnostic_figures(
        truth, scores, scores > 0.5, list(map(str, range(200))), truth.mean()
    )
    expected = {
        "AUROC": metrics.roc_auc_score(truth, scores),
        "F1": metrics.f1_score(truth, scores > 0.5),
        "PPV": metrics.precision_score(truth, scores > 0.5),
        "NPV": metrics.precision_score(~truth, scores <= 0.5),
        "Accuracy": metrics.accuracy_score(truth, scores > 0.5),
        **dict(
            zip(("PLR", "NLR"), metrics.class_likelihood_ratios(truth, scores > 0.5), strict=True)
        ),
    }
    for name, value in expected.items():
        assert figures[name].low < figures[name].value == pytest.approx(value)
    classes, called = rng.integers(0, 5, (2, 200))
    found = statistics.macro_f1(np.ones((1, 200)), classes, called)
    assert found == pytest.approx(metrics.f1_score(classes, called, average="macro"))


def test_average_precision_counts_missed_lesions():
    right, scores = np.array([1, 0, 1]), np.array([0.9, 0.8, 0.7])
    found = statistics.average_precision(np.ones((1, 3)), right, scores, np.array([4]))
    assert found == pytest.approx((1 + 2 / 3) / 4)


def test_alpha_on_a_case_worked_by_hand():
    # 2 of 8 pairings disagree; chance would have 2 * 5 * 3 of 8 * 7.
    ratings = ["aa", "aa", "ab", "bb"]
    assert statistics.krippendorff_alpha(np.ones((1, 4)), ratings) == pytest.approx(
        1 - 0.25 / (30 / 56)
    )


def test_intervals_widen_for_few_groups_and_for_a_perfect_score():
    hits = [True] * 80 + [False] * 20
    alone = statistics.proportion(hits, list(map(str, range(100))))
    grouped = statistics.proportion(hits, [str(n // 20) for n in range(100)])
    assert grouped.low < 0.5 < 0.7 < alone.low
    assert statistics.proportion([True] * 5, list("abcde")).low < 0.6
    truth = np.arange(10) < 5
    perfect = statistics.diagnostic_figures(truth, truth * 1.0, truth, list("abcdefghij"), 0.1)
    assert perfect["PPV"].low < 0.3
    assert perfect["NLR"].high > 0.4


def test_regions_are_graded_on_the_makers_labels_alone():
    cases = [
        case(0, inside(0, "body"), tags=("body",)),
        case(1, inside(0, "antrum"), tags=("body",)),
        case(2, inside(0, "body", chance=0.5), tags=("body",)),
        case(3, inside(0, "body"), tags=("not-stomach",)),
        case(4, inside(0, "fundus"), tags=("stomach",), model_tags=("fundus",)),
    ]
    evidence = judge(cases, ABILITIES).evidence["regions"]
    assert (evidence.precision, evidence.recall, evidence.groups) == (0.3333, 0.3333, 3)
    assert evidence.classes.keys() == {"body", "antrum"}


def test_a_second_mark_on_one_lesion_and_a_mark_on_none_are_wrong():
    marks = [Lesion("polyp", score, (0.1, 0.1, 0.3, 0.3)) for score in (0.9, 0.8, 0.2)]
    truth = (Annotation("polyp", (10, 10, 30, 30)), Annotation("polyp", (60, 60, 90, 90)))
    cases = [
        case(0, inside(0, None, marks), annotations=truth),
        case(1, inside(0, None, marks[1:]), tags=("body",)),
    ]
    results = judge(cases, ABILITIES)
    evidence = results.evidence["polyp"]
    assert (evidence.precision, evidence.recall, evidence.groups) == (0.3333, 0.5, 1)
    assert results.figures["Polyp: AP50 on s"].value == 0.5
    assert results.figures["Polyp: lesion-free gastric stills marked"].value == 1


def test_an_outline_is_scored_against_its_mask(tmp_path):
    mask = tmp_path / "mask.png"
    cv2.imwrite(
        str(mask), cv2.rectangle(np.zeros((100, 100), np.uint8), (10, 10), (49, 29), 255, -1)
    )
    left_half = ((0.1, 0.1), (0.29, 0.1), (0.29, 0.29), (0.1, 0.29))
    mark = Lesion("polyp", 0.9, (0.1, 0.1, 0.5, 0.3), lambda: left_half)
    truth = (Annotation("polyp", (10, 10, 50, 30), Mask(mask)),)
    cases = [
        case(0, inside(0, None, [mark]), annotations=truth, tags=("oesophagus",)),
        case(1, inside(0, None), annotations=truth),
    ]
    figures = judge(cases, ABILITIES).figures
    assert figures["Polyp: outline's Dice where marked"].value == pytest.approx(2 / 3)
    assert figures["Polyp: recall"].value == 0.5
    assert figures["Polyp: recall in the oesophagus"].value == 1


def test_presence_is_graded_on_both_sides_or_not_at_all():
    def graded(number, presence, *tags):
        found = case(number, inside(0, presence=presence), tags=tags)
        return replace(found, data=found.data.model_copy(update={"grades": ("presence",)}))

    rooms = [graded(n, presence, "outside") for n, presence in enumerate(Presence)]
    mucosa = [graded(3, Presence.INSIDE), graded(4, Presence.UNSURE)]
    results = judge(rooms + mucosa, ABILITIES)
    evidence = results.evidence["presence"]
    assert (evidence.precision, evidence.recall) == (0.6667, 0.4)
    assert results.figures["Presence: outside called inside"].value == pytest.approx(1 / 3)
    assert "presence" not in judge(mucosa, ABILITIES).evidence


@pytest.mark.parametrize(("offset", "auroc"), [(0, 0.5), (0.2, 1)])
def test_the_shortcut_is_how_well_the_organ_logit_tells_two_stomach_sets_apart(offset, auroc):
    def of_set(name, number, foreign):
        found = case(number, inside(0, foreign=foreign), tags=("body",))
        return replace(found, data=found.data.model_copy(update={"name": name}))

    cases = [of_set("a", n, n / 100) for n in range(10)]
    cases += [of_set("b", 10 + n, n / 100 + offset) for n in range(10)]
    figures = judge(cases, ABILITIES).figures
    assert figures["Shortcut: upper GI sets told apart by the organ logit, AUROC"].value == auroc
