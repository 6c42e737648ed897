import json
import shutil
from collections import Counter

import cv2
import numpy as np
import pytest

pytest.importorskip("torch", reason="the train extra is not installed")

from appliance.errors import UserError
from engines.data.catalogue import catalogue
from engines.data.recipe import RECIPES, Recipe, find_recipe, read_recipe
from engines.data.vocabulary import allowed

BOX = (20, 10, 60, 40)
VOC = (
    "<annotation><object><name>Polyp</name><bndbox><xmin>20</xmin><ymin>10</ymin>"
    "<xmax>60.0</xmax><ymax>40</ymax></bndbox></object></annotation>"
)
COCO = {
    "images": [{"id": 7, "file_name": "images\\a.jpg"}],
    "categories": [{"id": 3, "name": "polyp"}],
    "annotations": [{"image_id": 7, "category_id": 3, "bbox": [20, 10, 40, 30]}],
}
QUOTED = [{"image_id": "7", "category_id": "3", "bbox": ["20", "10", "40", "30"]}]
MASK = cv2.rectangle(np.zeros((50, 100), np.uint8), (20, 10), (59, 39), 255, -1)


def listed(root, layout, files, **more):
    for name, content in files.items():
        path = root / "set" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_bytes(content.encode())
        else:
            cv2.imwrite(str(path), np.zeros((50, 100, 3), np.uint8) if content is None else content)
    data = {"name": "set", "layout": layout, "makers": "", "licence": "", **more}
    return catalogue(Recipe(name="t", licence="", data=[data]), root, root)


@pytest.mark.parametrize(
    ("layout", "files"),
    [
        ("voc", {"JPEGImages/a.JPG": None, "Annotations/a.xml": VOC}),
        ("coco", {"images/a.jpg": None, "annotations/all.json": json.dumps(COCO)}),
        ("coco", {"a.jpg": None, "all.json": json.dumps(COCO | {"annotations": QUOTED})}),
        (
            "yolo",
            {
                "images/a.png": None,
                "labels/a.txt": "1 .4 .5 .4 .6\r\n\r\n",
                "classes.txt": "\ufeffbarretts\r\npolyp",
            },
        ),
        (
            "yolo",
            {
                "train/images/a.png": None,
                "train/labels/a.txt": "0 .4 .5 .4 .6",
                "data.yaml": "names: {0: polyp}",
            },
        ),
        ("edd2020", {"originalImages/a.jpg": None, "bbox/a.txt": "20 10 60 40 polyp\n"}),
        ("masks", {"images/a.jpg": None, "masks/a.jpg": MASK}),
    ],
)
def test_every_layout_gives_the_same_box(tmp_path, layout, files):
    (example,) = listed(tmp_path, layout, files, rename={"lesion": "polyp"})
    (found,) = example.annotations
    assert (found.label, found.box) == ("polyp", pytest.approx(BOX))


@pytest.mark.parametrize(
    ("layout", "file", "tag", "searched"),
    [
        (
            "hyperkvasir",
            "labeled-images/upper-gi-tract/anatomical-landmarks/retroflex-stomach/a.jpg",
            "retroflexed",
            {"polyp"},
        ),
        (
            "hyperkvasir",
            "labeled-images/lower-gi-tract/pathological-findings/polyps/a.jpg",
            "colon",
            set(),
        ),
        ("gastrovision", "Gastrovision/Barretts esophagus/a.jpg", "oesophagus", {"polyp"}),
        ("gastrovision", "Gastrovision/Gastric polyps/a.jpg", "stomach", set()),
        ("folders", "Body retroflexed/a.jpg", "body-retroflexed", {"polyp"}),
    ],
)
def test_classes_become_tags_and_an_unboxed_lesion_is_not_ruled_out(
    tmp_path, layout, file, tag, searched
):
    (example,) = listed(tmp_path, layout, {file: None}, searched=["polyp"])
    assert (example.tags, example.searched) == ((tag,), searched)


