import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

pytest.importorskip("torch", reason="the train extra is not installed")

import onnx
import torch

from appliance.errors import UserError
from appliance.geometry import overlap
from appliance.inference.backend import CpuBackend
from appliance.inference.heads import CLASSES, OUTPUTS, decode, graph_input
from appliance.inference.installing import install_pack
from engines import quantize
from engines.augment import Augmenter
from engines.bias import with_corrected_biases
from engines.data.example import Annotation, Example
from engines.data.prepare import MOST_BOXES, prepare
from engines.equalize import equalized
from engines.export import live_graph
from engines.network import Network
from engines.recipe import Architecture, Recipe
from engines.rounding import converter
from engines.training import Training
from engines.workshop import Workshop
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


def recipe(**training):
    network = {"pretrained": False, "input_size": 64, "pyramid_channels": 16}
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


def training(plan, device=CPU):
    return Training(plan, prepare(spotted(), plan), torch.ones(8), device)


def test_boxes_and_walls_follow_the_picture():
    plan = recipe(other_processors=False)
    torch.manual_seed(0)
    batch = Augmenter(plan, CPU)(prepare(spotted(200), plan))
    walls = set()
    for picture, box, label, site in zip(
        batch.pictures, batch.boxes[:, 0], batch.labels[:, 0], batch.site, strict=True
    ):
        if label < 0:
            continue
        x, y, width, height = cv2.boundingRect(np.uint8(picture[..., 0] < picture[..., 1]))
        assert overlap((x, y, x + width, y + height), (box * 64).tolist()) > 0.7
        if site.sum() == 1:
            walls.add(CLASSES["site"][site.int().argmax()])
    assert walls == {"A2", "P2"}


