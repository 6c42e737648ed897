"""The recipes for data that we lack, run from download to appliance on stand-in pictures."""

import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

pytest.importorskip("torch", reason="the train extra is not installed")

from appliance.clinical.wording import lesion_scope
from appliance.errors import UserError
from appliance.inference.installing import install_pack
from appliance.inference.manifest import OverTime
from engines.data.recipe import (
    RECIPES,
    Architecture,
    AttentionSchedule,
    Schedule,
    find_recipe,
    read_recipe,
)
from engines.pack_builder import PackBuilder
from tests.fakes import glimpse, json_of

CANCER = "early-gastric-cancer"
TABLE = "num patient,filename,FG1 (Team A),FG2 (Team A),G1 (Team B),G2 (Team B),set_type"
VOC = "<object><name>EGC</name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"  # noqa: E501


def save(path, picture):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), picture)


def stand_in_gastrohun(root, rng):
    rows = [TABLE]
    for patient in range(240):
        for station, time_s in (("L1", 4), ("G3", 10)):
            save(root / "Labeled Images" / str(patient) / f"{station}.jpg", glimpse(time_s, rng))
            split = "Test" if patient < 30 else "Train"
            rows.append(f"{patient},{station}.jpg,{f'{station},' * 4}{split}")
    (root / "official_splits").mkdir()
    (root / "official_splits" / "image_classification.csv").write_text("\n".join(rows))


def stand_in_cancers(root, rng):
    """Pale round patches, on two pictures of three."""
    for number in range(300):
        picture, (x, y), boxes = glimpse(10, rng), rng.integers(28, 68, 2).tolist(), ""
        if number % 3:
            cv2.circle(picture, (x, y), 15, (225, 235, 250), -1)
            boxes = VOC.format(x - 15, y - 15, x + 15, y + 15)
        save(root / f"{number}.jpg", picture)
        (root / f"{number}.xml").write_text(f"<annotation>{boxes}</annotation>")


def test_gastrohun_and_boxed_cancers_become_a_pack_that_marks_them(tmp_path, settings):
    rng = np.random.default_rng(0)
    stand_in_gastrohun(tmp_path, rng)
    stand_in_cancers(tmp_path / CANCER, rng)
    shipped = read_recipe(find_recipe(CANCER))
    small = {
        "network": Architecture(pretrained=False, input_size=64, pyramid_channels=16),
        "training": Schedule(steps=300, batch=16, learning_rate=4e-3, other_processors=False),
        "data": tuple(
            data.model_copy(update={"count": 20, "rate_hz": 10}) for data in shipped.data
        ),
        "attention": AttentionSchedule(clips=16, steps=5),
        "over_time": OverTime(method="attention", lesions=(CANCER,)),
    }
    builder = PackBuilder(shipped.model_copy(update=small), RECIPES, tmp_path, tmp_path / "run")
    builder.train("cpu")
    builder.quantize()
    figures = builder.evaluate(0.01).figures
    assert figures["Stations: macro-F1"].n == 60
    assert figures["Stations: Krippendorff's alpha, raters"].value == 1
    assert figures[f"Early gastric cancer: AP50 on {CANCER}"].value > 0.9
    assert figures["Early gastric cancer: lesion-free gastric stills marked"].value < 0.1

    assert float(re.search(r"\| attention \| ([\d.]+)", builder.ablate())[1]) > 0.9
    longer = builder.recipe.model_copy(update={"attention": AttentionSchedule()})
    with pytest.raises(UserError, match="lacks this recipe's attention"):
        replace(builder, recipe=longer).quantize()

    grades = install_pack(builder.pack_folder, settings, force=True).manifest.grades
    assert lesion_scope(grades).startswith("Looks for: Early gastric cancer. Does not look for: P")
    line = json_of("analyse", tmp_path / CANCER / "1.jpg", "--data-dir", settings.data_dir)
    assert [lesion["label"] for lesion in line["lesions"] if lesion["shown"]] == [CANCER]