def test_a_flipped_copy_stays_with_its_original(tmp_path):
    files = {"a.jpg": None, "a.xml": VOC, "a_tb.jpg": None, "a_tb.xml": VOC}
    assert len({(example.group, example.fold) for example in listed(tmp_path, "voc", files)}) == 1


@pytest.mark.parametrize(
    "index",
    [
        "file,group,fold\nbody/a.jpg,p1,3\n",
        "\ufeffMy set\r\n\r\nFold; File ;Group\r\n3;body\\a.jpg;p1\r\n;;\r\n",
    ],
)
def test_an_index_gives_groups_and_folds(tmp_path, index):
    (example,) = listed(tmp_path, "folders", {"body/a.jpg": None, "index.csv": index})
    assert (example.group, example.fold) == ("set/p1", 3)


@pytest.mark.parametrize(
    ("layout", "files", "cause"),
    [
        ("folders", {"kidney/a.jpg": None}, "'kidney'.*rename"),
        (
            "folders",
            {
                "body/a.jpg": None,
                "body/b.jpg": None,
                "index.csv": "file,group,fold\nbody/a.jpg,p,0\nbody/b.jpg,p,1",
            },
            "two folds",
        ),
        ("folders", {"body/a.jpg": None, "index.csv": "file,group,fold\nbody/z.jpg,p,0"}, "z.jpg"),
        ("voc", {"a.jpg": None, "a.xml": VOC[:50]}, "a.xml does not read as Pascal VOC"),
        ("yolo", {"a.jpg": None, "a.txt": "0 40 25 40 30", "classes.txt": "polyp"}, "fractions"),
        ("coco", {"a.jpg": None, "a.json": json.dumps(COCO | {"images": []})}, "image 7"),
        ("coco", {"a.txt": ""}, "no pictures"),
    ],
)
def test_bad_labels_are_named(tmp_path, layout, files, cause):
    with pytest.raises(UserError, match=cause):
        listed(tmp_path, layout, files)


def test_tags_narrow_each_other():
    assert allowed("site", ["upper-gi", "incisura"]) == {"A6", "L6", "P6"}
    assert allowed("site", ["A1|L1", "white"]) == {"A1", "L1"}
    assert allowed("view", []) == {"poor", "clear"}


def test_gastrohuns_real_tables_give_its_official_split(data, tmp_path):
    shutil.copytree(data / "gastrohun-tables" / "official_splits", tmp_path / "official_splits")
    examples = catalogue(read_recipe(find_recipe("gastrohun")), RECIPES, tmp_path)
    test = [example for example in examples if example.fold == 0]
    assert (len(examples), len(test), len({example.group for example in test})) == (8834, 1353, 59)
    assert sum(len(set(example.ratings)) == 1 for example in test) == 803
    assert examples[1].allowed("site") == {"A1"}
    assert examples[0].source.parent == tmp_path / "Labeled Images" / "1"


def test_the_starter_recipe_reads_only_sets_that_may_ship(data):
    examples = catalogue(read_recipe(find_recipe("starter")), RECIPES, data)
    assert Counter(example.data_set for example in examples if example.fold == 0) == {
        "hyperkvasir-more": 50,
        "outside": 349,
        "gastrohun-sample": 30, "gastric-polyps": 62, "simula-upper": 13, "edd2020": 40,
        "kvasir-seg": 100, "polypgen": 421,
    }  # fmt: skip


def test_what_teaches_the_site_head_is_not_always_what_judges_it(data):
    examples = catalogue(read_recipe(find_recipe("starter")), RECIPES, data)

    def one(name):
        return next(e for e in examples if name in str(e.source))

    video, guessed, no_station = one("polypgen"), one("colon/181"), one("figure_p93_NA")
    assert ("colon" in video.tags, "A1" in video.allowed("site")) == (True, True)
    assert ("colon" in guessed.tags, guessed.allowed("site")) == (False, {"other"})
    assert "polyp" not in guessed.searched
    assert no_station.allowed("site").isdisjoint({"other", "A1"})
