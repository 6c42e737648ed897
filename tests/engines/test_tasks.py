import cv2
import numpy as np
import pytest

pytest.importorskip("torch", reason="the train extra is not installed")

import torch
from scipy.special import softmax

from appliance import bundled
from appliance.errors import UserError
from appliance.inference.heat_maps import activation
from appliance.inference.installing import install_pack
from appliance.inference.pack import load_pack
from appliance.inference.task_network import WHOLE_PICTURE, start_tasks
from appliance.settings.documents import checked, read_toml
from engines.tasks.builder import TaskBuilder
from engines.tasks.evaluation import judge_task
from engines.tasks.network import ActivationNetwork
from engines.tasks.recipe import TASK_RECIPES, TaskRecipe
from engines.tasks.samples import Sample, list_samples
from engines.tasks.training import temperature_for
from tests.fakes import gastrowatch, glimpse

SMALL = {"backbone": "test_resnet", "pretrained": False, "input_size": 64, "batch": 16}
SPOTS = [None, (0, 255, 0), (255, 0, 0), (255, 255, 255)]


def shipped(name, **changes):
    return TaskRecipe(**read_toml(TASK_RECIPES / f"{name}.toml") | changes)


def spotted(rng, colour, at=None):
    picture = glimpse(10, rng)
    at = at or rng.integers(35, 61, 2).tolist()
    return cv2.circle(picture, at, 16, colour, -1) if colour else picture


def class_folders(root, recipe, patients):
    rng = np.random.default_rng(0)
    for number, name in enumerate(recipe.classes):
        (folder := root / recipe.name / name).mkdir(parents=True)
        for patient in range(number, patients, len(recipe.classes)):
            cv2.imwrite(str(folder / f"P{patient}_1.jpg"), spotted(rng, SPOTS[number]))


def test_class_folders_become_a_graded_task_that_points_at_its_evidence(tmp_path, settings):
    recipe = shipped("atrophy", **SMALL, steps=50, encoder_rate=1)
    class_folders(tmp_path, recipe, 200)
    builder = TaskBuilder(recipe, tmp_path, tmp_path / "run", "cpu")
    card = builder.build(load_pack(bundled.STARTER_PACK), 0.1)
    assert "Grade: experimental" in card
    assert all(path.name.startswith("without-0") for path in builder.folder.glob("*.pt"))
    (expert,) = start_tasks(install_pack(builder.pack_folder, settings))
    character = expert.network.read(
        spotted(np.random.default_rng(1), SPOTS[1], (28, 66)), WHOLE_PICTURE
    )
    assert character.chances["atrophy"] > 0.8
    heat = activation(character.maps["atrophy"])
    assert np.array(cv2.minMaxLoc(heat)[3]) / len(heat) == pytest.approx((0.29, 0.69), abs=0.2)
    with pytest.raises(UserError, match="other steps"):
        TaskBuilder(shipped("atrophy", **SMALL), tmp_path, builder.folder).cross_validate(0.1)


@pytest.mark.parametrize("name", ["ipcl", "jes-type", "invasion-depth", "differentiation"])
def test_each_recipe_runs_on_class_folders(tmp_path, name):
    recipe = shipped(name, **SMALL, steps=2)
    class_folders(tmp_path, recipe, 60)
    card = TaskBuilder(recipe, tmp_path, tmp_path / "run", "cpu").cross_validate(0.1)
    assert "| Per patient: accuracy, made to answer |" in card
    assert "| 60 | 60 |" in card


@pytest.mark.parametrize(
    ("name", "pictures", "groups"), [("ipcl-larynx", 627, 44), ("metaplasia", 172, 40)]
)
def test_the_public_sets_are_read_whole(data, name, pictures, groups):
    samples = list_samples(shipped(name), data)
    assert (len(samples), len({sample.group for sample in samples})) == (pictures, groups)


def test_boxes_become_samples_and_polyps_are_left_out(data):
    samples = list_samples(shipped("neoplastic"), data)
    boxes = [
        line for file in data.glob("edd2020/bbox/*.txt") for line in file.read_text().splitlines()
    ]
    assert len(samples) == sum(bool(line.strip()) and "polyp" not in line for line in boxes)
    assert all(sample.box for sample in samples)


def test_the_maps_are_the_decision():
    torch.manual_seed(0)
    logits, maps = ActivationNetwork(
        shipped("ipcl", backbone="resnet18", pretrained=False, input_size=64)
    ).eval()(torch.randint(255, (2, 64, 64, 3)))
    assert maps.shape == (2, 5, 2, 16, 16)
    assert torch.allclose(
        maps.sum(1).mean((2, 3)), logits - logits.mean(1, keepdim=True), atol=1e-4
    )


def test_temperature_undoes_overconfidence():
    rng = np.random.default_rng(0)
    honest = rng.normal(0, 1.5, (4000, 3))
    labels = np.array([rng.choice(3, p=row) for row in softmax(honest, axis=1)])
    assert temperature_for(4 * honest, labels) == pytest.approx(4, rel=0.1)


def test_a_patient_is_the_mean_of_their_frames_and_uncertain_is_no_hit():
    recipe = shipped("ipcl")
    samples = [Sample(recipe.data[0], None, None, "abnormal", "p", 0) for _ in range(3)]
    figures = judge_task(recipe, samples, np.array([[0.9, 0.1], [0.3, 0.7], [0.1, 0.9]])).figures
    found = {name: figure.value for name, figure in figures.items()}
    assert found["Per frame: accuracy, made to answer"] == pytest.approx(2 / 3)
    assert (found["Answers that are right"], found["Pictures rightly answered"]) == pytest.approx(
        (1 / 2, 1 / 3)
    )
    assert found["Per patient: accuracy, made to answer"] == found["Per patient: uncertain"] == 1


def test_mistakes_are_named(tmp_path):
    recipe = shipped("ipcl")
    assert (
        "is not at"
        in gastrowatch("engines", "task", "ipcl", "--data", tmp_path, cwd=tmp_path).stderr
    )
    class_folders(tmp_path, recipe, 4)
    (tmp_path / "ipcl" / "normal").rename(tmp_path / "ipcl" / "Normal ")
    assert {sample.label for sample in list_samples(recipe, tmp_path)} == set(recipe.classes)
    (tmp_path / "ipcl" / "Normal ").rename(tmp_path / "ipcl" / "healthy")
    with pytest.raises(UserError, match="'healthy' that is not among"):
        list_samples(recipe, tmp_path)
    with pytest.raises(UserError, match="uncertain"):
        checked(TaskRecipe, recipe.model_dump() | {"classes": ["a", "Uncertain"]}, tmp_path, "")
