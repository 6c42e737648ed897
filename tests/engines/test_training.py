import json
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from appliance.inference.pack import load_pack

pytest.importorskip("torch", reason="the train extra is not installed")

import onnx
import torch

from appliance.errors import UserError
from appliance.geometry import overlap
from appliance.inference.backend import CpuBackend
from appliance.inference.heads import OUTPUTS, decode_lesions, graph_input, softmax
from appliance.inference.installing import install_pack
from engines.data.augment import Augmenter
from engines.data.example import Annotation, Example
from engines.data.prepare import MOST_BOXES, prepare
from engines.data.recipe import Architecture, Recipe, Schedule
from engines.data.vocabulary import CLASSES, site_classes
from engines.pack_builder import PackBuilder
from engines.quantization import quantize
from engines.quantization.equalize import equalized
from engines.quantization.export import live_graph, to_onnx
from engines.quantization.rounding import converter
from engines.quantization.weight_rounding import rounded_weights
from engines.training.branches import lesion_training, scene_training, sites_of
from engines.training.network import LesionBranch, Network, SceneBranch, normalised
from tests.fakes import gastrowatch, glimpse, mucosa

CPU = torch.device("cpu")
SET = {
    "name": "set",
    "layout": "folders",
    "makers": "",
    "licence": "",
    "tags": ["clear"],
    "grades": ["regions"],
}


def recipe(side=64, **training):
    network = {"pretrained": False, "input_size": side, "pyramid_channels": 16}
    return Recipe(
        name="tiny",
        licence="",
        network=network,
        training={"steps": 6, "batch": 8} | training,
        data=[SET],
    )


def spotted(count=8):
    """Pictures of the anterior wall, each with a green spot for a polyp on its left."""
    picture = cv2.circle(cv2.resize(mucosa(), (200, 200)), (70, 100), 25, (0, 255, 0), -1)
    spot = Annotation("polyp", (45, 75, 95, 125))
    return [
        Example("set", picture, "g", 1, ("A2", "clear"), (), (spot,), frozenset({"polyp"}))
    ] * count


def augmented(plan, data, for_lesions, crop=None):
    torch.manual_seed(0)
    return Augmenter(plan.training, plan.network.input_size, 0, CPU, for_lesions)(data, crop)


def untrained(backbone):
    torch.manual_seed(0)
    plan = Architecture(backbone=backbone, input_size=96, scene_size=64)
    return Network(SceneBranch(plan, site_classes([])), LesionBranch(plan, 3))


@pytest.mark.parametrize(("for_lesions", "crop"), [(False, None), (True, None), (True, 64)])
def test_boxes_and_walls_follow_the_picture(for_lesions, crop):
    side = 96 if crop else 64
    plan = recipe(side, other_processors=False)
    batch = augmented(plan, prepare(spotted(200), plan), for_lesions, crop)
    walls = set()
    for picture, box, label, site in zip(
        batch.pictures, batch.boxes[:, 0], batch.labels[:, 0], batch.site, strict=True
    ):
        if label < 0 or site.all():  # a spoilt view has no site
            continue
        x, y, width, height = cv2.boundingRect(np.uint8(picture[..., 0] < picture[..., 1]))
        assert overlap((x, y, x + width, y + height), (box * 64).tolist()) > 0.7
        if site.sum() == 1:
            walls.add(CLASSES["site"][site.int().argmax()])
    assert walls == {"A2", "P2"}


