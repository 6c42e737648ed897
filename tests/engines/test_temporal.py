from dataclasses import replace

import cv2
import numpy as np
import pytest

pytest.importorskip("torch", reason="the train extra is not installed")

import torch

from appliance.exam.observation import Lesion
from appliance.geometry import overlap
from appliance.inference.attention import Attention
from appliance.inference.backend import CpuBackend
from appliance.inference.manifest import ATTENTION_GRAPH
from appliance.settings.reading import load_settings
from engines.data.catalogue import catalogue
from engines.data.example import Annotation, Example, videos_in
from engines.data.prepare import prepare
from engines.data.recipe import RECIPES, Recipe, find_recipe, read_recipe
from engines.evaluation.cases import Case
from engines.temporal.ablation import precision_tables
from engines.temporal.clips import LENGTH, film
from engines.temporal.graphs import FLOAT_GRAPH, attention_graphs
from engines.temporal.marks import tally
from engines.temporal.network import CANDIDATES
from engines.temporal.training import TrainingClips, graph_inputs, train_attention
from engines.training.network import LesionBranch
from tests.fakes import inside, mucosa

DATA = [{"name": "set", "layout": "folders", "makers": "", "licence": ""}]
BOX, ELSEWHERE = (0.25, 0.25, 0.5, 0.5), (0.7, 0.7, 0.9, 0.9)


def moving_spots(clips, seed):
    """A true spot wanders through a clip. A false one looks as likely, but is new in each frame."""
    torch.manual_seed(seed)
    features = 0.05 * torch.rand(clips, LENGTH, 16, 16, 16)
    boxes, wanted = torch.zeros(2, clips, LENGTH, CANDIDATES, 4)
    scores = torch.zeros(clips, LENGTH, CANDIDATES)
    for clip in range(clips):
        look, upper = torch.rand(16) ** 4, int(torch.randint(2, ()))
        lane = int(torch.randint(10, ()))
        for frame in range(LENGTH):
            for slot, spot in enumerate((look, torch.rand(16) ** 4)):
                x, y = (
                    lane + int(torch.randint(3, ())),
                    8 * (slot ^ upper) + int(torch.randint(4, ())),
                )
                features[clip, frame, :, y : y + 4, x : x + 4] = 3 * spot[:, None, None]
                boxes[clip, frame, slot] = torch.tensor([x, y, x + 4, y + 4]) / 16
    scores[..., :2], wanted[:, :, 0] = 0.5, boxes[:, :, 0]
    return TrainingClips(features, boxes, scores, wanted, (scores > 0).float())


@pytest.fixture(scope="module")
def attention():
    torch.manual_seed(0)
    network = {"pretrained": False, "input_size": 128, "pyramid_channels": 16}
    plan = {"attention": {"steps": 200}, "over_time": {"lesions": ["polyp", "barretts"]}}
    recipe = Recipe(name="a", licence="", data=DATA, network=network, **plan)
    return train_attention(LesionBranch(recipe.network, 3), recipe, moving_spots(128, 0))


def test_attention_learns_what_only_the_past_can_tell(attention):
    with torch.no_grad():
        scores = attention(**graph_inputs(attention, moving_spots(32, 1)))[2].view(32, LENGTH, -1)
    wins = (scores[..., 0] > scores[..., 1]).float().mean(0)
    assert wins[0] < 0.75
    assert wins[3:].mean() > 0.9


def test_in_training_too_no_frame_sees_a_later_one(attention):
    clip = moving_spots(1, 1)
    clip.features.requires_grad_()
    _, boxes, scores = attention(**graph_inputs(attention, clip))
    (boxes[4].sum() + scores[4].sum()).backward()
    assert clip.features.grad[0].abs().sum((1, 2, 3)).bool().tolist() == [True] * 5 + [False] * 3