def test_a_collage_keeps_each_box_and_mask_on_its_spot_and_forgets_the_site():
    plan = recipe(other_processors=False, collage=True)
    data = prepare(spotted(300), plan)
    data.masks[:, 0] = torch.from_numpy(
        cv2.circle(np.zeros((64, 64), np.uint8), (22, 32), 8, 255, -1)
    )
    torch.manual_seed(0)
    batch = Augmenter(plan, CPU)(data)
    green = batch.pictures[..., 0] < batch.pictures[..., 1]
    borrowed = batch.labels[:, MOST_BOXES] >= 0
    assert borrowed.sum() > 5
    assert batch.site[borrowed].all()
    for row, slot in (batch.labels >= 0).nonzero().tolist():
        left, top, right, bottom = (batch.boxes[row, slot] * 64).round().int().tolist()
        assert green[row, top:bottom, left:right].float().mean() > 0.4
        cells = batch.masks[row, 0, top // 8 : bottom // 8 + 1, left // 8 : right // 8 + 1]
        assert cells.max() > 0.1 or min(right - left, bottom - top) < 8


def test_a_resumed_run_matches_an_unbroken_one(tmp_path):
    plan = recipe()
    whole = training(plan).run(tmp_path / "whole.pt").state_dict()
    broken = training(plan)
    for _ in range(3):
        broken.advance()
    broken.save(tmp_path / "broken.pt")
    resumed = training(plan).run(tmp_path / "broken.pt").state_dict()
    assert all(torch.equal(whole[name], resumed[name]) for name in whole if name != "prototypes")


def test_the_backbone_learns_from_a_teacher_that_stays_out_of_the_checkpoint(tmp_path):
    run = training(recipe(teacher="test_vit", steps=30, learning_rate=3e-3))
    run.advance()
    first = run.losses["imitation"]
    run.run(tmp_path / "a.pt")
    assert run.losses["imitation"] < 0.9 * first
    assert not any("teacher" in name for name in torch.load(tmp_path / "a.pt")["weights"])


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_training_learns_to_box_a_spot(tmp_path, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    plan = recipe(steps=150, learning_rate=4e-3, other_processors=False)
    network = training(plan, torch.device(device)).run(tmp_path / "a.pt")
    picture = graph_input(cv2.resize(spotted()[0].source, (64, 64)))
    reading = decode(
        CpuBackend(live_graph(network, 64).SerializeToString()).run(picture=picture), plan.lesions
    )
    assert overlap(reading.lesions[0].box, (0.225, 0.375, 0.475, 0.625)) > 0.5
    assert reading.regions["body"] > 0.7


@pytest.mark.parametrize("backbone", ["mobilenetv4_conv_small", "vit_tiny_patch16_224"])
def test_exporting_and_equalizing_change_no_output(backbone):
    torch.manual_seed(0)
    network = Network(Architecture(backbone=backbone, input_size=64), 3)
    batch = graph_input(cv2.resize(mucosa(), (64, 64)))
    with torch.no_grad():
        for _ in range(30):  # gives batch normalisation something to normalise by
            network(torch.randint(255, (4, 64, 64, 3)))
        expected = network.eval()(torch.from_numpy(batch))
    model = live_graph(network, 64)
    evened = equalized(model, [{"picture": batch}])
    assert evened != model
    assert b"site-packages" not in model.SerializeToString()
    found = CpuBackend(evened.SerializeToString()).run(picture=batch)
    for name in OUTPUTS:
        assert found[name] == pytest.approx(expected[name].numpy(), abs=2e-3), name


@pytest.mark.parametrize("groups", [1, 2, 8])
def test_a_corrected_bias_undoes_the_shift_from_rounded_weights(groups):
    torch.manual_seed(0)
    layer, mean = torch.nn.Conv2d(8, 8, 3, groups=groups), torch.rand(8) * 50
    tensors = [
        onnx.numpy_helper.from_array(p.detach().numpy(), n) for n, p in layer.named_parameters()
    ]
    node = onnx.helper.make_node("Conv", ["x", "weight", "bias"], ["y"], "layer")
    model = onnx.helper.make_model(onnx.helper.make_graph([node], "", [], [], tensors))
    corrected = with_corrected_biases(model, {"x": mean.numpy()}, {"layer"}).graph.initializer[1]
    flat = mean.view(1, 8, 1, 1).expand(1, 8, 3, 3)
    with torch.no_grad():
        exact, step = layer(flat), layer.weight.abs().amax((1, 2, 3), keepdim=True) / 127
        layer.weight.copy_((layer.weight / step).round() * step)
        assert not torch.allclose(layer(flat), exact, atol=1e-2)
        layer.bias.copy_(torch.tensor(onnx.numpy_helper.to_array(corrected)))
        assert torch.allclose(layer(flat), exact, atol=1e-4)


def test_a_transformers_weights_become_integers():
    torch.manual_seed(0)
    model = live_graph(Network(Architecture(backbone="test_vit", input_size=64), 3), 64)
    batches = [graph_input(cv2.resize(mucosa(time_s), (64, 64))) for time_s in (4, 10)]
    with converter(model, [{"picture": batch} for batch in batches]) as convert:
        graph = convert([])
    nodes = onnx.load_from_string(graph).graph.node
    integers = {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}
    assert sum(n.op_type == "MatMul" and set(n.input) <= integers for n in nodes) == 6 * 4
    exact, rounded = (
        CpuBackend(g).run(picture=batches[0]) for g in (model.SerializeToString(), graph)
    )
    assert np.corrcoef(exact["site"], rounded["site"])[0, 1] > 0.99


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    root = tmp_path_factory.mktemp("workshop")
    rng, rows = np.random.default_rng(0), ["file,group,fold"]
    for region, time_s in (("oesophagus", 4), ("body", 10)):
        (root / "set" / region).mkdir(parents=True)
        for number in range(320):
            cv2.imwrite(str(root / "set" / region / f"{number}.jpg"), glimpse(time_s, rng))
            rows.append(f"{region}/{number}.jpg,{number},{number % 5}")
    (root / "set" / "index.csv").write_text("\n".join(rows))
    built = Workshop(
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


def test_a_recipe_becomes_a_measured_pack_that_the_appliance_runs(workshop, settings):
    with pytest.raises(UserError, match="no evidence"):
        install_pack(workshop.pack_folder, settings)
    assert workshop.evaluate(0.1).figures["Regions: accuracy"].n == 128
    manifest = install_pack(workshop.pack_folder, settings).manifest
    assert manifest.abilities.regions.keys() == {"oesophagus", "body"}
    assert (manifest.grades["regions"], manifest.grades["polyp"]) == ("experimental", "off")
    assert "| Regions: accuracy |" in (workshop.pack_folder / "README.md").read_text()
    still = workshop.data_folder / "set" / "body" / "0.jpg"
    result = gastrowatch("analyse", still, "--data-dir", settings.data_dir, "--json")
    assert json.loads(result.stdout)["region"] == "body"


def test_int8_that_decides_otherwise_is_refused(workshop, monkeypatch):
    verdicts = iter([False, *[True] * 40] * 99)
    monkeypatch.setattr(quantize, "decide_alike", lambda *_: next(verdicts))
    monkeypatch.setattr(quantize, "_FLOAT_LAYER_STEPS", (0,))
    with pytest.raises(UserError, match=r"only 97\.\d%"):
        workshop.quantize()
    with pytest.raises(UserError, match="needs 500"):
        quantize.quantize(onnx.ModelProto(), None, [None] * 499)


def test_weights_from_another_split_or_recipe_are_refused(workshop):
    with pytest.raises(UserError, match="other hold_out"):
        replace(workshop, hold_out=2).evaluate(0.1)
    with pytest.raises(UserError, match="other training"):
        replace(workshop, recipe=recipe()).train("cpu")