def test_a_collage_keeps_each_box_and_mask_on_its_spot():
    plan = recipe(other_processors=False, collage=True)
    data = prepare(spotted(300), plan)
    data.masks[:, 0] = torch.from_numpy(
        cv2.circle(np.zeros((64, 64), np.uint8), (22, 32), 8, 255, -1)
    )
    batch = augmented(plan, data, for_lesions=True)
    green = batch.pictures[..., 0] < batch.pictures[..., 1]
    borrowed = batch.labels[:, MOST_BOXES] >= 0
    assert borrowed.sum() > 5
    for row, slot in (batch.labels >= 0).nonzero().tolist():
        left, top, right, bottom = (batch.boxes[row, slot] * 64).round().int().tolist()
        assert green[row, top:bottom, left:right].float().mean() > 0.4
        cells = batch.masks[row, 0, top // 8 : bottom // 8 + 1, left // 8 : right // 8 + 1]
        assert cells.max() > 0.1 or min(right - left, bottom - top) < 8


@pytest.mark.parametrize("begin", [scene_training, lesion_training])
def test_a_resumed_run_matches_an_unbroken_one(tmp_path, begin):
    def training(plan):
        return begin(plan, [*spotted(4), replace(spotted()[0], annotations=())], CPU)

    plan = recipe(hard_negatives=2)
    whole = training(plan).run(tmp_path / "whole.pt").state_dict()
    broken = training(plan)
    for _ in range(3):
        broken.loop.advance()
    broken.save(tmp_path / "broken.pt")
    resumed = training(plan).run(tmp_path / "broken.pt").state_dict()
    assert all(torch.equal(whole[name], resumed[name]) for name in whole if name != "prototypes")


def test_the_backbone_learns_from_a_teacher_that_stays_out_of_the_checkpoint(tmp_path):
    run = scene_training(recipe(teacher="test_vit", steps=30, learning_rate=3e-3), spotted(), CPU)
    run.loop.advance()
    first = run.losses["imitation"]
    run.run(tmp_path / "a.pt")
    assert run.losses["imitation"] < 0.9 * first
    assert not any("teacher" in name for name in torch.load(tmp_path / "a.pt")["weights"])


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_training_learns_to_box_a_spot(tmp_path, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    plan = recipe(steps=150, learning_rate=4e-3, other_processors=False)
    scene, lesions = (
        begin(plan, spotted(), torch.device(device)).run(tmp_path / f"{begin.__name__}.pt")
        for begin in (scene_training, lesion_training)
    )
    picture = graph_input(cv2.resize(spotted()[0].source, (64, 64)))
    graph = live_graph(Network(scene, lesions), 64).SerializeToString()
    outputs = CpuBackend(graph).run(picture=picture)
    assert overlap(decode_lesions(outputs, plan.lesions)[0].box, (0.225, 0.375, 0.475, 0.625)) > 0.5
    chances = dict(zip(site_classes([]), softmax(outputs["site"][0]), strict=True))
    assert sum(chances[wall + level] for wall in "ALPG" for level in "23") > 0.7


def test_a_rare_light_mode_is_still_learnt(tmp_path):
    white = replace(spotted()[0], tags=("white",))
    enhanced = replace(white, source=white.source[..., [0, 2, 1]].copy(), tags=("enhanced",))
    plan = recipe(steps=30, other_processors=False)
    scene = scene_training(plan, [*[white] * 60, enhanced], CPU).run(tmp_path / "a.pt")
    pictures = np.concatenate([graph_input(e.source) for e in (white, enhanced)])
    assert scene(normalised(torch.from_numpy(pictures)))["light"].argmax(1).tolist() == [0, 1]


def test_mined_negatives_are_the_lesion_free_views_that_score_highest():
    plain = replace(spotted()[0], source=cv2.resize(mucosa(), (200, 200)), annotations=())
    examples = [*spotted(8), *[plain] * 8, *[replace(spotted()[0], annotations=())] * 8]
    run = lesion_training(recipe(hard_negatives=8, other_processors=False), examples, CPU)
    # It stands in for a detector that takes anything green for a polyp.
    run.branch.forward = lambda images: {
        "scores": (images[:, 1:2] - images[:, :1]).repeat(1, 3, 1, 1)
    }
    torch.manual_seed(0)
    mined = run._hard_negatives(None)
    assert (mined.labels < 0).all()
    assert (mined.pictures[..., 1] > mined.pictures[..., 0] + 100).flatten(1).any(1).all()


def test_the_video_look_hides_which_set_a_picture_is_from():
    def told_apart(plan):
        pale = np.uint8(cv2.resize(mucosa(), (200, 200)) * (1.5, 1.2, 0.8)).clip(0, 255)
        examples = [replace(e, source=pale) for e in spotted(150)]
        examples += [replace(e, source=cv2.resize(mucosa(), (200, 200))) for e in spotted(150)]
        colours = augmented(plan, prepare(examples, plan), False).pictures.mean((1, 2))
        redness = colours[:, 0] / colours[:, 2]
        return (redness[:150, None] < redness[150:]).float().mean()

    assert told_apart(recipe(video_look=0)) > 0.9
    assert told_apart(recipe(video_look=1)) < 0.75


@pytest.mark.parametrize("backbone", ["mobilenetv4_conv_small", "vit_tiny_patch16_224"])
def test_exporting_and_equalizing_change_no_output(backbone):
    torch.manual_seed(0)
    network = untrained(backbone)
    batch = graph_input(cv2.resize(mucosa(), (96, 96)))
    with torch.no_grad():
        for _ in range(30):  # gives batch normalisation something to normalise by
            network(torch.randint(255, (4, 96, 96, 3)))
        expected = network.eval()(torch.from_numpy(batch))
    model = live_graph(network, 96)
    evened = equalized(model, [{"picture": batch}])
    assert evened != model
    assert b"site-packages" not in model.SerializeToString()
    found = CpuBackend(evened.SerializeToString()).run(picture=batch)
    for name in OUTPUTS:
        assert found[name] == pytest.approx(expected[name].numpy(), abs=2e-3), name


@pytest.mark.parametrize("groups", [1, 2, 8])
def test_weights_are_rounded_to_int8_with_errors_that_cancel(groups):
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(8, 8, 3, groups=groups).requires_grad_(False)
    smooth = torch.nn.functional.interpolate(torch.rand(40, 2, 3, 3), 64, mode="bilinear")
    pictures = 50 * torch.nn.functional.conv2d(smooth, torch.rand(8, 2, 1, 1))
    model = to_onnx(layer, {"x": pictures[:1]}, ["y"])
    feeds = [{"x": picture[None].numpy()} for picture in pictures]
    (found,) = rounded_weights(model, feeds).values()
    weights, bias = map(torch.from_numpy, found.values())
    step = layer.weight.abs().amax((1, 2, 3), keepdim=True) / 127
    assert torch.allclose(weights / step, (weights / step).round(), atol=1e-3)
    assert torch.allclose(weights.abs().amax((1, 2, 3), keepdim=True), 127 * step)

    def error(weights, bias):
        return (
            (torch.conv2d(pictures, weights, bias, groups=groups) - layer(pictures)).square().mean()
        )

    assert error(weights, bias) < 0.5 * error((layer.weight / step).round() * step, layer.bias)


def test_a_transformers_weights_become_integers():
    torch.manual_seed(0)
    model = live_graph(untrained("test_vit"), 96)
    batches = [graph_input(cv2.resize(mucosa(time_s), (96, 96))) for time_s in (4, 10)]
    with converter(model, [{"picture": batch} for batch in batches]) as convert:
        graph = convert([])
    nodes = onnx.load_from_string(graph).graph.node
    integers = {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}
    assert sum(n.op_type == "MatMul" and set(n.input) <= integers for n in nodes) == 2 * 6 * 4
    exact, rounded = (
        CpuBackend(g).run(picture=batches[0]) for g in (model.SerializeToString(), graph)
    )
    assert np.corrcoef(exact["site"], rounded["site"])[0, 1] > 0.99


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    root = tmp_path_factory.mktemp("workshop")
    rng, rows = np.random.default_rng(0), ["file,group,fold"]
    for region, time_s in (("oesophagus", 4), ("body", 10)):
        (root / "set" / region).mkdir(parents=True)
        for number in range(320):
            cv2.imwrite(str(root / "set" / region / f"{number}.jpg"), glimpse(time_s, rng))
            rows.append(f"{region}/{number}.jpg,{number},{number % 5}")
    (root / "set" / "index.csv").write_text("\n".join(rows))
    built = PackBuilder(
        recipe(steps=120, batch=16, learning_rate=3e-3, other_processors=False),
        root,
        root,
        root / "run",
    )
    reported = {file: file.read_bytes() for file in root.glob("set/*/*[05].jpg")}
    for file in reported:  # training or calibrating on fold 0 would now fail
        file.write_bytes(b"")
    built.train("cpu")
    built.quantize()
    for file, content in reported.items():
        file.write_bytes(content)
    return built


def test_a_recipe_becomes_a_measured_pack_that_the_appliance_runs(builder, settings):
    with pytest.raises(UserError, match="no evidence"):
        install_pack(builder.pack_folder, settings)
    assert builder.evaluate(0.1).figures["Regions: accuracy"].n == 128
    with pytest.raises(UserError, match="polyp would go from experimental to off"):
        install_pack(builder.pack_folder, settings)
    manifest = install_pack(builder.pack_folder, settings, force=True).manifest
    assert manifest.abilities.regions.keys() == {"oesophagus", "body"}
    assert (manifest.grades["regions"], manifest.grades["polyp"]) == ("experimental", "off")
    assert "| Regions: accuracy |" in (builder.pack_folder / "README.md").read_text()
    still = builder.data_folder / "set" / "body" / "0.jpg"
    result = gastrowatch("analyse", still, "--data-dir", settings.data_dir, "--json")
    assert json.loads(result.stdout)["region"] == "body"


def test_int8_that_decides_otherwise_gives_a_pack_with_no_grade(builder, monkeypatch, tmp_path):
    results = iter([False, *[True] * 40] * 99)
    monkeypatch.setattr(quantize, "decide_alike", lambda *_: next(results))
    monkeypatch.setattr(quantize, "_FLOAT_LAYER_STEPS", (0,))
    monkeypatch.setattr(quantize, "_UNCLIPPED_SHARES", (0.9,))
    monkeypatch.setattr(quantize, "_CALIBRATION_FRAMES", 8)
    trial = replace(builder, folder=shutil.copytree(builder.folder, tmp_path / "run"))
    vars(trial)["_float_graph"] = builder._float_graph
    trial.quantize()
    assert trial.evaluate(0.1).evidence["regions"].grade == "experimental"
    assert set(load_pack(trial.pack_folder).manifest.grades.values()) == {"off"}
    card = (trial.pack_folder / "README.md").read_text()
    assert re.search(r"no grade: INT8 agrees with FP32 on only 97\.\d%", card)
    assert "needs 500" in quantize.why_ungraded({"agreement": 1, "frames": 499})


def test_training_needs_no_onnx_runtime_and_building_names_the_extra_that_has_it(tmp_path):
    (tmp_path / "onnxruntime.py").write_text("raise ModuleNotFoundError(name='onnxruntime')")
    without = {"env": os.environ | {"PYTHONPATH": f"{tmp_path}:{Path(__file__).parents[2]}"}}
    result = gastrowatch("engines", "build", "starter", "--data", tmp_path, **without)
    assert "with its cpu or gpu extra" in result.stderr  # said after all of training was imported


def test_weights_from_another_split_or_recipe_are_refused(builder):
    with pytest.raises(UserError, match="other hold_out"):
        replace(builder, hold_out=(2,)).evaluate(0.1)
    with pytest.raises(UserError, match="other training"):
        replace(builder, recipe=recipe()).train("cpu")


def test_a_branch_that_is_trained_is_kept_when_only_the_others_schedule_changes(builder):
    longer = builder.recipe.model_copy(update={"lesion_training": Schedule(steps=7)})
    assert replace(builder, recipe=longer).scene()
    with pytest.raises(UserError, match="other training"):
        replace(builder, recipe=longer).lesions()


def test_training_starts_from_a_packs_weights_and_adds_a_site_class(builder):
    network = {"pretrained": False, "input_size": 64, "pyramid_channels": 16}
    start = Architecture(**network, start_from=str(builder.pack_folder))
    plan = recipe().model_copy(update={"network": start, "lesions": ("ulcer", "polyp")})
    examples = [*spotted(), replace(spotted()[0], tags=("duodenum",))]
    sites, pictures = (
        sites_of(examples),
        normalised(torch.from_numpy(graph_input(mucosa()[:64, :64]))),
    )
    with torch.no_grad():
        ours = scene_training(plan, examples, CPU).branch.eval()(pictures)["site"][0]
        theirs = builder.scene()(pictures)["site"][0]
    kept = [number for number, site in enumerate(sites) if site != "duodenum"]
    assert len(kept) == len(sites) - 1
    assert ours[kept] == pytest.approx(theirs.numpy(), abs=0.05)
    scores = lesion_training(plan, examples, CPU).branch.scores.weight
    assert torch.equal(scores[1], builder.lesions().scores.weight[0].half().float())

    wider = plan.model_copy(update={"network": start.model_copy(update={"pyramid_channels": 32})})
    with pytest.raises(UserError, match="do not fit"):
        lesion_training(wider, examples, CPU)