def test_the_appliances_ring_gives_what_training_saw(attention):
    clip, graphs = moving_spots(1, 1), attention_graphs(attention, moving_spots(8, 2))
    with torch.no_grad():
        expected = attention(**graph_inputs(attention, clip))[2][:, :2].sort(descending=True)[0]
    for name, precision, tolerance in (
        (FLOAT_GRAPH, "fp32", 1e-3),
        (ATTENTION_GRAPH, "int8", 0.08),
    ):
        live = Attention(backend := CpuBackend(graphs[name]))
        assert backend.precision == precision
        for frame in range(LENGTH):
            lesions = [
                Lesion("polyp", 0.5, tuple(box)) for box in clip.boxes[0, frame, :2].tolist()
            ]
            found = live.step(frame / 10, lesions, clip.features[:, frame].numpy())
            wanted = expected[frame, : len(found)].tolist()
            assert [lesion.score for lesion in found] == pytest.approx(wanted, abs=tolerance)
            assert found


def test_a_still_set_in_motion_keeps_its_box_on_its_lesion():
    picture = cv2.circle(cv2.resize(mucosa(), (200, 200)), (90, 100), 30, (0, 255, 0), -1)
    examples = [
        Example("set", picture, "g", 1, annotations=(Annotation("polyp", (60, 70, 120, 130)),))
    ]
    recipe = Recipe(name="a", licence="", data=DATA, training={"other_processors": False})
    (frames,) = film(recipe, examples, prepare(examples, recipe), torch.ones(1), 16)
    overlaps = []
    for batch in frames:
        for picture, box, label in zip(
            batch.pictures, batch.boxes[:, 0], batch.labels[:, 0], strict=True
        ):
            x, y, width, height = cv2.boundingRect(np.uint8(picture[..., 0] < picture[..., 1] - 9))
            if label >= 0:
                overlaps.append(overlap((x, y, x + width, y + height), (box * 256).tolist()))
    assert len(overlaps) > 90
    assert np.quantile(overlaps, 0.05) > 0.7
    steps = torch.stack([batch.boxes[:, 0] for batch in frames]).diff(dim=0).abs()
    assert 0.003 < steps.median() < 0.05


def test_only_ordered_sequences_are_videos(data):
    starter = read_recipe(find_recipe("starter"))
    only = tuple(source for source in starter.data if source.name == "polypgen")
    examples = catalogue(starter.model_copy(update={"data": only}), RECIPES, data)[::-1]
    videos = videos_in(examples)
    assert (len(videos), "polypgen/seq15" in videos) == (11, False)
    assert [int(examples[row].source.stem) for row in videos["polypgen/seq03"]] == list(range(15))


def video(name, script):
    """A letter a frame at 10 Hz: lesion found, lesion missed, false detection, or nothing."""
    truth = (Annotation("polyp", BOX),)
    found = {"+": [Lesion("polyp", 0.9, BOX)], "x": [Lesion("polyp", 0.9, ELSEWHERE)]}
    example = Example("set", None, name, 1, rate_hz=10)
    return [
        Case(
            replace(example, annotations=truth * (letter in "+-")),
            None,
            inside(number / 10, None, found.get(letter, ())),
            (0, 0, 1, 1),
        )
        for number, letter in enumerate(script)
    ]


def test_marks_are_counted_by_what_they_were_and_how_long_they_lasted():
    cases = video("a", "x" + "." * 11 + "xxxxxx" + "." * 12 + "--+++-++") + video("b", "---")
    bare, shown = (tally(cases, "polyp", 0.5, s) for s in (None, load_settings().exam))
    assert (bare.seconds, bare.recall, bare.blinks) == pytest.approx((4.1, 5 / 11, 1))
    assert bare.false_s + bare.delays_s == pytest.approx([0.1, 0.6, 0.2, np.inf])
    assert (len(shown.false_s), shown.blinks, shown.delays_s[0]) == pytest.approx((1, 0, 0.3))


def test_the_gain_is_paired_by_video():
    played = {
        ("INT8", "single"): video("a", "++--") + video("b", "+++-") + video("c", ".."),
        ("INT8", "attention"): video("a", "++++") + video("b", "+++-") + video("c", ".."),
    }
    tables = precision_tables(played, "polyp")
    assert "| attention | 0.875 [0.750, 1.000] | 25.0 [0.0, 50.0] |" in tables
    assert "| a | 4 | 0.500 | +50.0 |\n| b | 4 | 0.750 | +0.0 |\n| c | 2 | no lesion |" in tables
